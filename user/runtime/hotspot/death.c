#include "runtime/hotspot/death.h"

#include "base/json.h"
#include "base/text.h"

/* The ids of the JVM's own errors. A lower one is a signal. */
#define ERROR_INTERNAL 0xe0000000
#define ERROR_JAVA_HEAP 0xe0000004

/* From the message that announces the end for want of heap to the call that brings it about. */
#define SHORTAGE_END_BYTES 256

void last_words_deinit(struct last_words *words)
{
	free(words->shortage);
	free(words->error);
}

static void last_words_hear_error(struct last_words *words, const struct hotspot_build *build,
				  const struct rec_probe *hit, struct memory *copied)
{
	struct peek peek = { copied, false };

	words->has_error = true;
	if (build->major > 8) {
		words->error_id = hit->args[0];
		words->error = memory_string(copied, hit->args[1], RECIPE_STRING_MAX - 1);
		return;
	}
	words->error_id = peek_u32(&peek, hit->args[0] + VM_ERROR_ID);

	cleanup(freep) char *message = peek_string(&peek, hit->args[0] + VM_ERROR_MESSAGE);
	cleanup(freep) char *detail = peek_string(&peek, hit->args[0] + VM_ERROR_DETAIL);
	words->error = message && detail ? xasprintf("%s: %s", message, detail) : take_ptr(message);
}

void last_words_hear(struct last_words *words, const struct hotspot_build *build,
		     const struct rec_probe *hit, struct memory *copied)
{
	if (words->has_error || words->ends_of_shortage)
		return;
	if (hit->purpose == HOTSPOT_SITE_FATAL_ERROR) {
		last_words_hear_error(words, build, hit, copied);
	} else if (hit->purpose == HOTSPOT_SITE_OUT_OF_MEMORY_END) {
		words->ends_of_shortage = true;
	} else if (!words->shortage) {
		/* The JVM acts only on its first OutOfMemoryError. */
		words->shortage = memory_string(copied, hit->args[0], RECIPE_STRING_MAX - 1);
		words->shortage_tid = hit->head.tid;
	}
}

static void cause_set_shortage(json_t *cause)
{
	json_set_text(cause, "kind", "out-of-memory");
	json_set_text(cause, "exception_type", "java.lang.OutOfMemoryError");
}

void stack_explain(const struct runtime *runtime, const frame_list *frames, json_t *cause)
{
	if (strcmp(json_get_text(cause, "kind"), "abort") != 0)
		return;
	vec_foreach(site, &runtime->build->sites)
		vec_foreach(frame, frames)
			if (site->purpose == HOTSPOT_SITE_OUT_OF_MEMORY_END &&
			    frame->ip - runtime->base - site->address < SHORTAGE_END_BYTES)
				return cause_set_shortage(cause);
}

void last_words_explain(const struct last_words *words, const struct rec_death *death,
			json_t *cause)
{
	if (json_object_get(cause, "signal"))
		return;
	if (words->ends_of_shortage) {
		cause_set_shortage(cause);
		if (words->shortage_tid == death->crashed_tid)
			json_set_text(cause, "message", words->shortage);
	} else if (words->error_id == ERROR_INTERNAL) {
		json_set_text(cause, "kind", "assertion");
		json_set_text(cause, "message", words->error);
	} else if (words->error_id > ERROR_INTERNAL && words->error_id <= ERROR_JAVA_HEAP) {
		json_set_text(cause, "kind", "out-of-memory");
		json_set_text(cause, "message",
			      words->error_id == ERROR_JAVA_HEAP
				      ? "the Java heap is exhausted"
				      : "the JVM could not get native memory");
	}
}

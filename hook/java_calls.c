#include "java_calls.h"

#include <stdlib.h>

#include "java_values.h"

struct call {
	struct call *caller;
	const struct method *method;
	jint frames; /* of its thread, with its own */
	unsigned depth;
	char *thrown; /* the class of an exception that is on its way to this frame, or NULL */
};

static size_t string_length;

/* JVMTI's storage is a virtual thread's own, whichever thread carries it. */
static struct call *calls_innermost(jvmtiEnv *jvmti)
{
	void *call = NULL;

	(*jvmti)->GetThreadLocalStorage(jvmti, NULL, &call);
	return call;
}

static void call_begin(jvmtiEnv *jvmti, JNIEnv *jni, struct call *caller,
		       const struct method *method, jint frames)
{
	struct call *call = malloc(sizeof(*call));
	struct text text;

	if (!call)
		return;
	*call = (struct call){ .caller = caller, .method = method, .frames = frames };
	if (caller)
		call->depth = caller->depth + caller->method->match.is_selected;
	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, call);
	text_init(&text, method->name);
	if (method->match.wants_arguments) {
		text_add_break(&text);
		text_add_java_arguments(&text, jvmti, jni, method, string_length);
	}
	link_wait(link_report(&method->match, POINT_METHOD_ENTRY, call->depth, &text));
}

static void call_set_thrown(struct call *call, char *thrown)
{
	free(call ? call->thrown : thrown);
	if (call)
		call->thrown = thrown;
}

/* Returns its caller. */
static struct call *call_end(jvmtiEnv *jvmti, struct call *call, enum tracepoint point)
{
	struct call *caller = call->caller;
	struct text text;

	(*jvmti)->SetThreadLocalStorage(jvmti, NULL, caller);
	text_init(&text, call->method->name);
	if (call->thrown && point == POINT_METHOD_THROW) {
		text_add_break(&text);
		text_add(&text, "%s", call->thrown);
	}
	link_wait(link_report(&call->method->match, point, call->depth, &text));
	call_set_thrown(caller, call->thrown);
	free(call);
	return caller;
}

/* Ends the calls that lie above the top frame, and returns the next. */
static struct call *calls_unwind(jvmtiEnv *jvmti, jint *ret_frames)
{
	struct call *call = calls_innermost(jvmti);

	if ((*jvmti)->GetFrameCount(jvmti, NULL, ret_frames))
		*ret_frames = INT32_MAX;
	while (call && call->frames > *ret_frames)
		call = call_end(jvmti, call, POINT_METHOD_THROW);
	return call;
}

/* Whether the call has a frame below the top one. Native code catches exceptions unseen. */
static bool call_is_below(jvmtiEnv *jvmti, const struct call *call, jint frames)
{
	jmethodID id;
	jlocation location;

	return call->frames < frames &&
	       ((*jvmti)->GetFrameLocation(jvmti, NULL, frames - call->frames, &id, &location) ||
		id == call->method->id);
}

static bool call_is_top(const struct call *call, const struct method *method, jint frames)
{
	return call && call->frames == frames && call->method == method;
}

static void JNICALL on_breakpoint(jvmtiEnv *jvmti, JNIEnv *jni, UNUSED jthread thread, jmethodID id,
				  jlocation location)
{
	const struct method *method = methods_find(id);
	jint frames;
	struct call *call = calls_unwind(jvmti, &frames);

	if (!method || frames == INT32_MAX)
		return;
	if (location == 0 && !(method->loops_to_start && call_is_top(call, method, frames))) {
		while (call && !call_is_below(jvmti, call, frames))
			call = call_end(jvmti, call, POINT_METHOD_THROW);
		call_begin(jvmti, jni, call, method, frames);
		call = calls_innermost(jvmti);
	}
	if ((location || method->returns_at_start) && call_is_top(call, method, frames))
		call_end(jvmti, call, POINT_METHOD_EXIT);
}

static void JNICALL on_throw(jvmtiEnv *jvmti, JNIEnv *jni, UNUSED jthread thread,
			     UNUSED jmethodID id, UNUSED jlocation location, jobject exception,
			     UNUSED jmethodID catcher, UNUSED jlocation catch_location)
{
	jint frames;
	struct call *call = calls_innermost(jvmti) ? calls_unwind(jvmti, &frames) : NULL;
	struct text name;

	if (!call)
		return;
	text_init(&name, "");
	text_add_java_class(&name, jvmti, (*jni)->GetObjectClass(jni, exception));
	call_set_thrown(call, strdup(name.bytes));
}

static void JNICALL on_catch(jvmtiEnv *jvmti, UNUSED JNIEnv *jni, UNUSED jthread thread,
			     UNUSED jmethodID id, UNUSED jlocation location,
			     UNUSED jobject exception)
{
	jint frames;

	if (calls_innermost(jvmti))
		call_set_thrown(calls_unwind(jvmti, &frames), NULL);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, UNUSED JNIEnv *jni, UNUSED jthread thread)
{
	for (struct call *call = calls_innermost(jvmti); call;)
		call = call_end(jvmti, call, POINT_METHOD_THROW);
}

void calls_set_callbacks(const struct hook_plan *plan, jvmtiEventCallbacks *callbacks)
{
	string_length = plan->string_length;
	callbacks->Breakpoint = on_breakpoint;
	callbacks->Exception = on_throw;
	callbacks->ExceptionCatch = on_catch;
	callbacks->ThreadEnd = on_thread_end;
}

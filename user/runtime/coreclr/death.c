#include "runtime/coreclr/death.h"

#include "base/json.h"
#include "runtime/coreclr/tables.h"

#define INNER_MAX 16
#define ABORT_BYTES_MAX 64 /* from a call of the unhandled filter to the abort after it */
#define RUNTIME_FRAMES_MAX 64
#define STATUS_OUT_OF_MEMORY 0x8007000e

void fatal_error_hear(struct fatal_error *error, const struct rec_probe *hit, struct memory *copied)
{
	struct peek peek = { copied, false };
	size_t length = 0;

	while (length <= TEXT_CHARS_MAX && peek_uint(&peek, hit->args[1] + 2 * length, 2))
		length++;
	free(error->message);
	*error = (struct fatal_error){ hit->head.time_ns, hit->args[0],
				       memory_utf16(copied, hit->args[1], length, TEXT_CHARS_MAX) };
}

static void describe_exception(const struct clr *clr, uint64_t exception, json_t *json)
{
	struct peek peek = { clr->memory, false };
	cleanup(freep) char *type = clr_type_name(clr, peek_u64(&peek, exception), '+');
	cleanup(freep) char *message = clr_read_string(clr, exception + EXCEPTION_MESSAGE);

	json_set_text(json, "exception_type", type);
	json_set_text(json, "message", message);
}

static void read_trace(const struct clr *clr, uint64_t exception, frame_list *trace)
{
	struct peek peek = { clr->memory, false };
	uint64_t array = peek_u64(&peek, exception + EXCEPTION_TRACE);

	/* The low half of a type's flags is the size of an item. */
	if (peek_uint(&peek, peek_u64(&peek, array) + TYPE_FLAGS, 2) != 1)
		array = peek_u64(&peek, array + ARRAY_ITEMS);

	uint32_t count = peek_u32(&peek, array + TRACE_COUNT);
	for (uint64_t i = 0; i < count && i < TRACE_FRAMES_MAX; i++) {
		uint64_t entry = array + TRACE_ENTRIES + TRACE_ENTRY_SIZE * i;
		struct frame frame = { .ip = peek_u64(&peek, entry), .from_exception = true };
		uint32_t flags = peek_u32(&peek, entry + TRACE_ENTRY_FLAGS);

		if (peek.failed)
			return;
		/* A method of the runtime's own has no address. */
		if (frame.ip)
			vec_push(trace, frame);
		if (flags & TRACE_WAS_CAUGHT && trace->count)
			vec_push(trace, (struct frame){ .gap = GAP_OF_RETHROW });
	}
}

static void explain_exception(struct clr_view *view, struct runtime_verdict *verdict)
{
	const struct clr *clr = &view->clr;
	struct peek peek = { clr->memory, false };
	uint64_t record = verdict->thread ? clr_threads_find(&view->threads, verdict->thread) : 0;
	uint64_t handle = peek_u64(&peek, record + clr->build->layout.thread_thrown);
	uint64_t exception = peek_u64(&peek, handle), inner = exception;
	json_t *cause = verdict->cause;

	/* A fault that became the exception, or the abort after it, is not what happened. */
	json_object_clear(cause);
	json_set_text(cause, "kind", "unhandled-exception");
	if (!exception)
		return;
	describe_exception(clr, exception, cause);
	for (int i = 0; i < INNER_MAX && (inner = peek_u64(&peek, inner + EXCEPTION_INNER)); i++) {
		json_t *json = json_object();

		describe_exception(clr, inner, json);
		json_array_append_new(json_ensure_array(cause, "inner"), json);
	}
	read_trace(clr, exception, &verdict->trace);
	if (strcmp(json_get_text(cause, "exception_type") ?: "", "System.OutOfMemoryException") ==
	    0)
		json_set_text(cause, "kind", "out-of-memory");
}

static bool frame_is_of_unhandled(const struct clr *clr, const struct frame *frame)
{
	uint64_t address = frame->ip - clr->base;

	for (size_t i = 0; i < UNHANDLED_CALLS_MAX; i++) {
		uint64_t call = clr->build->unhandled_calls[i];

		if (call && address - call < ABORT_BYTES_MAX && !frame->interrupted)
			return true;
	}
	return frame->interrupted && address && address == clr->build->site[CLR_SITE_UNHANDLED];
}

void clr_explain(struct clr_view *view, const struct fatal_error *error,
		 const struct rec_death *death, struct runtime_verdict *verdict)
{
	const frame_list *frames = verdict->last_frames;
	json_t *cause = verdict->cause;
	const struct clr_build *build = view->clr.build;
	bool is_fatal = false;

	for (size_t i = 0; i < frames->count && i < RUNTIME_FRAMES_MAX; i++) {
		uint64_t address = frames->items[i].ip - view->clr.base;

		if (frame_is_of_unhandled(&view->clr, &frames->items[i]))
			return explain_exception(view, verdict);
		is_fatal |= address > build->fatal_start && address <= build->fatal_end;
	}
	if (strcmp(json_get_text(cause, "kind"), "abort") != 0)
		return;
	if (error->time_ns && error->time_ns == death->verdict_ns) {
		json_set_text(cause, "kind",
			      error->status == STATUS_OUT_OF_MEMORY ? "out-of-memory"
								    : "assertion");
		json_set_text(cause, "message", error->message);
	} else if (is_fatal) {
		json_set_text(cause, "kind", "assertion");
	}
}

#include "runtime/mono/exception.h"

#include "base/json.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/names.h"

#define INNER_MAX 16

static char *read_string(struct memory *memory, uint64_t pointer)
{
	struct peek peek = { memory, false };
	uint64_t string = peek_u64(&peek, pointer);

	return memory_utf16(memory, string + STRING_CHARS, peek_u32(&peek, string + STRING_LENGTH),
			    MESSAGE_CHARS_MAX);
}

static void describe_exception(struct memory *memory, uint64_t exception, json_t *json)
{
	struct peek peek = { memory, false };
	uint64_t class = peek_u64(&peek, peek_u64(&peek, exception + OBJECT_VTABLE) + VTABLE_CLASS);
	cleanup(freep) char *type = mono_class_name(memory, class);
	cleanup(freep) char *message = read_string(memory, exception + EXCEPTION_MESSAGE);

	json_set_text(json, "exception_type", type);
	json_set_text(json, "message", message);
}

static void describe_inner(struct memory *memory, uint64_t exception, json_t *cause)
{
	struct peek peek = { memory, false };

	for (int i = 0; i < INNER_MAX; i++) {
		exception = peek_u64(&peek, exception + EXCEPTION_INNER);
		if (!exception)
			return;

		json_t *inner = json_object();
		describe_exception(memory, exception, inner);
		json_array_append_new(json_ensure_array(cause, "inner"), inner);
	}
}

static void trace_add(frame_list *trace, uint64_t address)
{
	vec_push(trace, (struct frame){ .ip = address, .from_exception = true });
}

/* ExceptionDispatchInfo, which `await` uses, keeps the trace of each earlier throw as objects. */
static void read_earlier_traces(struct memory *memory, uint64_t exception, frame_list *trace)
{
	struct peek peek = { memory, false };
	uint64_t traces = peek_u64(&peek, exception + EXCEPTION_EARLIER_TRACES);
	uint64_t trace_count = peek_u32(&peek, traces + ARRAY_LENGTH);

	for (uint64_t i = 0; i < trace_count && i < EARLIER_TRACES_MAX && !peek.failed; i++) {
		uint64_t earlier = peek_u64(&peek, traces + ARRAY_ITEMS + 8 * i);
		uint64_t frames = peek_u64(&peek, earlier + STACK_TRACE_FRAMES);
		uint64_t count = peek_u32(&peek, frames + ARRAY_LENGTH);

		for (uint64_t j = 0; j < count && j < TRACE_FRAMES_MAX && !peek.failed; j++) {
			uint64_t frame = peek_u64(&peek, frames + ARRAY_ITEMS + 8 * j);
			uint64_t start = peek_u64(&peek, frame + STACK_FRAME_METHOD_ADDRESS);
			uint32_t offset = peek_u32(&peek, frame + STACK_FRAME_NATIVE_OFFSET);

			if (!peek.failed)
				trace_add(trace, start + offset);
		}
		vec_push(trace, (struct frame){ .gap = GAP_OF_RETHROW });
	}
}

static void read_trace(struct memory *memory, uint64_t exception, frame_list *trace)
{
	struct peek peek = { memory, false };
	uint64_t words = peek_u64(&peek, exception + EXCEPTION_TRACE);
	uint64_t count = peek_u32(&peek, words + ARRAY_LENGTH) / TRACE_ENTRY_WORDS;

	for (uint64_t i = 0; i < count && i < TRACE_FRAMES_MAX; i++) {
		uint64_t address = peek_u64(&peek, words + ARRAY_ITEMS + 8 * i * TRACE_ENTRY_WORDS);

		if (peek.failed)
			return;
		trace_add(trace, address);
	}
}

void mono_exception_explain(struct memory *memory, uint64_t exception,
			    struct runtime_verdict *verdict)
{
	json_t *cause = verdict->cause;

	json_set_text(cause, "kind", "unhandled-exception");
	describe_exception(memory, exception, cause);
	describe_inner(memory, exception, cause);
	read_earlier_traces(memory, exception, &verdict->trace);
	read_trace(memory, exception, &verdict->trace);

	const char *type = json_get_text(cause, "exception_type") ?: "";
	verdict->at_suspect = strcmp(type, "System.StackOverflowException") == 0;
	if (verdict->at_suspect)
		json_set_text(cause, "kind", "stack-overflow");
	else if (strcmp(type, "System.OutOfMemoryException") == 0)
		json_set_text(cause, "kind", "out-of-memory");
}

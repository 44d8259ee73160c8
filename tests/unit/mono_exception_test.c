/* Reading an unhandled exception from Mono's heap. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "heap.h"
#include "runtime/mono/exception.h"

#define INNER_MAX 16

static void verdict_deinit(struct runtime_verdict *verdict)
{
	json_decref(verdict->cause);
	vec_deinit(&verdict->trace);
}

static struct runtime_verdict explain(struct memory *memory, uint64_t exception)
{
	struct runtime_verdict verdict = { .cause = json_object() };

	mono_exception_explain(memory, exception, &verdict);
	return verdict;
}

static uint64_t make_string(struct heap *heap, const uint16_t *units, size_t count)
{
	uint64_t string = heap_alloc(heap, STRING_CHARS + 2 * count);

	heap_put_u32(heap, string + STRING_LENGTH, count);
	heap_write(heap, string + STRING_CHARS, units, 2 * count);
	return string;
}

static uint64_t make_array(struct heap *heap, const uint64_t *items, size_t count)
{
	uint64_t array = heap_words(heap, ARRAY_ITEMS, items, count);

	heap_put_u32(heap, array + ARRAY_LENGTH, count);
	return array;
}

static uint64_t make_exception(struct heap *heap, const char *name)
{
	uint64_t class = heap_mono_class(heap, "System", name);
	uint64_t vtable = heap_words(heap, VTABLE_CLASS, WORDS(class));
	uint64_t exception = heap_alloc(heap, EXCEPTION_EARLIER_TRACES + 8);

	heap_put_u64(heap, exception + OBJECT_VTABLE, vtable);
	return exception;
}

static uint64_t make_frame(struct heap *heap, uint64_t start, uint32_t offset)
{
	uint64_t frame = heap_words(heap, STACK_FRAME_METHOD_ADDRESS, WORDS(start));

	heap_put_u32(heap, frame + STACK_FRAME_NATIVE_OFFSET, offset);
	return frame;
}

static uint64_t make_rethrown(struct heap *heap)
{
	uint64_t outer = make_exception(heap, "Exception"),
		 inner = make_exception(heap, "IOException");
	uint64_t first = make_frame(heap, 0x1000, 0x11), second = make_frame(heap, 0x2000, 0x22);
	uint64_t frames = make_array(heap, WORDS(first, second));
	uint64_t earlier = heap_words(heap, STACK_TRACE_FRAMES, WORDS(frames));

	heap_put_u64(heap, outer + EXCEPTION_MESSAGE, make_string(heap, u"\u00e9\U0001f600\0!", 5));
	heap_put_u64(heap, outer + EXCEPTION_INNER, inner);
	heap_put_u64(heap, outer + EXCEPTION_EARLIER_TRACES, make_array(heap, WORDS(earlier)));
	heap_put_u64(heap, outer + EXCEPTION_TRACE,
		     make_array(heap, WORDS(0x3033, 1, 2, 0x4044, 3, 4)));
	return outer;
}

static void test_a_rethrown_exception_is_read_whole(void **state)
{
	const uint64_t addresses[] = { 0x1011, 0x2022, 0, 0x3033, 0x4044 };
	cleanup(heap_freep) struct heap *heap = heap_new();
	cleanup(verdict_deinit) struct runtime_verdict verdict =
		explain(heap->memory, make_rethrown(heap));
	cleanup(freep) char *cause = json_dumps(verdict.cause, JSON_COMPACT | JSON_SORT_KEYS);

	(void)state;
	assert_string_equal(cause, "{\"exception_type\":\"System.Exception\","
				   "\"inner\":[{\"exception_type\":\"System.IOException\"}],"
				   "\"kind\":\"unhandled-exception\","
				   "\"message\":\"\u00e9\U0001f600\ufffd!\"}");
	assert_false(verdict.at_suspect);
	assert_int_equal(verdict.trace.count, ARRAY_SIZE(addresses));
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		assert_int_equal(verdict.trace.items[i].ip, addresses[i]);
		assert_int_equal(verdict.trace.items[i].from_exception, addresses[i] != 0);
		assert_int_equal(!verdict.trace.items[i].gap, addresses[i] != 0);
	}
}

static void test_two_types_have_kinds_of_their_own(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	cleanup(verdict_deinit) struct runtime_verdict overflow =
		explain(heap->memory, make_exception(heap, "StackOverflowException"));
	cleanup(verdict_deinit) struct runtime_verdict exhausted =
		explain(heap->memory, make_exception(heap, "OutOfMemoryException"));

	(void)state;
	assert_string_equal(json_get_text(overflow.cause, "kind"), "stack-overflow");
	assert_true(overflow.at_suspect);
	assert_string_equal(json_get_text(exhausted.cause, "kind"), "out-of-memory");
	assert_false(exhausted.at_suspect);
}

static void test_an_unreadable_exception_has_only_its_kind(void **state)
{
	cleanup(pieces_freep) struct pieces *nothing = pieces_new();
	cleanup(verdict_deinit) struct runtime_verdict verdict =
		explain(&nothing->memory, HEAP_BASE);

	(void)state;
	assert_string_equal(json_get_text(verdict.cause, "kind"), "unhandled-exception");
	assert_int_equal(json_object_size(verdict.cause), 1);
	assert_int_equal(verdict.trace.count, 0);
}

static void test_cycles_and_huge_lengths_are_capped(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t exception = make_exception(heap, "Exception");
	uint64_t message = heap_alloc(heap, STRING_CHARS + 2 * MESSAGE_CHARS_MAX);
	const size_t loop_size = ARRAY_ITEMS + 8 * TRACE_ENTRY_WORDS * TRACE_FRAMES_MAX;
	uint64_t loop = heap_alloc(heap, loop_size);

	(void)state;
	for (size_t i = 0; i < MESSAGE_CHARS_MAX; i++)
		heap_put(heap, message + STRING_CHARS + 2 * i, 'x', 2);
	heap_put_u32(heap, message + STRING_LENGTH, UINT32_MAX);
	/* An endless array, of which each item and each member is the array itself. */
	for (size_t at = 0; at < loop_size; at += 8)
		heap_put_u64(heap, loop + at, loop);
	heap_put_u32(heap, loop + ARRAY_LENGTH, UINT32_MAX);
	heap_put_u64(heap, exception + EXCEPTION_MESSAGE, message);
	heap_put_u64(heap, exception + EXCEPTION_INNER, exception);
	heap_put_u64(heap, exception + EXCEPTION_TRACE, loop);
	heap_put_u64(heap, exception + EXCEPTION_EARLIER_TRACES, loop);

	cleanup(verdict_deinit) struct runtime_verdict verdict = explain(heap->memory, exception);
	const char *text = json_get_text(verdict.cause, "message");
	assert_int_equal(strspn(text, "x"), MESSAGE_CHARS_MAX);
	assert_string_equal(text + MESSAGE_CHARS_MAX, "\u2026");
	assert_int_equal(json_array_size(json_object_get(verdict.cause, "inner")), INNER_MAX);
	assert_int_equal(verdict.trace.count,
			 EARLIER_TRACES_MAX * (TRACE_FRAMES_MAX + 1) + TRACE_FRAMES_MAX);
}

static void test_damaged_heaps_give_a_cause_that_can_be_written(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t exception = make_rethrown(heap);
	struct fuzz fuzz = { .state = 1 };
	unsigned typed = 0;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		cleanup(pieces_freep) struct pieces *damaged = heap_damaged(heap, &fuzz);
		cleanup(verdict_deinit) struct runtime_verdict verdict =
			explain(&damaged->memory, exception);
		cleanup(freep) char *text = json_dumps(verdict.cause, 0);

		assert_non_null(text);
		assert_string_equal(json_get_text(verdict.cause, "kind"), "unhandled-exception");
		typed += !!json_get_text(verdict.cause, "exception_type");
	}
	assert_in_range(typed, 300, 2900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_rethrown_exception_is_read_whole),
		cmocka_unit_test(test_two_types_have_kinds_of_their_own),
		cmocka_unit_test(test_an_unreadable_exception_has_only_its_kind),
		cmocka_unit_test(test_cycles_and_huge_lengths_are_capped),
		cmocka_unit_test(test_damaged_heaps_give_a_cause_that_can_be_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

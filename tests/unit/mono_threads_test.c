/* Mono's table of threads, and the chain of frames that called native code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "heap.h"
#include "runtime/mono/threads.h"

#define STACK_SIZE 0x400
#define RETURN_ADDRESS 0x401000

struct managed {
	uint64_t stack, object, info, jit_data;
};

/* A runtime loaded at HEAP_BASE. Its threads have the ids 1 and 2, and adjacent stacks. */
struct process {
	struct heap *heap;
	struct mono_build build;
	struct runtime runtime;
	struct managed managed[2];
	uint64_t table;
};

static void managed_fill(struct process *process, uint32_t id, struct managed *managed)
{
	const struct mono_thread_layout *layout = &process->build.thread;
	struct heap *heap = process->heap;

	managed->jit_data = heap_alloc(heap, JIT_DATA_LMF + 8);
	managed->info = heap_words(heap, THREAD_INFO_JIT_DATA, WORDS(managed->jit_data));
	managed->object = heap_words(heap, layout->managed_id, WORDS(id));
	heap_put_u64(heap, managed->object + layout->info, managed->info);
	heap_put_u64(heap, managed->info + THREAD_INFO_STACK_LOW, managed->stack);
	heap_put_u64(heap, managed->info + THREAD_INFO_STACK_HIGH, managed->stack + STACK_SIZE);
}

static struct process *process_new(void)
{
	struct process *process = xzalloc(sizeof(*process));
	struct heap *heap = process->heap = heap_new();
	struct managed *managed = process->managed;
	uint64_t unstarted = heap_alloc(heap, 200);

	process->build.thread = (struct mono_thread_layout){ 64, 112, 192 };
	managed[0].stack = heap_alloc(heap, STACK_SIZE);
	managed[1].stack = heap_alloc(heap, STACK_SIZE);
	managed_fill(process, 1, &managed[0]);
	managed_fill(process, 2, &managed[1]);

	uint64_t slots =
		heap_words(heap, 0, WORDS(managed[1].object, 0, unstarted, managed[0].object));
	process->table = heap_alloc(heap, HASH_SIZE + 4);
	heap_put_u64(heap, process->table + HASH_VALUES, slots);
	heap_put_u32(heap, process->table + HASH_SIZE, 4);
	process->build.thread_table = heap_words(heap, 0, WORDS(process->table)) - HEAP_BASE;
	process->runtime = (struct runtime){ .build = &process->build.common, .base = HEAP_BASE };
	return process;
}

static void process_free(struct process *process)
{
	heap_free(process->heap);
	free(process);
}
DEFINE_CLEANUP(struct process *, process_free)

static struct mono_threads threads_read(struct process *process, struct memory *memory)
{
	struct mono_threads threads;

	mono_threads_init(&process->runtime, memory, &threads);
	return threads;
}

/* `stack` is 0 if the kernel does not know its extent. */
static struct rec_thread thread_at(uint64_t sp, uint64_t stack)
{
	return (struct rec_thread){ .regs[DWARF_SP] = sp,
				    .stack_start = stack,
				    .stack_top = stack ? stack + STACK_SIZE : 0 };
}

static json_t *describe(struct process *process, struct memory *memory, struct rec_thread thread)
{
	cleanup(mono_threads_deinit) struct mono_threads threads = threads_read(process, memory);
	json_t *json = json_object();

	mono_threads_describe(&threads, &thread, json);
	return json;
}

static json_int_t id_at(struct process *process, uint64_t sp, uint64_t stack)
{
	cleanup(json_decrefp) json_t *json =
		describe(process, process->heap->memory, thread_at(sp, stack));

	return json_integer_value(json_object_get(json, "managed_id"));
}

static void test_threads_are_matched_by_their_stacks(void **state)
{
	cleanup(process_freep) struct process *process = process_new();
	uint64_t first = process->managed[0].stack, second = process->managed[1].stack;

	(void)state;
	assert_int_equal(id_at(process, first - 1, 0), 0);
	assert_int_equal(id_at(process, first, 0), 1);
	assert_int_equal(id_at(process, second - 1, 0), 1);
	assert_int_equal(id_at(process, second, 0), 2);
	assert_int_equal(id_at(process, second + STACK_SIZE, 0), 0);
	assert_int_equal(id_at(process, first + 8, first), 1);

	/* Overflowed into its neighbour, on an alternate stack, and not Mono's. */
	assert_int_equal(id_at(process, second - 8, second), 2);
	assert_int_equal(id_at(process, UINT64_MAX / 2, first), 1);
	assert_int_equal(id_at(process, second, second + STACK_SIZE), 0);

	/* Mono's range for the main thread ends below the kernel's. */
	assert_int_equal(id_at(process, second + 0x100, second + 0x80), 2);
}

static void test_a_thread_is_described(void **state)
{
	static const struct {
		uint32_t bits;
		const char *text;
	} states[] = { { 0, "Running" },
		       { 0x24, "Background, WaitSleepJoin" },
		       { 0x200, "(none)" } };
	cleanup(process_freep) struct process *process = process_new();
	const struct managed *managed = &process->managed[0];
	struct heap *heap = process->heap;

	(void)state;
	heap_put_u64(heap, managed->object + THREAD_NAME, heap_text(heap, "Worker"));
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		uint64_t info = 0, object = 0;

		heap_put_u32(heap, managed->object + process->build.thread.state, states[i].bits);

		cleanup(json_decrefp) json_t *json =
			describe(process, heap->memory, thread_at(managed->stack, 0));
		assert_string_equal(json_get_text(json, "runtime_state") ?: "(none)",
				    states[i].text);
		assert_string_equal(json_get_text(json, "name"), "Worker");
		assert_true(json_is_true(json_object_get(json, "managed")));
		json_get_hex(json, "runtime_record", &info);
		json_get_hex(json, "runtime_object", &object);
		assert_int_equal(info, managed->info);
		assert_int_equal(object, managed->object);
	}
}

static void check_table(struct process *process, struct memory *memory, size_t count,
			bool incomplete)
{
	cleanup(mono_threads_deinit) struct mono_threads threads = threads_read(process, memory);

	assert_int_equal(threads.list.count, count);
	assert_int_equal(threads.incomplete, incomplete);
}

static void test_a_table_says_when_it_is_incomplete(void **state)
{
	cleanup(process_freep) struct process *process = process_new();
	struct heap *heap = process->heap;
	cleanup(pieces_freep) struct pieces *cut = heap_without(heap, process->managed[1].info, 64);

	(void)state;
	check_table(process, heap->memory, 2, false);
	check_table(process, &cut->memory, 1, true);
	heap_put_u64(heap, process->table + HASH_VALUES, heap_alloc(heap, 8));
	heap_put_u32(heap, process->table + HASH_SIZE, UINT32_MAX);
	check_table(process, heap->memory, 0, true);
	heap_put_u64(heap, HEAP_BASE + process->build.thread_table, 0);
	check_table(process, heap->memory, 0, false);
}

/* Innermost first: a plain frame, an extended one, and a trampoline's. Returns the last. */
static uint64_t make_call_outs(struct process *process)
{
	struct heap *heap = process->heap;
	uint64_t stack = process->managed[0].stack;
	uint64_t plain = stack + 0x40, extended = stack + 0x140, trampoline = stack + 0x180;
	uint64_t context = stack + 0x200;

	heap_put_u64(heap, process->managed[0].jit_data + JIT_DATA_LMF, plain);
	heap_put_u64(heap, plain + LMF_PREVIOUS, extended);
	heap_put_u64(heap, plain + LMF_BP, stack + 0x120);
	heap_put_u64(heap, plain + LMF_SP, stack + 0x100);
	heap_put_u64(heap, stack + 0x100 - WORD_SIZE, RETURN_ADDRESS);
	heap_put_u64(heap, extended + LMF_PREVIOUS, trampoline | LMF_IS_EXTENDED);
	heap_put_u64(heap, extended + LMF_SP, stack + 0x160);
	heap_put_u64(heap, trampoline + LMF_PREVIOUS, LMF_IS_TRAMPOLINE);
	heap_put_u64(heap, trampoline + LMF_CONTEXT, context);
	heap_put_u64(heap, context + CONTEXT_SP, stack + 0x300);
	heap_put_u64(heap, context + CONTEXT_IP, RETURN_ADDRESS + 1);
	return trampoline;
}

static bool find_call_out(struct process *process, struct memory *memory, uint64_t sp,
			  struct regs *ret)
{
	cleanup(mono_threads_deinit) struct mono_threads threads = threads_read(process, memory);
	struct rec_thread thread = thread_at(sp, 0);

	return mono_threads_find_call_out(&threads, &thread, memory, sp, ret);
}

static void test_the_next_call_out_is_found(void **state)
{
	cleanup(process_freep) struct process *process = process_new();
	uint64_t last = make_call_outs(process), stack = process->managed[0].stack;
	struct memory *memory = process->heap->memory;
	struct regs regs;

	(void)state;
	assert_true(find_call_out(process, memory, stack, &regs));
	assert_int_equal(regs.known, 1U << DWARF_SP | 1U << DWARF_BP | 1U << DWARF_IP);
	assert_int_equal(regs.value[DWARF_SP], stack + 0x100);
	assert_int_equal(regs.value[DWARF_BP], stack + 0x120);
	assert_int_equal(regs.value[DWARF_IP], RETURN_ADDRESS);

	assert_true(find_call_out(process, memory, stack + 0x100, &regs));
	assert_int_equal(regs.known, REGS_ALL);
	assert_int_equal(regs.value[DWARF_SP], stack + 0x300);
	assert_int_equal(regs.value[DWARF_IP], RETURN_ADDRESS + 1);

	assert_false(find_call_out(process, memory, stack + 0x300, &regs));
	assert_false(find_call_out(process, memory, stack - 1, &regs));
	heap_put_u64(process->heap, last + LMF_PREVIOUS, last | LMF_IS_TRAMPOLINE);
	assert_false(find_call_out(process, memory, stack + 0x300, &regs));
}

static void test_damaged_heaps_never_lead_down_the_stack(void **state)
{
	cleanup(process_freep) struct process *process = process_new();
	struct fuzz fuzz = { .state = 1 };
	unsigned found = 0;

	(void)state;
	make_call_outs(process);
	for (int round = 0; round < 3000; round++) {
		cleanup(pieces_freep) struct pieces *damaged = heap_damaged(process->heap, &fuzz);
		uint64_t sp = process->managed[0].stack + fuzz_below(&fuzz, STACK_SIZE);
		cleanup(json_decrefp) json_t *json =
			describe(process, &damaged->memory, thread_at(sp, 0));
		struct regs regs;

		if (!find_call_out(process, &damaged->memory, sp, &regs))
			continue;
		assert_true(regs.value[DWARF_SP] > sp);
		assert_non_null(json_object_get(json, "managed"));
		found++;
	}
	assert_in_range(found, 300, 2700);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_threads_are_matched_by_their_stacks),
		cmocka_unit_test(test_a_thread_is_described),
		cmocka_unit_test(test_a_table_says_when_it_is_incomplete),
		cmocka_unit_test(test_the_next_call_out_is_found),
		cmocka_unit_test(test_damaged_heaps_never_lead_down_the_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

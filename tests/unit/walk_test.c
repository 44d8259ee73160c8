/* Native unwinding of this program's own stack, against what glibc's backtrace() finds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <ucontext.h>

#include "fuzz.h"
#include "unwind/walk.h"

#define DEPTH 200
#define FRAMES_MAX (DEPTH + 64)

/* This process, as it was inside a signal handler at the end of a recursion. */
static struct {
	mapping_list mappings;
	struct target *target;
	struct rec_thread thread;
	uint8_t *stack;
	size_t stack_size;
	void *expected[FRAMES_MAX];
	size_t expected_count;
} self;

static int open_mapped(void *context, const struct mapping *mapping)
{
	(void)context;
	return file_open_regular(AT_FDCWD, mapping->path);
}

static void read_mappings(void)
{
	cleanup(fclosep) FILE *maps = fopen("/proc/self/maps", "re");
	cleanup(freep) char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct mapping mapping = { .flags = MAPPING_FILE | MAPPING_PRISTINE };
		char *path = strchr(line, '/'), *at;

		mapping.start = strtoull(line, &at, 16);
		mapping.end = strtoull(at + 1, &at, 16);
		if (strstr(line, " [stack]")) {
			self.thread.stack_start = mapping.start;
			self.thread.stack_top = self.thread.stack_end = mapping.end;
		}
		if (!path || strncmp(at, " r-xp ", 6) != 0)
			continue;
		mapping.flags |= MAPPING_EXECUTABLE;
		mapping.offset = strtoull(at + 6, NULL, 16);
		mapping.file.inode = self.mappings.count;
		mapping.path = xstrdup(strsep(&path, "\n"));
		vec_push(&self.mappings, mapping);
	}
}

/* The stack holds the sanitizer's red zones, so memcpy() may not read it. */
static void __attribute__((no_sanitize_address)) copy_stack(const volatile uint8_t *from)
{
	for (size_t i = 0; i < self.stack_size; i++)
		self.stack[i] = from[i];
}

static void take_snapshot(int number)
{
	static const int order[DWARF_REGS] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
					       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
					       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	static ucontext_t context;

	(void)number;
	read_mappings();
	getcontext(&context);
	for (size_t i = 0; i < DWARF_REGS; i++)
		self.thread.regs[i] = context.uc_mcontext.gregs[order[i]];
	self.expected_count = backtrace(self.expected, FRAMES_MAX);
	self.stack_size = self.thread.stack_top - self.thread.regs[DWARF_SP];
	self.stack = xzalloc(self.stack_size);
	copy_stack((const uint8_t *)self.thread.regs[DWARF_SP]);
}

/* alloca() makes the rules depend on a frame pointer. */
static int __attribute__((noinline)) recurse(int depth)
{
	static volatile size_t size = 64;
	volatile char *local = alloca(size);

	*local = depth;
	return (depth ? recurse(depth - 1) : raise(SIGUSR1)) + *local;
}

static int set_up(void **state)
{
	struct sigaction action = { .sa_handler = take_snapshot };
	struct target_files files = { .open = open_mapped, .root_fd = -1 };

	(void)state;
	elf_version(EV_CURRENT);
	sigaction(SIGUSR1, &action, NULL);
	recurse(DEPTH);
	self.target = target_new(&self.mappings, &files);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	target_free(self.target);
	mapping_list_deinit(&self.mappings);
	free(self.stack);
	return 0;
}

/* Walks `bytes`, which stand for the stack, less the thread's gap. */
static struct walk walk_bytes(const struct rec_thread *thread, const uint8_t *bytes, size_t size)
{
	cleanup(pieces_freep) struct pieces *stack = pieces_new();
	struct walk_input input = { self.target, NULL, thread, &stack->memory };
	uint64_t sp = self.thread.regs[DWARF_SP];
	struct walk walk;

	pieces_add(stack, sp, bytes, thread->gap_start ? thread->gap_start - sp : size);
	if (thread->gap_end)
		pieces_add(stack, thread->gap_end, bytes + (thread->gap_end - sp),
			   sp + size - thread->gap_end);
	walk_init(&input, thread->regs, &walk);
	return walk;
}

static void check_stop(const struct rec_thread *thread, const uint8_t *bytes, size_t size,
		       const char *code)
{
	cleanup(walk_deinit) struct walk walk = walk_bytes(thread, bytes, size);

	assert_string_equal(walk.stop_code ?: "(root)", code);
}

/* Counts from the root, since a sanitizer adds a frame to the start of a backtrace. */
static void check_outermost(const struct walk *walk, size_t count)
{
	assert_null(walk->stop_code);
	assert_true(count <= self.expected_count);
	for (size_t i = 1; i <= count; i++)
		assert_int_equal(walk->frames.items[walk->frames.count - i].ip,
				 (uintptr_t)self.expected[self.expected_count - i]);
}

static void test_the_walk_equals_the_backtrace(void **state)
{
	cleanup(walk_deinit) struct walk walk =
		walk_bytes(&self.thread, self.stack, self.stack_size);

	(void)state;
	assert_in_range(walk.frames.count, DEPTH, FRAMES_MAX - 2);
	check_outermost(&walk, walk.frames.count - 1);
	assert_false(walk.has_hole);
	for (size_t i = 0; i < walk.frames.count; i++) {
		assert_int_equal(walk.frames.items[i].signal_frame, i == 1);
		assert_int_equal(walk.frames.items[i].interrupted, i == 0 || i == 2);
	}
}

static void test_a_recursion_is_followed_across_a_gap(void **state)
{
	cleanup(walk_deinit) struct walk whole =
		walk_bytes(&self.thread, self.stack, self.stack_size);
	struct rec_thread thread = self.thread;
	size_t gap = 0;

	(void)state;
	thread.gap_start = whole.frames.items[50].sp;
	thread.gap_end = whole.frames.items[150].sp;

	cleanup(walk_deinit) struct walk walk = walk_bytes(&thread, self.stack, self.stack_size);
	const struct frame *frames = walk.frames.items;
	assert_true(walk.has_hole);
	while (!frames[gap].gap)
		gap++;
	assert_int_equal(gap, 51);
	assert_int_equal(frames[gap].gap_bytes, frames[gap + 1].sp - frames[gap - 1].sp);
	assert_true(walk.frames.count - gap > DEPTH - 150);
	check_outermost(&walk, walk.frames.count - gap - 1);
}

static void test_a_call_through_a_null_pointer_is_stepped_out_of(void **state)
{
	cleanup(walk_deinit) struct walk whole =
		walk_bytes(&self.thread, self.stack, self.stack_size);
	const struct frame *caller = &whole.frames.items[50];
	struct rec_thread thread = self.thread;

	(void)state;
	thread.regs[DWARF_IP] = 0;
	thread.regs[DWARF_SP] = caller->sp - WORD_SIZE;
	thread.regs[DWARF_BP] = caller->bp;

	cleanup(walk_deinit) struct walk walk = walk_bytes(&thread, self.stack, self.stack_size);
	assert_int_equal(walk.frames.count, 1 + whole.frames.count - 50);
	check_outermost(&walk, walk.frames.count - 1);

	thread.regs[DWARF_SP] -= WORD_SIZE;
	check_stop(&thread, self.stack, self.stack_size, "bad-address");
}

static void test_each_stop_has_its_reason(void **state)
{
	cleanup(freep) uint8_t *zeros = xzalloc(self.stack_size);
	struct rec_thread thread = self.thread;

	(void)state;
	check_stop(&thread, zeros, self.stack_size, "corrupt-stack");
	check_stop(&thread, self.stack, 0, "stack-unreadable");
	thread.flags = THREAD_RING_FULL;
	check_stop(&thread, self.stack, 0, "buffer-full");
	thread.flags = THREAD_NOT_64_BIT;
	check_stop(&thread, self.stack, self.stack_size, "unsupported");
	thread = self.thread;
	thread.gap_start = thread.regs[DWARF_SP];
	thread.gap_end = thread.stack_top;
	check_stop(&thread, self.stack, self.stack_size, "stack-too-large");
}

static void test_a_damaged_stack_ends_at_a_root_or_with_a_reason(void **state)
{
	struct fuzz fuzz = { .state = 1 };
	unsigned stopped = 0;

	(void)state;
	for (int round = 0; round < 500; round++) {
		cleanup(freep) uint64_t *words = xmemdup(self.stack, self.stack_size);
		size_t count = self.stack_size / WORD_SIZE;

		/* Words from elsewhere on the stack are credible addresses, which go further. */
		for (int i = 0; i < 30; i++) {
			uint64_t word = words[fuzz_below(&fuzz, count)];

			words[fuzz_below(&fuzz, count)] = word;
		}
		fuzz_damage(&fuzz, (uint8_t *)words, self.stack_size, 10);

		cleanup(walk_deinit) struct walk walk =
			walk_bytes(&self.thread, (uint8_t *)words, self.stack_size);
		assert_in_range(walk.frames.count, 1, count);
		assert_int_equal(!walk.stop_code, !*walk.stop_message);
		for (size_t i = 1; i < walk.frames.count; i++) {
			const struct frame *callee = &walk.frames.items[i - 1];

			assert_true(callee->signal_frame ||
				    callee[1].sp + callee->interrupted > callee->sp);
		}
		stopped += !!walk.stop_code;
	}
	assert_true(stopped > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_walk_equals_the_backtrace),
		cmocka_unit_test(test_a_recursion_is_followed_across_a_gap),
		cmocka_unit_test(test_a_call_through_a_null_pointer_is_stepped_out_of),
		cmocka_unit_test(test_each_stop_has_its_reason),
		cmocka_unit_test(test_a_damaged_stack_ends_at_a_root_or_with_a_reason),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}

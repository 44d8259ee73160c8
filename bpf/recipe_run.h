/* Runs recipes (see recipe.h): those of a file, and those for a process and each of its threads. */
#pragma once

#include "recipe_step.h"
#include "stack.h"

/* Budgets of steps. A method takes about 100. */
#define RECIPE_STEPS_AT_PROBE (1 << 15)
#define RECIPE_STEPS_AT_DEATH (1 << 18)
#define RECIPE_STEPS_AT_THREAD (1 << 18)

#define REMOTE_STRING_MAX 256
#define SCAN_FIRST_BYTES (32 << 10) /* at the outer end of a stack, which no budget may cut off */

struct recipe_loop {
	struct stack_loop from;
	struct recipe_book *book;
};

/* Returns how many bytes of the string are the target's. */
static __always_inline long recipe_read_string(struct recipe_loop *loop, bool remote, void *to)
{
	__u64 address = loop->from.job->recipe.read_at, size = PAGE_SIZE - address % PAGE_SIZE;

	/* There is no helper for another task's strings. */
	if (remote) {
		opaque(size);
		size = size < REMOTE_STRING_MAX ? size : REMOTE_STRING_MAX;
		return stack_read(&loop->from, remote, to, size, address) ? 0 : (long)size;
	}

	/* The helper ends a longer string with a NUL that the target does not have there. */
	long got = bpf_probe_read_user_str(to, RECIPE_STRING_MAX, (void *)address);
	return got < 0 ? 0 : got - (got == RECIPE_STRING_MAX);
}

static __always_inline long recipe_next(struct recipe_loop *loop, bool remote)
{
	struct job *job = loop->from.job;
	struct recipe_state *state = &job->recipe;

	state->current = loop->book->steps[state->step % RECIPE_STEPS_MAX];
	if (!recipe_start_step(job->number))
		return 1;
	if (!state->read_size)
		return 0;

	struct piece_head *piece = job_piece_room(job);
	__u64 size = state->read_size;

	opaque(size);
	if (!piece || size > PIECE_MAX)
		return 1;
	if (job->used <= state->held_at)
		state->held_end = 0; /* It was sent, and this read goes over it. */
	if (state->current.op == OP_STRING)
		size = recipe_read_string(loop, remote, piece + 1);
	else if (state->read_at < LOWEST_ADDRESS ||
		 stack_read(&loop->from, remote, piece + 1, size, state->read_at))
		size = 0;
	recipe_finish_step(job->number, size);
	return 0;
}

static long recipe_next_own(__u32 index __attribute__((unused)), struct recipe_loop *loop)
{
	return recipe_next(loop, false);
}

static long recipe_next_remote(__u32 index __attribute__((unused)), struct recipe_loop *loop)
{
	return recipe_next(loop, true);
}

static __always_inline struct recipe_book *recipe_book_of(struct recipe_state *state)
{
	if (state->book.inode)
		return bpf_map_lookup_elem(&books, &state->book);
	return bpf_map_lookup_elem(&process_books, &state->process);
}

/* Returns the process's own book, if it has one, and makes it the one that runs. */
static __always_inline struct recipe_book *recipe_open_process_book(struct job *job)
{
	job->recipe.book.inode = 0;

	struct recipe_book *book = recipe_book_of(&job->recipe);
	job->recipe.base = book ? book->base : 0;
	return book;
}

static __always_inline void recipe_begin(struct recipe_state *state, __u32 entry, __u64 object)
{
	state->object = state->at = object;
	state->step = entry;
	state->depth = state->progress = 0;
	state->copied_start = state->copied_end = state->held_end = 0;
	state->words_at = state->words_end = 0;
}

/* Goes on with what was begun, and sends all that it copied. */
static __always_inline void recipe_finish(struct stack_loop *from, bool remote, __u32 budget)
{
	struct recipe_state *state = &from->job->recipe;
	struct recipe_loop loop = { *from, recipe_book_of(state) };

	if (!loop.book)
		return;
	if (bpf_loop(budget, remote ? recipe_next_remote : recipe_next_own, &loop, 0) == budget)
		state->cut = true;
	job_flush_memory(loop.from.job);
}

__noinline int recipe_finish_own(__u32 number, __u32 budget)
{
	struct stack_loop from = { .job = job_at(number) };

	if (from.job)
		recipe_finish(&from, false, budget);
	return 0;
}

/* The argument of the probed call that the site is about. */
static __always_inline __u64 site_argument(struct job *job, const struct probe_site *site)
{
	__u64 args[PROBE_ARGS];

	regs_call_args(&job->regs, args);
	return site->arg == 0 ? args[0] : site->arg == 1 ? args[1] : args[2];
}

/* Runs the recipe of the site that the current task is at. */
static __always_inline void recipe_run_site(struct job *job, const struct probe_site *site)
{
	__u32 entry = site->entry;
	__u64 index = entry - RECIPE_OF_PROCESS;

	job->recipe.book = site->file;
	opaque(index);
	if (index < RECIPE_PROBES) {
		struct recipe_book *book = recipe_open_process_book(job);

		entry = book ? book->at_probe[index] : RECIPE_NONE;
	}
	regs_call_args(&job->regs, &job->recipe.registers[RECIPE_SPARE]);
	job->recipe.registers[RECIPE_THREAD_POINTER] = task_thread_pointer(job->task);
	job->recipe.registers[RECIPE_HAS_COLLECTED] = job->pause.collector[0] != '\0';
	job->recipe.verdict_ns = job->head.time_ns;
	job->recipe.base = job->regs.ip - site->address;
	recipe_begin(&job->recipe, entry, site_argument(job, site));
	recipe_finish_own(job->number, RECIPE_STEPS_AT_PROBE);
}

static __always_inline void recipe_push_scan(struct recipe_state *state, __u64 start, __u64 end)
{
	start &= -sizeof(__u64);
	if (start + sizeof(__u64) <= end)
		recipe_push(state, start, (end - start) / sizeof(__u64), STEP_SCAN);
}

static long recipe_push_register(__u32 index, struct job_loop *loop)
{
	struct recipe_state *state = &loop->job->recipe;
	__u64 number = index;

	opaque(number);
	if (number < DWARF_REGS)
		recipe_push(state, loop->job->thread.regs[number], 0, state->current.target);
	return 0;
}

static __always_inline bool filter_picks_address(const struct recipe_filter *filter, __u64 address)
{
	return !filter->is_relative && address - filter->low < filter->size;
}

/* Begins the recipes for job->thread, whose stack has been sent. Returns 0 if there are none. */
__noinline int recipe_begin_thread(__u32 number, __u64 verdict_ns)
{
	struct job_loop loop = { job_at(number) };
	struct job *job = loop.job;
	struct recipe_book *book = job ? recipe_open_process_book(job) : NULL;

	if (!book || job->stack_sp < PAGE_SIZE)
		return 0;

	struct recipe_state *state = &job->recipe;
	const struct rec_thread *thread = &job->thread;
	__u64 sp = job->stack_sp, top = thread->stack_top;
	__u64 outer = top - sp > SCAN_FIRST_BYTES ? top - SCAN_FIRST_BYTES : sp;

	/* Threads share most of what this copies, so it belongs to the process. */
	job->head.lane = LANE_PROCESS;
	state->verdict_ns = verdict_ns;
	__builtin_memcpy(state->filters, book->filters, sizeof(state->filters));
	recipe_begin(state, book->at_thread, thread->thread_pointer);

	/* What is pushed last runs first. */
	if (thread->gap_end)
		recipe_push_scan(state, thread->gap_end, outer);
	recipe_push_scan(state, sp, thread->gap_start ?: outer);
	recipe_push_scan(state, outer, top);
	state->current.target = book->at_register;
	if (filter_picks_address(&book->filters[0], thread->regs[DWARF_IP]) ||
	    filter_picks_address(&book->filters[1], thread->regs[DWARF_IP]))
		bpf_loop(DWARF_REGS, recipe_push_register, &loop, 0);
	return 1;
}

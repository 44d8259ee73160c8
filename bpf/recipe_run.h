/* The interpreter of recipes (see recipe.h). It reads the current task's memory. */
#pragma once

#include "job.h"

/* Budgets of steps. A method takes about 100, a thread about 15. */
#define RECIPE_STEPS_AT_PROBE 8192
#define RECIPE_STEPS_AT_DEATH (1 << 18)

#define STEP_DONE RECIPE_STEPS_MAX /* the visit is over */

struct recipe_loop {
	struct job *job;
	struct recipe_book *book;
};

/* Reads a number into `n`, and sends its bytes unless the last copy held them. */
__noinline int recipe_load(__u32 number, __u64 address, __u64 size)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct recipe_state *state = &job->recipe;
	state->n = 0;
	opaque(size);
	if (size > sizeof(state->n) || bpf_probe_read_user(&state->n, size, (void *)address))
		return 0;
	if (address >= state->copied_start && address + size <= state->copied_end)
		return 1;
	return job_copy(number, address, size);
}

/* Returns 0 for an unreadable pointer, and leaves `n` as it was. */
static __always_inline __u64 recipe_pointer(struct job *job, __u64 address)
{
	__u64 saved = job->recipe.n;

	recipe_load(job->number, address, sizeof(__u64));
	__u64 pointer = job->recipe.n;
	job->recipe.n = saved;
	return pointer;
}

static __always_inline void recipe_push(struct recipe_state *state, __u64 address, __u32 left,
					__u32 step)
{
	__u64 depth = state->depth;

	opaque(depth);
	if (depth >= VISITS_MAX) {
		state->cut = true;
		return;
	}
	state->visits[depth] = (struct visit){ .address = address, .left = left, .step = step };
	state->depth++;
}

/* Starts the next visit. Returns false when none is left. */
static __always_inline bool recipe_pop(struct job *job)
{
	struct recipe_state *state = &job->recipe;
	__u64 top = state->depth - 1;

	opaque(top);
	if (top >= VISITS_MAX)
		return false;

	struct visit *visit = &state->visits[top];
	state->object = visit->address;
	if (visit->left) {
		state->object = recipe_pointer(job, visit->address);
		visit->address += sizeof(__u64);
		visit->left--;
	}
	if (!visit->left)
		state->depth--;
	state->at = state->object;
	if (state->object)
		state->step = visit->step;
	return true;
}

/* Copies one piece, and repeats the step until all `size` bytes are through. */
static __always_inline void recipe_copy(struct job *job, __u64 address, __u64 size)
{
	struct recipe_state *state = &job->recipe;
	__u64 left = (size < RECIPE_COPY_MAX ? size : RECIPE_COPY_MAX) - state->progress;
	__u64 part = left < PIECE_MAX ? left : PIECE_MAX;

	if (!job_copy(job->number, address + state->progress, part)) {
		state->progress = 0;
		state->step = STEP_DONE;
		return;
	}
	state->copied_start = address;
	state->copied_end = address + state->progress + part;
	state->progress = part < left ? state->progress + part : 0;
	if (state->progress)
		state->step--;
}

static __always_inline void recipe_copy_string(struct job *job)
{
	struct piece_head *piece = job_piece_room(job);

	if (!piece)
		return;

	long size = bpf_probe_read_user_str(piece + 1, RECIPE_STRING_MAX, (void *)job->recipe.at);
	/* The helper ends a longer string with a NUL that the target does not have there. */
	if (size > 0)
		job_add_piece(job, piece, job->recipe.at, size - (size == RECIPE_STRING_MAX));
}

static __always_inline bool recipe_load_uleb(struct job *job)
{
	struct recipe_state *state = &job->recipe;
	__u64 value = 0;

	for (__u32 shift = 0; shift < 28; shift += 7) {
		if (!recipe_load(job->number, state->at++, 1))
			return false;
		value |= (state->n & 0x7f) << shift;
		if (!(state->n & 0x80))
			break;
	}
	state->n = value;
	return true;
}

/* Returns false if the visit ends here. */
static __always_inline bool recipe_do(struct job *job, const struct recipe_step *step)
{
	struct recipe_state *state = &job->recipe;
	__u64 address = state->at + step->offset;

	switch (step->op) {
	case OP_COPY:
	case OP_COPY_N:
		recipe_copy(job, address, step->op == OP_COPY ? step->size : state->n * step->size);
		return true;
	case OP_STRING:
		recipe_copy_string(job);
		return true;
	case OP_LOAD:
		return recipe_load(job->number, address, step->size);
	case OP_LOAD_OBJECT:
		return recipe_load(job->number, state->object + step->offset, step->size);
	case OP_LOAD_ULEB:
		return recipe_load_uleb(job);
	case OP_BITS:
		state->n = (state->n >> (step->offset & 63)) & step->size;
		return true;
	case OP_LIMIT:
		state->n = state->n < step->size ? state->n : step->size;
		return true;
	case OP_IF:
	case OP_GOTO:
		if (step->op == OP_GOTO || state->n == step->size)
			state->step = step->target;
		return true;
	case OP_ADVANCE:
		state->at = address + state->n * step->size;
		return true;
	case OP_FOLLOW:
		state->at = recipe_pointer(job, address);
		return state->at;
	case OP_GLOBAL:
		state->at = state->base + step->offset;
		return true;
	case OP_VISIT:
		address = recipe_pointer(job, address);
		if (address)
			recipe_push(state, address, 0, step->target);
		return true;
	case OP_VISIT_EACH:
		if ((__u32)state->n)
			recipe_push(state, address, state->n, step->target);
		return true;
	default:
		return false;
	}
}

static long recipe_next(__u32 index __attribute__((unused)), struct recipe_loop *loop)
{
	struct recipe_state *state = &loop->job->recipe;
	__u64 step = state->step;

	opaque(step);
	if (step >= STEP_DONE)
		return recipe_pop(loop->job) ? 0 : 1;
	state->step++;
	if (!recipe_do(loop->job, &loop->book->steps[step]))
		state->step = STEP_DONE;
	return 0;
}

/* Runs from step `entry` of the book named in job->recipe, and sends all that it copied. */
__noinline int recipe_run(__u32 number, __u32 entry, __u64 object, __u32 budget)
{
	struct recipe_loop loop = { .job = job_at(number) };

	if (!loop.job || entry == RECIPE_NONE)
		return 0;

	struct recipe_state *state = &loop.job->recipe;
	loop.book = bpf_map_lookup_elem(&books, &state->book);
	if (!loop.book)
		return 0;

	state->object = state->at = object;
	state->step = entry;
	state->depth = state->progress = 0;
	state->copied_start = state->copied_end = 0;
	if (bpf_loop(budget, recipe_next, &loop, 0) == budget)
		state->cut = true;
	job_flush_memory(loop.job);
	return 0;
}

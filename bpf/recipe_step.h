/*
 * One step of a recipe (see recipe.h). A step that needs the target's memory only asks for it, and
 * is finished once the caller has read it. So the same code serves the current task and, in a
 * program that may sleep, another one.
 */
#pragma once

#include "event.h"

#define STEP_DONE RECIPE_STEPS_MAX /* the visit is over */
#define STEP_SCAN (STEP_DONE + 1)  /* a visit that filters a part of a stack */

/* What the interpreter reads between visits. */
#define OP_NEXT_POINTER OP_COUNT
#define OP_NEXT_WORDS (OP_COUNT + 1)

#define LOWEST_ADDRESS (64 << 10) /* many words are small numbers, and a failed read is slow */

#define SEEN_BITS 14
#define SEEN_MIX 0x9e3779b97f4a7c15ULL

/* For OP_ONCE. An entry that is overwritten only costs a second copy. */
__u64 recipe_seen[1 << SEEN_BITS];

static __always_inline bool recipe_is_first(struct recipe_state *state)
{
	__u64 key = ((state->verdict_ns + state->step) * SEEN_MIX ^ state->at) * SEEN_MIX;
	__u64 *seen = &recipe_seen[key >> (64 - SEEN_BITS)];

	if (*seen == key)
		return false;
	*seen = key;
	return true;
}

static __always_inline void recipe_ask(struct recipe_state *state, __u64 address, __u64 size)
{
	state->read_at = address;
	state->read_size = size;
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

static __always_inline struct visit *recipe_top(struct recipe_state *state)
{
	return &state->visits[(state->depth - 1) % VISITS_MAX];
}

/* Returns the address of the next word of the top visit, and moves past it. */
static __always_inline __u64 recipe_take_word(struct recipe_state *state, struct visit *visit)
{
	visit->address += sizeof(__u64);
	if (!--visit->left)
		state->depth--;
	return visit->address - sizeof(__u64);
}

static __always_inline void recipe_enter(struct recipe_state *state, __u64 object, __u32 step)
{
	state->object = state->at = object;
	state->step = object ? step : STEP_DONE;
}

static __always_inline __u64 recipe_word_at(const struct recipe_state *state, __u64 address)
{
	return state->words[(address - state->words_at) / sizeof(__u64) % SCAN_WORDS];
}

/* Returns false if the word at `slot`, which the filter picks, needs no visit after all. */
static __always_inline bool recipe_enter_picked(struct job *job, const struct recipe_filter *filter,
						__u64 slot)
{
	struct recipe_state *state = &job->recipe;
	__u64 place = slot + filter->link_offset, link = recipe_word_at(state, place);

	if (!filter->link_offset || place - state->words_at >= sizeof(state->words)) {
		recipe_enter(state, filter->is_relative ? slot : link, filter->entry);
		return true;
	}
	if (link % sizeof(__u64) || link < LOWEST_ADDRESS ||
	    link - job->stack_sp < job->thread.stack_top - job->stack_sp)
		return false;
	recipe_enter(state, link, filter->link_entry);
	if (!recipe_is_first(state))
		state->step = STEP_DONE;
	return state->step != STEP_DONE;
}

static long recipe_filter_word(__u32 index __attribute__((unused)), struct job_loop *loop)
{
	struct recipe_state *state = &loop->job->recipe;
	struct visit *visit = recipe_top(state);
	__u64 slot = recipe_take_word(state, visit), word = recipe_word_at(state, slot);

	for (int i = 0; i < RECIPE_FILTERS; i++) {
		const struct recipe_filter *filter = &state->filters[i];

		if (word - (filter->is_relative ? slot : 0) - filter->low < filter->size &&
		    recipe_enter_picked(loop->job, filter, slot))
			return 1;
	}
	return !visit->left || visit->address >= state->words_end;
}

/* Starts the next visit, or asks for what that needs. */
static __always_inline void recipe_pop(struct job_loop *loop)
{
	struct recipe_state *state = &loop->job->recipe;
	struct visit *visit = recipe_top(state);

	if (!visit->left) {
		state->depth--;
		recipe_enter(state, visit->address, visit->step);
	} else if (visit->step != STEP_SCAN) {
		state->current.op = OP_NEXT_POINTER;
		state->current.target = visit->step;
		recipe_ask(state, recipe_take_word(state, visit), sizeof(__u64));
	} else if (visit->address >= state->words_at && visit->address < state->words_end) {
		bpf_loop(SCAN_WORDS, recipe_filter_word, loop, 0);
	} else {
		/* An aligned block lies in one page. */
		state->current.op = OP_NEXT_WORDS;
		recipe_ask(state, visit->address & -sizeof(state->words), sizeof(state->words));
	}
}

static __always_inline __u64 recipe_copy_left(struct recipe_state *state)
{
	const struct recipe_step *step = &state->current;
	__u64 size = step->op == OP_COPY ? step->size : state->n * step->size;

	return (size < RECIPE_COPY_MAX ? size : RECIPE_COPY_MAX) - state->progress;
}

/* Returns false unless the step reads memory. */
static __always_inline bool recipe_start_read(struct recipe_state *state)
{
	const struct recipe_step *step = &state->current;
	__u64 address = state->at + step->offset, left = recipe_copy_left(state);

	switch (step->op) {
	case OP_COPY:
	case OP_COPY_N:
		recipe_ask(state, address + state->progress, left < PIECE_MAX ? left : PIECE_MAX);
		return true;
	case OP_STRING:
		recipe_ask(state, address, RECIPE_STRING_MAX);
		return true;
	case OP_LOAD:
	case OP_PEEK:
		recipe_ask(state, address, step->size);
		return true;
	case OP_LOAD_OBJECT:
		recipe_ask(state, state->object + step->offset, step->size);
		return true;
	case OP_LOAD_ULEB:
		recipe_ask(state, state->at++, 1);
		return true;
	case OP_FOLLOW:
	case OP_VISIT:
		recipe_ask(state, address, sizeof(__u64));
		return true;
	default:
		return false;
	}
}

/* Returns false unless the step works on `n`. */
static __always_inline bool recipe_compute(struct recipe_state *state, __u64 value)
{
	const struct recipe_step *step = &state->current;

	switch (step->op) {
	case OP_BITS:
		state->n = (state->n >> (step->offset & 63)) & step->size;
		return true;
	case OP_LIMIT:
		state->n = state->n < value ? state->n : value;
		return true;
	case OP_SET:
		state->n = value;
		return true;
	case OP_ADD:
		state->n += value;
		return true;
	case OP_SUBTRACT:
		state->n -= value;
		return true;
	case OP_MULTIPLY:
		state->n *= value;
		return true;
	case OP_DIVIDE:
		state->n = value ? state->n / value : 0;
		return true;
	case OP_AND:
		state->n &= value;
		return true;
	default:
		return false;
	}
}

/* Returns false if the visit ends here. */
static __always_inline bool recipe_steer(struct recipe_state *state, __u64 value)
{
	const struct recipe_step *step = &state->current;

	switch (step->op) {
	case OP_STORE:
		state->registers[step->reg % RECIPE_REGISTERS] = state->n;
		return true;
	case OP_IF:
	case OP_IF_BELOW:
	case OP_GOTO:
		if (step->op == OP_GOTO ||
		    (step->op == OP_IF ? state->n == value : state->n < value))
			state->step = step->target;
		return true;
	case OP_ONCE:
		return recipe_is_first(state);
	case OP_ADVANCE:
		state->at += step->offset + state->n * step->size;
		return true;
	case OP_GLOBAL:
		state->at = state->base + step->offset;
		return true;
	case OP_VISIT_EACH:
		if ((__u32)state->n)
			recipe_push(state, state->at + step->offset, state->n, step->target);
		return true;
	case OP_VISIT_AT:
		recipe_push(state, state->at, 0, step->target);
		return true;
	default:
		return false;
	}
}

/* A copy and a LEB128 number take one turn for each part. */
static __always_inline void recipe_repeat(struct recipe_state *state, bool again, __u32 progress)
{
	state->progress = again ? state->progress + progress : 0;
	if (again)
		state->step--;
}

static __always_inline void recipe_take_number(struct recipe_state *state, const void *bytes,
					       __u64 size)
{
	const struct recipe_step *step = &state->current;
	__u64 number;

	__builtin_memcpy(&number, bytes, sizeof(number));
	number &= ~0ULL >> ((64 - 8 * size) & 63);
	if (step->op == OP_NEXT_POINTER) {
		recipe_enter(state, number, step->target);
	} else if (step->op == OP_VISIT) {
		if (number)
			recipe_push(state, number, 0, step->target);
	} else if (step->op == OP_FOLLOW) {
		state->at = number;
		if (!number)
			state->step = STEP_DONE;
	} else if (step->op == OP_LOAD_ULEB) {
		state->n = (state->progress ? state->n : 0) | (number & 0x7f)
								      << (state->progress & 31);
		recipe_repeat(state, (number & 0x80) && state->progress < 21, 7);
	} else {
		state->n = number;
	}
}

/* Most numbers are fields of what was just copied, and a read of the target takes far longer. */
static __always_inline void recipe_take_held(struct job *job)
{
	struct recipe_state *state = &job->recipe;
	__u64 at = state->held_at + state->read_at - state->held_start, size = state->read_size;
	__u32 op = state->current.op;

	if (!size || size > sizeof(__u64) || op == OP_COPY || op == OP_COPY_N ||
	    state->read_at < state->held_start || state->read_at >= state->held_end ||
	    size > state->held_end - state->read_at)
		return;
	opaque(at);
	if (at > sizeof(job->bytes) - sizeof(__u64))
		return;
	opaque(at);
	state->read_size = 0;
	recipe_take_number(state, job->bytes + at, size);
}

/* Does the step in `current`, up to the read that it may ask for. Returns 0 when all is done. */
__noinline int recipe_start_step(__u32 number)
{
	struct job_loop loop = { job_at(number) };

	if (!loop.job)
		return 0;

	struct recipe_state *state = &loop.job->recipe;
	state->read_size = 0;
	if (state->step >= STEP_DONE) {
		if (!state->depth)
			return 0;
		recipe_pop(&loop);
		return 1;
	}

	__u64 value = state->registers[state->current.reg % RECIPE_REGISTERS] + state->current.size;
	state->step++;
	if (recipe_start_read(state))
		recipe_take_held(loop.job);
	else if (state->current.op >= OP_EVENT_VALUE
			 ? !event_do_step(number)
			 : !recipe_compute(state, value) && !recipe_steer(state, value))
		state->step = STEP_DONE;
	return 1;
}

/* Takes the `size` bytes that the caller has read into job_piece_room(); 0 if it could not. */
__noinline int recipe_finish_step(__u32 number, __u32 size)
{
	struct job *job = job_at(number);
	struct piece_head *piece = job ? job_piece_room(job) : NULL;

	if (!piece)
		return 0;

	struct recipe_state *state = &job->recipe;
	__u64 start = state->read_at, end = start + size;
	__u32 op = state->current.op;

	if (op == OP_NEXT_WORDS) {
		/* A failed read leaves zeros. */
		bpf_probe_read_kernel(state->words, sizeof(state->words), piece + 1);
		state->words_at = start;
		state->words_end = start + sizeof(state->words);
		return 0;
	}
	if (!size) {
		state->progress = 0;
		if (op != OP_STRING && op != OP_VISIT)
			state->step = STEP_DONE;
		return 0;
	}

	bool is_new = op != OP_PEEK && !state->is_quiet &&
		      (start < state->copied_start || end > state->copied_end);
	if (is_new)
		job_add_piece(job, piece, start, size);
	if (op == OP_COPY || op == OP_COPY_N) {
		state->copied_start = start - state->progress;
		state->copied_end = end;
		state->held_start = start;
		state->held_end = is_new ? end : 0;
		state->held_at = job->used - size;
		recipe_repeat(state, size < recipe_copy_left(state), size);
	} else if (op != OP_STRING) {
		recipe_take_number(state, piece + 1, size);
	}
	return 0;
}

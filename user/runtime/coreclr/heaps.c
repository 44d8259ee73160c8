#include "runtime/coreclr/heaps.h"

#include <sys/param.h>

#include "memory/cached.h"

/* The runtime reserves this much just below its library, so that its code can call it directly. */
#define NEAR_BYTES (1ULL << 31)
#define TOUCHES_MAX (1 << 17) /* in one update */

void clr_heaps_deinit(struct clr_heaps *heaps)
{
	vec_deinit(&heaps->touched);
}

/* Covers the heaps that `near` does not. */
static struct recipe_filter filter_for_rest(const heap_list *list, const struct recipe_filter *near)
{
	uint64_t low = UINT64_MAX, high = 0;

	vec_foreach(heap, list) {
		if (heap->begin - near->low < near->size)
			continue;
		low = MIN(low, heap->begin);
		high = MAX(high, heap->end);
	}
	return (struct recipe_filter){ .low = low,
				       .size = high > low ? high - low : 0,
				       .entry = near->entry };
}

/* Does for the code that no probe has seen what code_touch() in BPF does. */
static void heaps_touch(struct clr_heaps *heaps, const heap_list *list, struct memory *memory)
{
	touched_list touched = { 0 };
	size_t left = TOUCHES_MAX;

	vec_foreach(heap, list) {
		const struct touched_heap *known = vec_floor(&heaps->touched, begin, heap->begin);
		struct peek peek = { memory, false };
		uint64_t end = MIN(peek_u64(&peek, heap->node + HEAP_END), heap->end);
		uint64_t at = known && known->begin == heap->begin ? known->end : heap->begin;

		for (; at < end && left; at += MEMORY_PAGE, left--)
			peek_uint(&(struct peek){ memory, false }, at, 1);
		vec_push(&touched, (struct touched_heap){ heap->begin, at });
	}
	clr_heaps_deinit(heaps);
	heaps->touched = touched;
}

bool clr_heaps_update(struct clr_heaps *heaps, const struct clr *clr)
{
	cleanup(cached_memory_deinit) struct cached_memory cached = cached_memory_make(clr->memory);
	struct recipe_book *book = &heaps->book;
	heap_list list = { 0 };

	clr_list_heaps(&(struct clr){ clr->build, clr->base, &cached.memory }, &list);
	heaps_touch(heaps, &list, clr->memory);

	const struct recipe_filter near = { .low = clr->base - NEAR_BYTES,
					    .size = NEAR_BYTES,
					    .entry = clr->build->recipe[CLR_RECIPE_ADDRESS] };
	const struct recipe_filter rest = filter_for_rest(&list, &near);
	vec_deinit(&list);
	if (book->base == clr->base && memcmp(&book->filters[1], &rest, sizeof(rest)) == 0)
		return false;
	*book = clr->build->common.book;
	book->base = clr->base;
	book->at_death = RECIPE_NONE;
	book->at_register = near.entry;
	book->filters[0] = near;
	book->filters[1] = rest;
	return true;
}

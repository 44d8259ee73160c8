/* A typed, growable array. A zeroed one is empty; pushing may move the items. */
#pragma once

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Appends a value. The value may be a compound literal, hence the variadic form. */
#define vec_push(vec, ...)                                                                   \
	do {                                                                                 \
		if (!(vec)->items || (vec)->count == (vec)->capacity) {                      \
			(vec)->capacity = (vec)->capacity ? 2 * (vec)->capacity : 8;         \
			(vec)->items =                                                       \
				must_alloc(reallocarray((vec)->items, (vec)->capacity,       \
							sizeof(__typeof__(*(vec)->items)))); \
		}                                                                            \
		(vec)->items[(vec)->count] = (__VA_ARGS__);                                  \
		(vec)->count++;                                                              \
	} while (0)

/* Declares `item`, a pointer to each element in turn. */
#define vec_foreach(item, vec)                                  \
	for (__typeof__((vec)->items + 0)(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_deinit(vec)                             \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* In a vector sorted by `member`, the last item whose member is at most `key`; or NULL. */
#define vec_floor(vec, member, key)                                 \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].member <= (key))  \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_ ? &(vec)->items[low_ - 1] : NULL;              \
	})

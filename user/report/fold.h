/* Finds the cycles of a runaway recursion, so that a report lists each once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	FOLD_PERIOD_MAX = 64,
	/* Shorter recursions read better as they are. */
	FOLD_REPEATS_MIN = 4,
	FOLD_FRAMES_MIN = 16,
};

/* `period` keys occur `repeats` times in a row. */
struct fold {
	size_t period;
	size_t repeats;
};

/*
 * Finds the cycle that starts at keys[at] and covers the most keys; false if none is worth
 * folding. A caller that advances by period * repeats after a hit and by 1 otherwise walks the
 * whole list in linear time.
 */
bool fold_find(const uint64_t *keys, size_t count, size_t at, struct fold *ret);

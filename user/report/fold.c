#include "report/fold.h"

static size_t count_repeats(const uint64_t *keys, size_t count, size_t period)
{
	size_t end = period;

	while (end < count && keys[end] == keys[end - period])
		end++;
	return end / period;
}

bool fold_find(const uint64_t *keys, size_t count, size_t at, struct fold *ret)
{
	size_t left = at < count ? count - at : 0, most = FOLD_FRAMES_MIN - 1;

	for (size_t period = 1; period <= FOLD_PERIOD_MAX && period * FOLD_REPEATS_MIN <= left;
	     period++) {
		size_t repeats = count_repeats(keys + at, left, period);

		if (repeats >= FOLD_REPEATS_MIN && period * repeats > most) {
			most = period * repeats;
			*ret = (struct fold){ .period = period, .repeats = repeats };
		}
	}
	return most >= FOLD_FRAMES_MIN;
}

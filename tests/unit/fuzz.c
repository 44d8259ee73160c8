/* The mutator of fuzz.h, driven by the SplitMix64 generator. */
#include "fuzz.h"

#include <string.h>

#include "base/alloc.h"

uint64_t fuzz_next(struct fuzz *fuzz)
{
	uint64_t value = fuzz->state += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

uint64_t fuzz_below(struct fuzz *fuzz, uint64_t limit)
{
	return limit ? fuzz_next(fuzz) % limit : 0;
}

/* Overwrites an integer of 1, 2, 4 or 8 bytes with a value at which arithmetic tends to break. */
static void write_extreme(struct fuzz *fuzz, uint8_t *data, size_t room)
{
	size_t width = (size_t)1 << fuzz_below(fuzz, 4);
	uint64_t sign = (uint64_t)1 << (8 * width - 1);
	const uint64_t extremes[] = { 0, 1, sign - 1, sign, UINT64_MAX - 1, UINT64_MAX };

	memcpy(data, &extremes[fuzz_below(fuzz, ARRAY_SIZE(extremes))],
	       width < room ? width : room);
}

void fuzz_damage(struct fuzz *fuzz, uint8_t *data, size_t size, unsigned count)
{
	for (unsigned i = 0; size && i < count; i++) {
		size_t at = fuzz_below(fuzz, size);

		switch (fuzz_below(fuzz, 3)) {
		case 0:
			data[at] ^= 1U << fuzz_below(fuzz, 8);
			break;
		case 1:
			data[at] = fuzz_next(fuzz);
			break;
		default:
			write_extreme(fuzz, data + at, size - at);
		}
	}
}

uint8_t *fuzz_mutate(struct fuzz *fuzz, const void *data, size_t size, size_t *ret_size)
{
	if (size && fuzz_below(fuzz, 8) == 0)
		size = 1 + fuzz_below(fuzz, size);

	uint8_t *copy = xmemdup(data, size);

	fuzz_damage(fuzz, copy, size, 1 + fuzz_below(fuzz, 8));
	*ret_size = size;
	return copy;
}

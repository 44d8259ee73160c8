/* Seeded mutation of valid input, for tests that a parser survives damage. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start one as { .state = SEED }. Equal seeds give equal sequences. */
struct fuzz {
	uint64_t state;
};

uint64_t fuzz_next(struct fuzz *fuzz);

/* A number below `limit`, or 0 if that is 0. */
uint64_t fuzz_below(struct fuzz *fuzz, uint64_t limit);

/* Makes `count` small changes in place: flipped bits, random bytes and extreme integers. */
void fuzz_damage(struct fuzz *fuzz, uint8_t *data, size_t size, unsigned count);

/*
 * Returns a malloc'ed copy with a few changes, sometimes cut short. The allocation has exactly
 * the returned size, so that a sanitizer sees any read past the end.
 */
uint8_t *fuzz_mutate(struct fuzz *fuzz, const void *data, size_t size, size_t *ret_size);

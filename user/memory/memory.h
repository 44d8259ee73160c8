/* The one way to read a target's memory, be it alive, captured, or a file that it had mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory {
	/* Returns how many of the bytes, from the first on, this source has. */
	size_t (*read)(struct memory *memory, uint64_t address, void *buffer, size_t size);

	/* Where it may next have a byte, if it lacks `address`. NULL if that is at the next page.
	 */
	uint64_t (*skip)(struct memory *memory, uint64_t address);
};

#define MEMORY_PAGE 4096

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);
uint64_t memory_skip(struct memory *memory, uint64_t address);

/* Returns a malloc'ed copy, or NULL. */
void *memory_dup(struct memory *memory, uint64_t address, size_t size);

/*
 * Returns the malloc'ed C string at `address`, or NULL. One of `max` bytes or more is cut there,
 * and ends in an ellipsis.
 */
char *memory_string(struct memory *memory, uint64_t address, size_t max);

/* Likewise for a string of `length` UTF-16 units, as UTF-8. NULL for an empty one too. */
char *memory_utf16(struct memory *memory, uint64_t address, size_t length, size_t max);

/* Reads the first source that has a byte. */
struct memory_layers {
	struct memory memory;
	struct memory *upper;
	struct memory *lower;
};

struct memory_layers memory_layers_make(struct memory *upper, struct memory *lower);

/*
 * Reads structures field by field. A failed read yields 0 and sets `failed` for good, so that a
 * chain of pointers is checked once, at its end.
 */
struct peek {
	struct memory *memory;
	bool failed;
};

uint64_t peek_uint(struct peek *peek, uint64_t address, size_t width);

static inline uint64_t peek_u64(struct peek *peek, uint64_t address)
{
	return peek_uint(peek, address, sizeof(uint64_t));
}

static inline uint32_t peek_u32(struct peek *peek, uint64_t address)
{
	return peek_uint(peek, address, sizeof(uint32_t));
}

/* The malloc'ed string that the pointer at `address` leads to. NULL for a null pointer too. */
char *peek_string(struct peek *peek, uint64_t address);

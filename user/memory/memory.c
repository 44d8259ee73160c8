#include "memory/memory.h"

#include <string.h>

#include "base/alloc.h"
#include "base/shared.h"
#include "base/text.h"

#define STRING_STEP 128
#define ELLIPSIS "\u2026"

bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	if (address + size < address)
		return false;
	for (size_t done = 0, got; done < size; done += got) {
		got = memory->read(memory, address + done, (char *)buffer + done, size - done);
		if (!got)
			return false;
	}
	return true;
}

void *memory_dup(struct memory *memory, uint64_t address, size_t size)
{
	cleanup(freep) void *copy = xzalloc(size);

	return memory_read(memory, address, copy, size) ? take_ptr(copy) : NULL;
}

char *memory_string(struct memory *memory, uint64_t address, size_t max)
{
	cleanup(freep) char *text = must_alloc(malloc(max + sizeof(ELLIPSIS)));

	for (size_t done = 0, got; done < max; done += got) {
		size_t want = max - done < STRING_STEP ? max - done : STRING_STEP;

		got = memory->read(memory, address + done, text + done, want);
		if (!got)
			return NULL;
		if (memchr(text + done, 0, got))
			return xstrdup(text);
	}
	memcpy(text + max, ELLIPSIS, sizeof(ELLIPSIS));
	return take_ptr(text);
}

char *memory_utf16(struct memory *memory, uint64_t address, size_t length, size_t max)
{
	size_t kept = length < max ? length : max;
	cleanup(freep) uint16_t *units =
		kept ? memory_dup(memory, address, kept * sizeof(*units)) : NULL;

	if (!units)
		return NULL;

	cleanup(freep) char *text = text_from_utf16(units, kept);
	return kept < length ? xasprintf("%s" ELLIPSIS, text) : take_ptr(text);
}

uint64_t memory_skip(struct memory *memory, uint64_t address)
{
	return memory->skip ? memory->skip(memory, address) : (address | (MEMORY_PAGE - 1)) + 1;
}

static uint64_t layers_skip(struct memory *memory, uint64_t address)
{
	struct memory_layers *layers = (struct memory_layers *)memory;
	uint64_t upper = memory_skip(layers->upper, address),
		 lower = memory_skip(layers->lower, address);

	return upper - address < lower - address ? upper : lower;
}

static size_t layers_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct memory_layers *layers = (struct memory_layers *)memory;
	size_t got = layers->upper->read(layers->upper, address, buffer, size);

	if (got)
		return got;

	uint64_t hole = memory_skip(layers->upper, address) - address;
	return layers->lower->read(layers->lower, address, buffer, size < hole ? size : hole);
}

struct memory_layers memory_layers_make(struct memory *upper, struct memory *lower)
{
	return (struct memory_layers){ { layers_read, layers_skip }, upper, lower };
}

uint64_t peek_uint(struct peek *peek, uint64_t address, size_t width)
{
	uint64_t value = 0;

	if (!peek->failed && memory_read(peek->memory, address, &value, width))
		return value;
	peek->failed = true;
	return 0;
}

char *peek_string(struct peek *peek, uint64_t address)
{
	uint64_t pointer = peek_u64(peek, address);

	if (!pointer)
		return NULL;

	char *text = memory_string(peek->memory, pointer, RECIPE_STRING_MAX - 1);
	peek->failed |= !text;
	return text;
}

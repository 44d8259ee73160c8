/* A bump allocator over one piece of memory. */
#include "heap.h"

#include <assert.h>
#include <string.h>

#define HEAP_SIZE (1U << 20)
#define CLASS_SIZE (CLASS_TYPE + TYPE_SIZE)

struct heap *heap_new(void)
{
	cleanup(freep) void *zeros = xzalloc(HEAP_SIZE);
	struct heap *heap = xzalloc(sizeof(*heap));

	heap->pieces = pieces_new();
	heap->memory = &heap->pieces->memory;
	pieces_add(heap->pieces, HEAP_BASE, zeros, HEAP_SIZE);
	return heap;
}

void heap_free(struct heap *heap)
{
	if (!heap)
		return;
	pieces_free(heap->pieces);
	vec_deinit(&heap->blocks);
	free(heap);
}

uint64_t heap_alloc(struct heap *heap, size_t size)
{
	uint64_t address = HEAP_BASE + heap->used;

	heap->used += (size + 7) / 8 * 8;
	assert(heap->used <= HEAP_SIZE);
	vec_push(&heap->blocks, address);
	return address;
}

void heap_write(struct heap *heap, uint64_t address, const void *data, size_t size)
{
	assert(address >= HEAP_BASE && address + size <= HEAP_BASE + heap->used);
	memcpy(heap->pieces->bytes + (address - HEAP_BASE), data, size);
}

void heap_put(struct heap *heap, uint64_t address, uint64_t value, size_t width)
{
	heap_write(heap, address, &value, width);
}

uint64_t heap_copy(struct heap *heap, const void *data, size_t size)
{
	uint64_t address = heap_alloc(heap, size);

	heap_write(heap, address, data, size);
	return address;
}

uint64_t heap_text(struct heap *heap, const char *text)
{
	return heap_copy(heap, text, strlen(text) + 1);
}

uint64_t heap_words(struct heap *heap, size_t head_size, const uint64_t *words, size_t count)
{
	uint64_t address = heap_alloc(heap, head_size + 8 * count);

	for (size_t i = 0; i < count; i++)
		heap_put_u64(heap, address + head_size + 8 * i, words[i]);
	return address;
}

static void type_fill(struct heap *heap, uint64_t type, enum element_type element, uint64_t data)
{
	heap_put_u64(heap, type + TYPE_DATA, data);
	heap_put(heap, type + TYPE_ELEMENT, element, 1);
}

uint64_t heap_type(struct heap *heap, enum element_type element, uint64_t data)
{
	uint64_t type = heap_alloc(heap, TYPE_SIZE);

	type_fill(heap, type, element, data);
	return type;
}

uint64_t heap_mono_class(struct heap *heap, const char *space, const char *name)
{
	uint64_t class = heap_alloc(heap, CLASS_SIZE);

	heap_put_u64(heap, class + CLASS_NAMESPACE, heap_text(heap, space));
	heap_put_u64(heap, class + CLASS_NAME, heap_text(heap, name));
	type_fill(heap, class + CLASS_TYPE, ELEMENT_CLASS, class);
	return class;
}

uint64_t heap_method(struct heap *heap, uint64_t class, const char *name,
		     const uint64_t *parameters, size_t count)
{
	uint64_t method = heap_alloc(heap, METHOD_INFLATED_ARGUMENTS + 8);
	uint64_t signature = heap_words(heap, SIGNATURE_PARAMETERS, parameters, count);

	heap_put(heap, signature + SIGNATURE_COUNT, count, 2);
	heap_put_u64(heap, method + METHOD_CLASS, class);
	heap_put_u64(heap, method + METHOD_SIGNATURE, signature);
	heap_put_u64(heap, method + METHOD_NAME, heap_text(heap, name));
	return method;
}

static struct pieces *pieces_around(const uint8_t *bytes, size_t size, size_t hole,
				    size_t hole_size)
{
	struct pieces *pieces = pieces_new();
	size_t rest = hole + hole_size;

	pieces_add(pieces, HEAP_BASE, bytes, hole);
	if (rest < size)
		pieces_add(pieces, HEAP_BASE + rest, bytes + rest, size - rest);
	return pieces;
}

struct pieces *heap_without(const struct heap *heap, uint64_t hole, size_t hole_size)
{
	return pieces_around(heap->pieces->bytes, heap->used, hole - HEAP_BASE, hole_size);
}

struct pieces *heap_damaged(const struct heap *heap, struct fuzz *fuzz)
{
	cleanup(freep) uint64_t *words = xmemdup(heap->pieces->bytes, heap->used);

	for (size_t i = 0; i < heap->used / 8; i++)
		if (words[i] - HEAP_BASE < heap->used && fuzz_below(fuzz, 32) == 0)
			words[i] = heap->blocks.items[fuzz_below(fuzz, heap->blocks.count)];
	fuzz_damage(fuzz, (uint8_t *)words, heap->used, fuzz_below(fuzz, heap->used / 64));

	size_t hole = fuzz_below(fuzz, heap->used);
	return pieces_around((uint8_t *)words, heap->used, hole, fuzz_below(fuzz, 32));
}

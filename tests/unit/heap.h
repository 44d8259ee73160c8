/* A small fake Mono heap, laid out as layout.h says. */
#pragma once

#include "ecma/signature.h"
#include "fuzz.h"
#include "memory/pieces.h"
#include "runtime/mono/layout.h"

#define HEAP_BASE 0x7f0000000000ULL

/* The values and the count of a list of words, as heap_words() and heap_method() take them. */
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8

struct heap {
	struct pieces *pieces; /* one piece, which is written in place */
	struct memory *memory;
	size_t used;
	VEC(uint64_t) blocks;
};

struct heap *heap_new(void);
void heap_free(struct heap *heap);
DEFINE_CLEANUP(struct heap *, heap_free)

/* Each of these returns the address of a new block. */
uint64_t heap_alloc(struct heap *heap, size_t size);
uint64_t heap_copy(struct heap *heap, const void *data, size_t size);
uint64_t heap_text(struct heap *heap, const char *text);
/* The words follow `head_size` zero bytes. */
uint64_t heap_words(struct heap *heap, size_t head_size, const uint64_t *words, size_t count);
uint64_t heap_mono_class(struct heap *heap, const char *space, const char *name);
uint64_t heap_type(struct heap *heap, enum element_type element, uint64_t data);
uint64_t heap_method(struct heap *heap, uint64_t class, const char *name,
		     const uint64_t *parameters, size_t count);

void heap_write(struct heap *heap, uint64_t address, const void *data, size_t size);
void heap_put(struct heap *heap, uint64_t address, uint64_t value, size_t width);

static inline void heap_put_u32(struct heap *heap, uint64_t address, uint32_t value)
{
	heap_put(heap, address, value, sizeof(value));
}

static inline void heap_put_u64(struct heap *heap, uint64_t address, uint64_t value)
{
	heap_put(heap, address, value, sizeof(value));
}

/* A copy of what is in use, less the `hole_size` bytes at `hole`. */
struct pieces *heap_without(const struct heap *heap, uint64_t hole, size_t hole_size);

/* A copy with a hole, some changed bytes, and some pointers that lead to the wrong block. */
struct pieces *heap_damaged(const struct heap *heap, struct fuzz *fuzz);

#include "memory/cached.h"

#include "base/alloc.h"
#include "base/hash.h"

#define PAGES_MAX 32768

struct cached_page {
	uint64_t address;
	uint8_t *bytes; /* NULL if the source lacks some of the page */
	UT_hash_handle hh;
};

static const uint8_t *cached_find_page(struct cached_memory *cached, uint64_t address)
{
	struct cached_page *page;

	HASH_FIND(hh, cached->pages, &address, sizeof(address), page);
	if (!page && HASH_COUNT(cached->pages) < PAGES_MAX) {
		page = xzalloc(sizeof(*page));
		page->address = address;
		page->bytes = memory_dup(cached->source, address, MEMORY_PAGE);
		HASH_ADD(hh, cached->pages, address, sizeof(address), page);
	}
	return page ? page->bytes : NULL;
}

static size_t cached_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct cached_memory *cached = (struct cached_memory *)memory;
	size_t skip = address % MEMORY_PAGE;
	const uint8_t *page = cached_find_page(cached, address - skip);

	if (!page)
		return cached->source->read(cached->source, address, buffer, size);
	if (size > MEMORY_PAGE - skip)
		size = MEMORY_PAGE - skip;
	memcpy(buffer, page + skip, size);
	return size;
}

static uint64_t cached_skip(struct memory *memory, uint64_t address)
{
	return memory_skip(((struct cached_memory *)memory)->source, address);
}

struct cached_memory cached_memory_make(struct memory *source)
{
	return (struct cached_memory){ { cached_read, cached_skip }, source, NULL };
}

void cached_memory_deinit(struct cached_memory *cached)
{
	hash_drain(page, cached->pages) {
		free(page->bytes);
		free(page);
	}
}

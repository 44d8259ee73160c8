#include "memory/cache.h"

#include "base/alloc.h"
#include "base/hash.h"

#define PAGE_BYTES 4096
#define PAGES_MAX 16384 /* then it starts anew */

struct cached_page {
	uint64_t address;
	bool is_readable;
	UT_hash_handle hh;
	uint8_t bytes[PAGE_BYTES];
};

static const struct cached_page *cache_page(struct memory_cache *cache, uint64_t address)
{
	struct cached_page *page;

	HASH_FIND(hh, cache->pages, &address, sizeof(address), page);
	if (page)
		return page;
	if (HASH_COUNT(cache->pages) >= PAGES_MAX)
		memory_cache_deinit(cache);
	page = must_alloc(malloc(sizeof(*page)));
	page->address = address;
	page->is_readable = memory_read(cache->source, address, page->bytes, PAGE_BYTES);
	HASH_ADD(hh, cache->pages, address, sizeof(address), page);
	return page;
}

static size_t cache_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	size_t skip = address % PAGE_BYTES;
	const struct cached_page *page = cache_page((struct memory_cache *)memory, address - skip);

	if (!page->is_readable)
		return 0;
	if (size > PAGE_BYTES - skip)
		size = PAGE_BYTES - skip;
	memcpy(buffer, page->bytes + skip, size);
	return size;
}

struct memory_cache memory_cache_make(struct memory *source)
{
	return (struct memory_cache){ { cache_read }, source, NULL };
}

void memory_cache_deinit(struct memory_cache *cache)
{
	hash_drain(page, cache->pages)
		free(page);
}

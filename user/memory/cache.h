/* Reads each page of a slow memory once. A page that changes afterwards is seen as it was. */
#pragma once

#include "memory/memory.h"

struct cached_page;

struct memory_cache {
	struct memory memory;
	struct memory *source; /* it has each page whole or not at all */
	struct cached_page *pages;
};

struct memory_cache memory_cache_make(struct memory *source);
void memory_cache_deinit(struct memory_cache *cache);

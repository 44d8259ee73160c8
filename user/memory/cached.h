/* Keeps the pages that were read from a slow source, for a walk that makes many small reads. */
#pragma once

#include "memory/memory.h"

struct cached_page;

struct cached_memory {
	struct memory memory;
	struct memory *source;
	struct cached_page *pages;
};

struct cached_memory cached_memory_make(struct memory *source);
void cached_memory_deinit(struct cached_memory *cached);

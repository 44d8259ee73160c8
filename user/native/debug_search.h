/* Where to look for debug files, besides /usr/lib/debug and the folder of the module itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct preload;

struct debug_search {
	const char *const *dirs;
	size_t dir_count;
	bool debuginfod;	       /* ask the servers in DEBUGINFOD_URLS */
	const struct preload *preload; /* or NULL */
};

/* Logs why the search could not work, before anything depends on it. */
int debug_search_check(const struct debug_search *search);

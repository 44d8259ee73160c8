/* A line on stderr for work that takes over a second. On a terminal it is redrawn in place. */
#pragma once

#include <stdint.h>

struct progress {
	uint64_t due_ns;
};

struct progress progress_make(void);

/* It is cheap enough to call for each record. */
void progress_set(struct progress *progress, const char *step, uint64_t done, uint64_t total);

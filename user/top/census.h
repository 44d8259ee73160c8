/* Finds the runtimes in a scope by looking through /proc, and puts them on a board. */
#pragma once

#include "board/board.h"
#include "kernel/proc.h"

struct census;

/* The scope is the descendants of those on the board with these keys, a cgroup, or the host. */
struct census_root {
	uint32_t pid;
	uint64_t key;
};

typedef VEC(struct census_root) census_roots;

struct census *census_new(struct board *board, const census_roots *roots,
			  const char *cgroup_folder);

/* Does not wait for a search, which may be stuck; but that leaves the board alone from then on. */
void census_free(struct census *census);
DEFINE_CLEANUP(struct census *, census_free)

/* Begins a search, on a thread of its own, unless one is under way or was just made. */
void census_step(struct census *census);

/* Whether a search has come to its end. */
bool census_is_ready(struct census *census);

/* A process whose mappings do not answer, so that it may be an unlisted runtime; or 0. */
uint32_t census_find_silent(struct census *census);

/* A key for the board that no other process has. */
static inline uint64_t census_key(uint32_t pid, uint64_t start_ticks)
{
	return start_ticks << 22 | pid; /* the kernel's PID_MAX_LIMIT is 2^22 */
}

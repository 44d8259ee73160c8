/* Traces the entries of a running process's compiled methods by the processor's breakpoints. */
#pragma once

#include "base/descriptors.h"
#include "trace/engine.h"

#define BREAKPOINTS_MAX 4

struct subject;

struct placed_breakpoint {
	uint64_t address; /* 0 if the slot is free */
	uint64_t name_hash;
	fd_list links; /* one for each thread that was there; later ones inherit it */
};

/* A zeroed one has none. */
struct breakpoints {
	struct placed_breakpoint placed[BREAKPOINTS_MAX];
	uint64_t scan_ns; /* when to look for the methods again */
	bool has_told_limits, has_told_failure;
	size_t told_surplus;
	VEC(uint64_t) told_names; /* their hashes */
};

void breakpoints_reset(struct breakpoints *breakpoints, const struct subject *subject);

/* Moves them to where the methods are now. Returns when to call again, or UINT64_MAX. */
uint64_t breakpoints_tend(struct breakpoints *breakpoints, const struct subject *subject,
			  const struct engine_view *view);

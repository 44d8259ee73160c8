/* Keeps BPF able to read the JIT's code at a death, for which a watcher follows no method. */
#pragma once

#include "runtime/coreclr/code.h"

struct touched_heap {
	uint64_t begin, end;
};

typedef VEC(struct touched_heap) touched_list;

struct clr_heaps {
	struct recipe_book book; /* its filters pick the words on a stack that may be such code */
	touched_list touched;
};

void clr_heaps_deinit(struct clr_heaps *heaps);

/* Returns true if the book has changed. */
bool clr_heaps_update(struct clr_heaps *heaps, const struct clr *clr);

/* Takes a death from its verdict to its stored report: waits for threads, composes, publishes. */
#pragma once

#include <jansson.h>

#include "watch/sweep.h"

struct subject;

/* A zeroed one is at the verdict. */
struct dying {
	struct sweep sweep;
	bool composed;
	size_t composed_threads;
	json_t *report; /* NULL if the death deserves none */
	bool stored;
	bool is_counted, was_told;
	bool is_dropped; /* by the rate limit */
	bool hung;
};

/*
 * Does what is due, and returns when to call again: 0 for at once, UINT64_MAX for the next record.
 * With `last`, which says that no more records will come, it finishes.
 */
uint64_t dying_advance(struct dying *dying, struct subject *subject, bool last);

/* Removes the report of a death that did not happen after all. */
void dying_withdraw(struct dying *dying, struct subject *subject);
void dying_deinit(struct dying *dying);

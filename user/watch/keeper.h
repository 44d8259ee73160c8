/* Applies a watcher's rate limit and retention to its store. Any thread may call these. */
#pragma once

#include "report/retention.h"
#include "report/throttle.h"

/* A zeroed one keeps all. */
struct keeping {
	struct retention_limits limits;
	struct rate_limit rate;
};

/* A thread of its own removes what has grown too old, and saves the counts of what was dropped. */
struct keeper *keeper_new(struct store *store, const struct keeping *keeping);
void keeper_free(struct keeper *keeper);

void keeper_change(struct keeper *keeper, const struct keeping *keeping);

/* False if the rate limit drops the report, which is then counted and now and then logged. */
bool keeper_admit(struct keeper *keeper, const json_t *report);

/* Call it after each write, and before the report is announced. */
void keeper_make_room(struct keeper *keeper);

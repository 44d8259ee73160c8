/*
 * The rate limit on the reports of one bug in one service, and the count of what it has dropped.
 * One thread at a time may use a throttle.
 */
#pragma once

#include <stdint.h>

#include "report/store.h"

/* A count of 0 means no limit. */
struct rate_limit {
	uint32_t count;
	uint64_t period_ns;
};

/* Takes COUNT/TIME, as in 100/h or 5/10m; or `none`. */
bool rate_limit_parse(const char *text, struct rate_limit *ret);

/* A zeroed one has seen nothing. */
struct throttle {
	struct bucket *buckets;
	json_t *unsaved;
};

void throttle_deinit(struct throttle *throttle);

/* Returns 0 if the report may be stored, and else how many in a row have now been dropped. */
uint64_t throttle_charge(struct throttle *throttle, struct rate_limit limit, const json_t *report,
			 uint64_t now_ns);

/* Adds the drops since the last call to the store's counts. They are kept if that fails. */
void throttle_save(struct throttle *throttle, struct store *store);

/* The counts of all watchers. drops_take() removes and returns that of reports like this one. */
json_t *drops_load(const struct store *store);
uint64_t drops_take(json_t *counts, const json_t *report);

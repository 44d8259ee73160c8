/* Keeps a store within its limits, and takes from those who fill it. Any thread may call these. */
#pragma once

#include <stdint.h>

#include "report/store.h"

/* 0 means no limit. */
struct retention_limits {
	uint64_t crash_bytes, snapshot_bytes;
	uint64_t age_ns;
};

struct retention *retention_new(struct store *store);
void retention_free(struct retention *retention);

/* Removes reports until the limits hold, other watchers' too. Returns how many went. */
size_t retention_enforce(struct retention *retention, struct retention_limits limits);

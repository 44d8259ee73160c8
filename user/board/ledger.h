/* The counts that outlive processes: crashes by service and cause, and the tool's own losses. */
#pragma once

#include "counters/series.h"

enum loss {
	LOSS_RING,	/* records that found the ring full */
	LOSS_MAILBOX,	/* records that a tracker was too slow for */
	LOSS_UNWATCHED, /* processes past the kernel's table */
	LOSS_UNMETERED, /* processes past the board's */
	LOSS_UNSTORED,	/* reports */
	LOSS_THROTTLED, /* reports past the rate limit */
	LOSS_AGENT,	/* attempts to send */
	LOSS_COUNT,
};

struct service_crashes;

/* A zeroed one is empty. */
struct ledger {
	struct service_crashes *services;
	uint64_t losses[LOSS_COUNT];
};

void ledger_deinit(struct ledger *ledger);

/* Starts its counts at zero, so that a rule can see the first crash as an increase. */
void ledger_add_service(struct ledger *ledger, const char *service);

/* `kind` is a report's cause.kind. */
void ledger_count_crash(struct ledger *ledger, const char *service, const char *kind);

void ledger_add_metrics(const struct ledger *ledger, struct series *series);

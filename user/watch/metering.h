/* One subject's counters: BPF's tally and plan, its place on the board, and the last samples. */
#pragma once

#include "counters/vitals.h"
#include "kernel/proc.h"

struct subject;

struct metering {
	bool is_on_board;
	unsigned roles; /* as the board was last told */
	bool has_plan;
	uint64_t plan_ns; /* when to try again */
	vitals_list trail;
	vitals_list trend;	       /* for an OOM kill */
	uint64_t trend_ns;	       /* when its next sample is due */
	struct proc_identity identity; /* as of its last */
};

void metering_init(struct metering *metering, const struct subject *subject);
void metering_deinit(struct metering *metering, const struct subject *subject);

/* Forgets the program that ran so far. */
void metering_reset(struct metering *metering);

/* For a living process. Returns when to call again, or UINT64_MAX. */
uint64_t metering_tend(struct metering *metering, struct subject *subject);

/* Compares the samples of one process, to tell the threads that are stuck from the busy ones. */
#pragma once

#include "live/sample.h"

struct thread_motion;

/* Set `interval_ns`, and zero the rest. */
struct motion {
	uint64_t interval_ns;
	uint32_t count;
	uint64_t first_ns;
	bool first_was_whole;
	struct thread_motion *threads; /* those of the first sample */
};

void motion_deinit(struct motion *motion);

/* Takes in any sample but the last, and sleeps until the next is due. Logs its failure. */
int motion_add(struct motion *motion, const struct summary_source *sample);

/* Adds `samples`, `unmoved` and `cpu_delta_ns` to the report of the last sample. */
void motion_describe(const struct motion *motion, const struct capture *last, json_t *report);

/* Takes a death from its verdict to its stored report: waits for threads, composes, publishes. */
#pragma once

#include "capture/capture.h"
#include "watch/attachment.h"
#include "watch/tracker.h"

/* What a tracker knows of its process. */
struct subject {
	struct tracker_context *context;
	struct rec_process process;
	int proc_fd; /* negative if the process was gone when it was met */
	struct holdings holdings;
	struct attachment attachment;
	struct capture capture;
	uint64_t dropped_records;
	unsigned earlier_deaths;
	bool has_exited;
	struct rec_exit exit;
};

/* A zeroed one is at the verdict. */
struct dying {
	size_t thread_count;  /* captured so far */
	uint64_t progress_ns; /* when that last grew */
	bool swept;
	bool composed;
	size_t composed_threads;
	json_t *report; /* NULL if the death deserves none */
	bool stored;
	bool hung;
};

/*
 * Does what is due, and returns when to call again: 0 for at once, UINT64_MAX for the next record.
 * With `last`, which says that no more records will come, it finishes.
 */
uint64_t dying_advance(struct dying *dying, struct subject *subject, bool last);
void dying_deinit(struct dying *dying);

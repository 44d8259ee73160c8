/*
 * Follows one process from its first record to its last, on a thread of its own: opening its files
 * and reading its memory may block, and must hold up neither the ring nor another process.
 */
#pragma once

#include "watch/files.h"
#include "watch/publisher.h"

/* What all trackers share. */
struct tracker_context {
	struct kernel *kernel;
	struct files *files;
	struct publisher publisher;
	struct debug_search search;
	int changed_fd; /* an eventfd, written when a tracker becomes ready or done */
};

struct tracker;

/* `next_program`, if given, is what the process is about to execute. NULL if no thread can start.
 */
struct tracker *tracker_start(struct tracker_context *context, const struct rec_process *process,
			      const char *next_program);

/* Only for one that is done. */
void tracker_free(struct tracker *tracker);

void tracker_post(struct tracker *tracker, const struct rec_head *record, size_t size);

/* Asks it to finish the report that it may be working on, and to end. */
void tracker_stop(struct tracker *tracker);

/* Whether a death would now give a whole report. */
bool tracker_is_ready(const struct tracker *tracker);
bool tracker_is_done(const struct tracker *tracker);

/*
 * Serves one subject on a thread of its own: opening its files and reading its memory may block,
 * and must hold up neither the ring nor another process. The thread exists only while there is
 * work.
 */
#pragma once

#include "watch/subject.h"

struct tracker;

/* `changed_fd` is an eventfd, which is written when the tracker becomes ready or done. */
struct tracker *tracker_new(struct subject_context *context, int changed_fd,
			    const struct rec_process *process, const char *next_program);

/* Only for one that is done. */
void tracker_free(struct tracker *tracker);

void tracker_post(struct tracker *tracker, const struct rec_head *record, size_t size);

/* For a record that there is no memory for. */
void tracker_count_dropped(struct tracker *tracker);

/* Call it every TRACKER_TICK_NS: it starts the thread if a timer is near. */
#define TRACKER_TICK_NS NS_PER_S
void tracker_tick(struct tracker *tracker);

/* Asks it to finish the report that it may be working on, and to end. */
void tracker_stop(struct tracker *tracker);

/* Whether a death would now give a whole report. */
bool tracker_is_ready(const struct tracker *tracker);
bool tracker_is_done(const struct tracker *tracker);

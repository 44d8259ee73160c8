/*
 * Hundreds of threads have the same few frames, each of which is one JSON value in a new report.
 * Parsing and printing every use of them would be most of the time from a crash to its file.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Moves the frames to a list of their own, and leaves their numbers. For the way through text. */
void report_pool_frames(json_t *report);

/* Undoes that. False if the numbers are wrong, or stand for more than a report may hold. */
bool report_unpool_frames(json_t *report);

/* What json_dumps() gives with JSON_COMPACT. Malloc'ed, or NULL. */
char *report_dump_shared(json_t *report);

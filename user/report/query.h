/* Questions that several views ask of a report. All accept NULL and any JSON. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"

#define MICROSECONDS INT64_C(1000000)

bool member_is_true(const json_t *object, const char *key);
bool member_equals(const json_t *object, const char *key, const char *text);
/* The member if it is a string that is not empty, or else `fallback`. */
const char *member_text(const json_t *object, const char *key, const char *fallback);
/* False unless the member is an integer that is not negative. */
bool member_count(const json_t *object, const char *key, uint64_t *ret);
/* An RFC 3339 time as microseconds since the epoch. */
bool member_time(const json_t *object, const char *key, int64_t *ret_us);
/* That time in UTC as strftime() words it, or "-"; malloc'ed. */
char *member_time_text(const json_t *object, const char *key, const char *format);
/* Shares the member, if there is one, with `to`. */
void member_copy(json_t *to, const json_t *from, const char *key);

/* What its owner calls the program, or the nearest thing known; NULL in a private report. */
const char *report_service(const json_t *report);

/* The crashed thread, else the main one, else the first; NULL if there are no threads. */
const json_t *report_lead_thread(const json_t *report);

/* The thread whose tid equals the JSON value, or NULL. */
const json_t *report_find_thread(const json_t *report, const json_t *tid);

/* The cycles of tids, or NULL; and how many threads they hold. */
const json_t *report_deadlocks(const json_t *report);
size_t report_count_deadlocked(const json_t *report);

/* True if it shows a process at one moment, and not its death. */
bool report_is_snapshot(const json_t *report);

/* True if the death came from outside, so that no stack says anything about its cause. */
bool report_is_kill(const json_t *report);

/* The module that holds a frame's code, found by address since private reports have no names. */
const json_t *report_frame_module(const json_t *report, const json_t *frame);

bool frames_have_managed(const json_t *frames);

/* A managed frame's name past any "(wrapper KIND) ". */
const char *method_skip_wrapper(const char *name);

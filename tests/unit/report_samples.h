/* Reports for the tests of the store and the views. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/alloc.h"
#include "report/view.h"

#define SAMPLE_PATH "tests/fixtures/report-sample.json"
#define SNAPSHOT_PATH "tests/fixtures/report-snapshot.json"

/* A Mono process of six threads, with a fault in a native library. */
json_t *sample_load(void);

/* A JVM of seven threads, sampled three times; two of them are deadlocked. */
json_t *sample_snapshot(void);

/* Parses JSON in which ' stands for ". */
json_t *sample_parse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Frames from words such as "lib.so!f" (named), "lib.so+0x10" (unnamed), "@A:B" (managed) and
 * "gap", parted by ";". A word may start with "~" (inlined), "%" (wrapper), "?" (hidden) or
 * "3x1000*" (the start of a cycle of 3 frames).
 */
json_t *sample_frames(const char *words);

/* The sample with another cause, and other frames on its crashed thread. */
json_t *sample_crash(const char *cause, const char *frames);

/* Results are malloc'ed. */
char *sample_text(const json_t *report, struct text_options options);
char *sample_print(void (*print)(FILE *out, const json_t *report), const json_t *report);

#define assert_contains(text, part)                                    \
	do {                                                           \
		if (!strstr(text, part))                               \
			fail_msg("no \"%s\" in:\n%s", (part), (text)); \
	} while (0)

#define assert_lacks(text, part)                                    \
	do {                                                        \
		if (strstr(text, part))                             \
			fail_msg("\"%s\" in:\n%s", (part), (text)); \
	} while (0)

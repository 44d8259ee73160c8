/*
 * The forms in which a report is shown. They accept any JSON, and show what they understand of
 * it. A write error is left in the stream, for ferror().
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "report/history.h"

struct text_options {
	bool colour;
	bool all; /* every frame, every thread's tid and name, and registers */
	struct report_history history;
};

/* True for a terminal, unless NO_COLOR is set or TERM is "dumb". */
bool view_wants_colour(FILE *out);

void report_print_text(FILE *out, const json_t *report, const struct text_options *options);

/* The text form's first line, without colour or newline; malloc'ed and safe for a terminal. */
char *report_headline(const json_t *report);

/* Indented ASCII JSON and a newline. */
void report_print_json(FILE *out, const json_t *report);

/* The report as Mono's own mono_crash.*.json has it. */
void report_print_mono(FILE *out, const json_t *report);

/* The report as an event of Sentry's, on one line. */
void report_print_sentry(FILE *out, const json_t *report);

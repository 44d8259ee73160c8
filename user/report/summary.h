/* A report's entry in a listing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* The report's id, time, fingerprint, complete, private, process and cause, and `where`. */
json_t *report_summary(const json_t *report);

/* A table with a row for each summary in the array. */
void summaries_print_text(FILE *out, const json_t *summaries, bool colour);

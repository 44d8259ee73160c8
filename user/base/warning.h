/* What a report lacks, and why. */
#pragma once

#include <jansson.h>

/* Adds a warning. `code` is for programs, and is all that a private report keeps. */
void report_warn(json_t *report, const char *code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

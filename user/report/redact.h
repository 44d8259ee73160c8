/* Applies --redact to a report. */
#pragma once

#include <jansson.h>

/* Takes a whole report or its summary, changes it in place, and lists what went in `redacted`. */
void report_redact(json_t *report);

/* A report in brief, for a log: a flat object of at most a few kilobytes. */
#pragma once

#include <jansson.h>

/* `path` is NULL if the report could not be stored. */
json_t *report_digest(const json_t *report, const char *path);

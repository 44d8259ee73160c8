/* A name for a bug that is the same across runs, rebuilds and line shifts. */
#pragma once

#include <jansson.h>

/*
 * Sets `fingerprint` from the cause and the crashed or deadlocked threads' frames; with no such
 * threads, from the cause and the service. Call it before report_make_private(), which drops the
 * names that it hashes.
 */
void report_add_fingerprint(json_t *report);

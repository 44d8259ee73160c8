/* Moments as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Takes a length of time before `now_ns`; a time of day, which is its last; or a date with an
 * optional time and zone. With no zone it is local. Both moments count from 1970.
 */
bool moment_parse(const char *text, uint64_t now_ns, uint64_t *ret_ns);

/* Likewise, but a time of day whose last is not after `start_ns` is its next. */
bool moment_parse_end(const char *text, uint64_t now_ns, uint64_t start_ns, uint64_t *ret_ns);

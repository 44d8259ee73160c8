/* Sizes and lengths of time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bytes, or a number with K, M or G and an optional B or iB. Returns 0 for anything else. */
uint64_t size_parse(const char *text);

/* A number with us, ms, s, m, h or d, of up to ten years. A bare one is in `bare_ns`, if not 0. */
bool duration_parse(const char *text, uint64_t bare_ns, uint64_t *ret_ns);

/*
 * Tells a program's own frames from the plumbing that carries its death: abort() and assert(),
 * the C library, and a runtime's stubs and wrappers.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

bool frame_is_plumbing(const json_t *frame);

/* The index of the innermost frame that is not plumbing; the array's size if there is none. */
size_t frames_find_culprit(const json_t *frames);

/* Names a native address: its function, its line, and the calls that were inlined there. */
#pragma once

#include <jansson.h>

#include "native/image.h"

/*
 * Appends to `frames` a copy of `frame` for each function at the address, innermost first.
 * `address` is the ELF address of the frame's IP.
 */
void native_describe(struct image *image, uint64_t address, const json_t *frame, json_t *frames);

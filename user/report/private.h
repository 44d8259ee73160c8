/* Private mode: a report that may leave a customer's machine. */
#pragma once

#include <jansson.h>

/*
 * Drops names, paths, lines and messages in place, and sets `private`. Build ids, MVIDs, tokens
 * and offsets stay, so whoever has the binaries can still tell the frames. Since module names go,
 * a frame finds its module as the one whose `base` is `address` minus `module_offset`.
 */
void report_make_private(json_t *report);

/* Makes the frames of single threads that were copied at different times. */
#pragma once

#include "compose/compose.h"

typedef VEC(struct capture *) capture_list;

/*
 * Each capture has one thread, and the input's mappings serve for all. The result has `stacks`: for
 * each, its `frames`, and why they are `incomplete` if they are. The runtime is used up.
 */
json_t *compose_stacks(const struct compose_input *input, const capture_list *captures);

/* Finds the runtime that a living process has loaded. Any thread may ask. */
#pragma once

#include "runtime/runtime.h"

/*
 * Returns the first mapping of a runtime's code, or NULL. Each file is examined once, and its
 * build lasts as long as the program. `thread_fd` is the /proc folder of a living thread.
 */
const struct mapping *builds_find(int thread_fd, const mapping_list *mappings,
				  const struct runtime_build **ret);

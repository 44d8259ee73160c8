/*
 * Composes a report in a child process with a deadline. Whatever a target's files or memory do to
 * the parsers there, the watcher lives on, and tries again with less.
 */
#pragma once

#include "base/descriptors.h"
#include "compose/compose.h"

/* `descriptors` are all that the input uses. Returns NULL if every try failed. */
json_t *worker_compose(const struct compose_input *input, fd_list *descriptors);

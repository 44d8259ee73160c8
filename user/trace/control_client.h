/* The other end of a watcher's control socket. */
#pragma once

#include <jansson.h>

#include "base/bytes.h"

/* Returns a descriptor. Logs nothing. */
int control_connect(uint32_t pid);

/*
 * Asks the watcher of that pid, or the only one if that is 0. It gives the answer, and appends what
 * follows that to `rest`. Logs its failure.
 */
int control_ask(uint32_t pid, const json_t *request, json_t **ret_answer, struct bytes *rest);

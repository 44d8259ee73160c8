/* Writes what the kernel's buffers hold now as a trace file. */
#pragma once

#include "event/event.h"
#include "trace/engine.h"

/* For one process, or for all if its key is 0. `fd` is an empty file. */
int snap_write(struct engine *engine, uint64_t process_key, int fd);

/* The counts of `count=` and of the buffers, for a process's description. */
json_t *trace_state_to_json(const struct trace_state *state);

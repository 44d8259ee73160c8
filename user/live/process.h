/* A living process that is read once or a few times, with no watcher on it. */
#pragma once

#include "kernel/proc.h"
#include "live/copier.h"
#include "native/preload.h"

struct live_process {
	uint32_t pid;
	int proc_fd;
	struct copier *copier;
	struct preload *preload; /* NULL unless it is likely to have the system's C library */
};

/* Returns the /proc folder of a process that can be read, or logs why not. The last may be NULL. */
int process_open(uint32_t pid, uint64_t *ret_start_ticks);

/* Logs why the process cannot be read. */
int live_process_init(uint32_t pid, struct live_process *ret);
void live_process_deinit(struct live_process *process);

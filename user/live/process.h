/* A living process that is read once or a few times, with no watcher on it. */
#pragma once

#include "live/copier.h"
#include "watch/proc.h"

struct live_process {
	uint32_t pid;
	int proc_fd;
	struct copier *copier;
};

/* Logs why the process cannot be read. */
int live_process_init(uint32_t pid, struct live_process *ret);
void live_process_deinit(struct live_process *process);

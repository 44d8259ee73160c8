/* The memory of a living process. A read can block for as long as the target's page fault does. */
#pragma once

#include "memory/memory.h"

struct live_memory {
	struct memory memory;
	int fd;
};

/* `proc_fd` is the /proc folder of one of its living threads. */
int live_memory_init(int proc_fd, struct live_memory *ret);
void live_memory_deinit(struct live_memory *live);

/* Whether the process has ended or run another program since its memory was opened. */
bool live_memory_is_gone(const struct live_memory *live);

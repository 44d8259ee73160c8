/* Waits for a capture's threads, and copies those that do not copy themselves. None is stopped. */
#pragma once

#include "capture/capture.h"
#include "kernel/kernel.h"

/* A zeroed one has not begun. */
struct sweep {
	size_t thread_count;  /* captured so far */
	uint64_t progress_ns; /* when that last grew */
	bool swept;
};

/*
 * Returns 0 once the threads are in or no more are coming, and else when to call again. Unless
 * `at_once`, threads are first given time to copy themselves. `pid` is 0 if the process has ended.
 */
uint64_t sweep_collect(struct sweep *sweep, const struct capture *capture, struct kernel *kernel,
		       uint32_t pid, bool at_once);

/* A process's figures from procfs. The files stay open, since they are read many times a second. */
#pragma once

#include "counters/counter.h"

struct system_figures {
	uint64_t known; /* a bit for each enum system_figure */
	uint64_t value[FIGURE_COUNT];
	bool has_executed; /* the thread has, since it was forked or started */
};

struct system_files {
	int stat_fd, status_fd, load_fd;
};

#define SYSTEM_FILES_CLOSED ((struct system_files){ -1, -1, -1 })

/* `thread_fd` is the /proc folder of one of the process's living threads. */
void system_files_init(int thread_fd, struct system_files *ret);
void system_files_deinit(struct system_files *files);

/* Reads the loads only if asked. False if that thread has ended. */
bool system_files_read(const struct system_files *files, bool with_loads,
		       struct system_figures *ret);

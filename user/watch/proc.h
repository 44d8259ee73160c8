/* What /proc tells of a living process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct proc_stat {
	char state;
	uint32_t parent;
	uint64_t start_ticks;
};

typedef VEC(uint32_t) pid_list;

/* Reads the `stat` file in the folder `name` of `dir_fd`. */
int proc_read_stat(int dir_fd, const char *name, struct proc_stat *ret);

/* The folder of the process with that pid and start time, which no later process can take over. */
int proc_open(uint32_t pid, uint64_t start_ns);

bool proc_thread_lives(int proc_fd, uint32_t tid);

/* The oldest thread that has not exited, or 0. */
uint32_t proc_find_thread(int proc_fd);

/* The folder of such a thread, with the same files as a process has. */
int proc_open_thread(int proc_fd);

/* Appends the children of the processes in `pids`, then theirs, and so on; but never jitscope. */
void proc_add_descendants(pid_list *pids);

/* What /proc tells of a living process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/shared.h"
#include "base/vec.h"

struct proc_stat {
	char comm[COMM_SIZE];
	char state;
	uint32_t parent;
	uint32_t flags; /* task_struct.flags */
	uint64_t start_ticks;
};

#define PROC_GROUPS_MAX 32

/* What decides which files it may read. */
struct proc_identity {
	uid_t uid;
	gid_t gid;
	size_t group_count; /* any further ones are left out */
	gid_t groups[PROC_GROUPS_MAX];
};

/* The sizes are 0 for a thread that has exited. */
struct proc_status {
	uint64_t pid; /* of the thread's process */
	uint64_t ns_pid;
	uint64_t uid, gid;
	uint64_t caught_signals; /* bit N-1 for signal N */
	uint64_t thread_count;
	uint64_t virtual_bytes;
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
	uint64_t swap_bytes;
	struct proc_identity identity;
};

typedef VEC(uint32_t) pid_list;

/* Reads the `stat` file in the folder `name` of `dir_fd`. */
int proc_read_stat(int dir_fd, const char *name, struct proc_stat *ret);

/* Reads the `status` file of the folder. */
int proc_read_status(int proc_fd, struct proc_status *ret);

/* The folder of whichever process or thread has that id now. */
int proc_open_any(uint32_t pid);

/* A descriptor of the same process that pidfd_send_signal() takes, or -1. */
int proc_open_for_signals(int proc_fd);

/* A time of BPF's clock, as `start_ticks` has it. */
uint64_t proc_ticks(uint64_t ns);
uint64_t proc_ticks_ns(uint64_t ticks);

/* The folder of the process with that pid and start time, which no later process can take over. */
int proc_open(uint32_t pid, uint64_t start_ns);

bool proc_thread_lives(int proc_fd, uint32_t tid);

/* Whether the thread is blocked, and has had just `cpu_ns` of CPU time. */
bool proc_thread_rests(int proc_fd, uint32_t tid, uint64_t cpu_ns);

/* Appends the ids of the threads, with a main thread that has exited. */
void proc_list_threads(int proc_fd, pid_list *tids);

/* The oldest thread that has not exited, or 0. */
uint32_t proc_find_thread(int proc_fd);

/* The folder of such a thread, with the same files as a process has. */
int proc_open_thread(int proc_fd);

/* Whether the process has a descriptor of that file. */
bool proc_has_open(int proc_fd, const struct stat *file);

/* Appends all processes but jitscope. */
void proc_list_all(pid_list *pids);

/* Appends the children of the processes in `pids`, then theirs, and so on; but never jitscope. */
void proc_add_descendants(pid_list *pids);

/* Control groups: their members, and what their paths tell of a process. Results are malloc'ed. */
#pragma once

#include "kernel/proc.h"

/* Takes the folder of a cgroup v2, or its path below their mount. Logs its failure. */
int cgroup_find(const char *path, char **ret_folder, uint64_t *ret_id);

/* Appends the processes in that folder and below it, but never jitscope. */
void cgroup_list_pids(const char *folder, pid_list *pids);

/* These return NULL for what is unknown, and accept that. */
char *cgroup_from_parts(const void *parts, size_t size);
char *cgroup_of_process(int proc_fd);
char *cgroup_unit(const char *path);
char *cgroup_container_id(const char *path);

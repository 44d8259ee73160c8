/*
 * Where a process lives, as members of a report's `process`: its cgroup, unit, container and pod.
 * It has `service` too if the container or the unit names one.
 */
#pragma once

#include <jansson.h>

/* It reads the host's files, so a sandbox cannot call it. `cgroup` may be NULL. */
json_t *home_of_cgroup(const char *cgroup);
json_t *home_of_process(int proc_fd);

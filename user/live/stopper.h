/* Stops a process's threads by ptrace. Only the caller's exit lets them go. */
#pragma once

#include "kernel/proc.h"

/* Appends the threads that have stopped, and counts those that would not in some seconds. */
int process_stop(int proc_fd, pid_list *stopped, unsigned *ret_unstopped);

/* Child processes for work that may hang or crash. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/descriptors.h"

/* Waits for it, and kills it if that takes too long. True if it exited with 0. */
bool child_succeeded(pid_t child, int timeout_ms);

/* Runs `job` in a child that has only stderr and `kept` open, and that dies with the caller. */
bool child_run_job(int (*job)(void *context), void *context, fd_list *kept, int timeout_ms);

/* Starts a program with no input, in a group of its own, so that its children can be ended with it.
 */
int child_spawn(const char *program, char **arguments, int output_fd, int message_fd, pid_t *ret);

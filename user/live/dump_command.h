/*
 * Runs `jitscope threads -p PID` as a program of its own, for a caller that must outlive a process
 * whose memory does not answer.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/file.h"

struct dump_command {
	pid_t child; /* 0 once it has been waited for */
	int child_fd, output_fd, message_fd;
	bool has_failed;
};

/* `flags` are more arguments, and end in NULL. `command` is to be ended even if this fails. */
int dump_command_init(uint32_t pid, const char *const *flags, struct dump_command *command);

/* Ends the program too, if it still runs. */
void dump_command_deinit(struct dump_command *command);

/* Waits up to that long, and returns whether it is over. */
bool dump_command_wait(struct dump_command *command, int timeout_ms);

/* Once it is over: NULL if `output_fd` holds the report, and else why not, malloc'ed. */
char *dump_command_problem(const struct dump_command *command);

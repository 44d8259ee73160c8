/* Starts `run`'s command as it would start without jitscope, but holds it before its exec. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* As env(1) has them. */
enum {
	STATUS_RUN_FAILED = 125,
	STATUS_CANNOT_EXECUTE = 126,
	STATUS_NOT_FOUND = 127,
};

struct launch {
	pid_t pid;
	int gate_fd;
};

/* `user` is a name, a number or NULL. Call it before any change to our own process. Logs. */
int launch_start(char **command, const char *user, struct launch *ret);

/* Lets the command start, or else makes its process exit. */
void launch_release(struct launch *launch, bool start);

/* Waits for its end, and returns its status as a shell gives it. */
int launch_wait(const struct launch *launch);

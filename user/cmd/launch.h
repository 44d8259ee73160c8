/* Starts a command as it would start without jitscope, but holds it before its exec. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/descriptors.h"
#include "trace/hook_folder.h"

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

struct launch_options {
	const char *user;		/* a name or a number; NULL for whoever called sudo */
	bool keeps_user;		/* then it runs as we do */
	const struct hook_folder *hook; /* for its runtimes to load, or NULL */
	fd_list kept_fds; /* of our own descriptors, only these and stderr stay open */
};

/* Call it before any change to our own process. Logs. */
int launch_start(char **command, const struct launch_options *options, struct launch *ret);

/* Lets the command start, or else makes its process exit. */
void launch_release(struct launch *launch, bool start);

/* Waits for its end, and returns its status as a shell gives it. */
int launch_wait(const struct launch *launch);

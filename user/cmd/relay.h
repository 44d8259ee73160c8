/* Passes the signals that jitscope gets on to its command, so that the command gets each once. */
#pragma once

#include "cmd/launch.h"
#include "watch/watcher.h"

struct relay {
	struct watcher *watcher;
	pid_t pid;	  /* 0 once the command has ended */
	bool interrupted; /* by Ctrl-C */
};

/*
 * Puts the held command in scope. It blocks the signals, so it must come before any other process
 * is added. Logs its failure.
 */
int relay_start(struct watcher *watcher, pid_t pid, const char *program, struct relay *ret);

/* Lets the command start once the watcher is ready, or else exit. Returns its status at its end. */
int relay_run(struct relay *relay, struct launch *launch, bool start);

/* Takes signals as before, once the watcher has finished. Those that wait were the command's. */
void relay_unblock(void);

/* Dies of SIGINT if Ctrl-C ended the command, since a shell goes on with a script otherwise. */
void relay_mirror_interrupt(const struct relay *relay, int status);

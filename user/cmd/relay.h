/* Passes the signals that `run` gets on to its command, so that the command gets each once. */
#pragma once

#include "watch/watcher.h"

struct relay {
	struct watcher *watcher;
	pid_t pid;	  /* 0 once the command has ended */
	bool interrupted; /* by Ctrl-C */
};

/* Blocks the signals, so it must come before any thread starts. */
int relay_start(struct relay *relay);

/* Dies of SIGINT if Ctrl-C ended the command, since a shell goes on with a script otherwise. */
void relay_mirror_interrupt(const struct relay *relay, int status);

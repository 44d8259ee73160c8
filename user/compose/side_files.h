/* Opens symbol and debug files for a worker: in the target's root, and with its rights. */
#pragma once

#include "base/broker.h"
#include "kernel/proc.h"
#include "native/debug_search.h"

#define SIDE_REQUEST "!"

struct side_files {
	int root_fd;
	struct proc_identity identity;
	const struct debug_search *search; /* NULL: no debug files */

	/* Optional: serves the requests that start with SIDE_REQUEST, and has `proc_fd` for that.
	 */
	broker_opener *serve;
	const void *context;
	int proc_fd;
};

/* The broker's socket serves as a root: see file_open_in_root(). */
int side_files_start(const struct side_files *files, struct broker *ret);

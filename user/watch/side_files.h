/* Opens symbol and debug files for a worker: in the target's root, and with its rights. */
#pragma once

#include "base/broker.h"
#include "watch/proc.h"

struct side_files {
	int root_fd;
	struct proc_identity identity;
	bool debuginfod;
};

/* The broker's socket serves as a root: see file_open_in_root(). */
int side_files_start(const struct side_files *files, struct broker *ret);

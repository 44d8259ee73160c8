/* Finds the dump for a process in a recording: a folder may hold those of several watchers. */
#pragma once

#include "perf/dump_reader.h"

struct dump_search {
	int dir_fd;
	const char *dir;
	uint64_t first_ns, last_ns; /* of the recording */
};

/*
 * Opens the one that covers most of the recording. If its watcher died, it counts as closed at its
 * last record. -ENOENT if there is none; any other failure has been logged.
 */
int dump_choose(const struct dump_search *search, uint32_t pid, struct jitdump *ret);

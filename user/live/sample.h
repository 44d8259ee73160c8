/* All threads of a living process at about one moment, with what a report of them needs. */
#pragma once

#include "live/process.h"
#include "live/summary.h"
#include "memory/live.h"

struct sample {
	const struct live_process *live;
	struct rec_process process;
	struct capture capture;
	uint64_t stack_bytes;
	struct maps maps;
	struct live_memory memory;
	uint64_t real_time_ns; /* when it began, as files are stamped */
	struct debug_search search;
	int root_fd;
	json_t *home;
	struct side_files side_files;
	int broker; /* in the worker */

	bool main_has_ended;
	pid_list ended;	 /* others that were listed, and gone when their turn came */
	pid_list unread; /* threads that live, but could not be copied */
	int unread_error;
};

/* Logs its failure. If the process's memory stays locked, it ends the program with status 1. */
int sample_new(const struct live_process *live, struct sample **ret);
void sample_free(struct sample *sample);
DEFINE_CLEANUP(struct sample *, sample_free)

/* It points into `sample`. */
struct summary_source sample_source(struct sample *sample, const struct debug_search *search);

/*
 * Composes a report in a child process with a deadline. Whatever a target's files or memory do to
 * the parsers there, the watcher lives on, and tries again with less.
 */
#pragma once

#include "base/descriptors.h"
#include "compose/compose.h"

struct worker_job {
	const struct compose_input *input;
	fd_list *descriptors; /* all that the input uses; NULL keeps every descriptor open */
	bool needs_live;      /* `input->live` is given up only for the last try */

	/* These run in the child. `prepare` may be NULL; `write` must write something. */
	void (*prepare)(struct compose_input *input);
	void (*write)(void *context, json_t *report, FILE *out);
	void *context;
};

/* Gives what the job wrote. Returns false if every try failed. */
bool worker_run(const struct worker_job *job, struct file_view *ret);

/* `descriptors` are all that the input uses. Returns NULL if every try failed. */
json_t *worker_compose(const struct compose_input *input, fd_list *descriptors);

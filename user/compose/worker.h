/*
 * Composes a report in a child process with a deadline. Whatever a target's files or memory do to
 * the parsers there, the watcher lives on, and tries again with less.
 */
#pragma once

#include "base/descriptors.h"
#include "compose/compose.h"
#include "compose/side_files.h"

/* Makes something else of the input than a report. */
typedef json_t *worker_composer(const struct compose_input *input, void *context);

struct worker_job {
	const struct compose_input *input;

	/* With these the child is sandboxed. Without them it has all that its parent has. */
	fd_list *descriptors; /* all that the input uses, but for its root */
	const struct side_files *side_files;

	bool needs_live; /* `input->live` is given up only for the last try */

	/* These run in the child. The first two may be NULL; `write` must write something. */
	void (*prepare)(struct compose_input *input, void *context);
	worker_composer *compose;
	void (*write)(void *context, json_t *report, FILE *out);
	void *context;
};

/* Gives what the job wrote. Returns false if every try failed. */
bool worker_run(const struct worker_job *job, struct file_view *ret);

/* For a job that needs no `write`. Returns NULL if every try failed. */
json_t *worker_compose(struct worker_job job);

/*
 * The report of a live process or a core. No watcher has met the process, so its runtime is found
 * here. All that parses its files and memory runs in a worker, which also renders the report.
 */
#pragma once

#include "base/file.h"
#include "compose/compose.h"
#include "compose/side_files.h"

struct summary_source {
	/* With no `build` and `runtime`. Its `capture->memory` is set, and may be empty. */
	struct compose_input input;

	/* Adds what only the source knows, such as warnings. Runs in the worker; may be NULL. */
	void (*amend)(void *context, json_t *report);
	void *context;

	/* With these the worker is sandboxed, and its broker is put in `*broker`. */
	const struct side_files *side_files;
	int memory_fd;
	int *broker;
};

/* Is given the whole report, with format, id and fingerprint. Runs in the worker. */
typedef void summary_writer(const void *context, json_t *report, FILE *out);

/* Gives what `write` wrote. Logs its failure. */
int summary_make(const struct summary_source *source, summary_writer *write, const void *context,
		 struct file_view *ret);

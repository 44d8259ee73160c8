/* Writes a trace file. One thread at a time may use a writer. */
#pragma once

#include "base/alloc.h"
#include "trace/settings.h"

/* A process as a trace file names it. */
struct trace_source {
	uint64_t id;
	unsigned version;  /* of the description */
	char *description; /* JSON */
};

struct writer;

/* Whether each process gets a file of its own. */
bool output_is_per_process(const struct trace_output *output);

/* Proves that the file could be made. Logs. */
int output_check(const struct trace_output *output);

/* Makes the file, in place of a regular one of that name. `options` are for its header. Logs. */
int writer_open(const struct trace_output *output, uint32_t pid, const char *options,
		struct writer **ret);

/* For an empty file that stays the caller's. */
struct writer *writer_new(int fd, const char *options);

/* After a failure, which is logged, the events that follow are only counted. */
void writer_add(struct writer *writer, const struct trace_source *source,
		const struct trace_event *event);
void writer_describe(struct writer *writer, const struct trace_source *source);
void writer_flush(struct writer *writer);

/* Returns the first error, and adds the events that were not written to `unwritten`. Takes NULL. */
int writer_close(struct writer *writer, uint64_t *unwritten);

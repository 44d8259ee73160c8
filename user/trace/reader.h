/* Reads all that is intact of one or more trace files. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"
#include "event/event.h"

struct traced_process {
	struct {
		uint64_t header_hash; /* which tells watchers apart */
		uint64_t source;
	} key;
	json_t *description; /* all of its records, merged */
	uint32_t pid;
	uint64_t held; /* how many of its events were read */
	UT_hash_handle hh;
};

struct stored_event {
	uint64_t wall_ns;
	uint64_t order;
	struct traced_process *process;
	const uint8_t *bytes; /* in the file's data */
	size_t size;
};

/* A zeroed one is empty. */
struct trace {
	json_t *header; /* of the first file that had one */
	struct traced_process *processes;
	VEC(struct stored_event) events;
};

struct trace_damage {
	uint64_t bytes;	  /* that are no record */
	uint64_t orphans; /* events whose process is named nowhere */
	bool is_unended;
	uint32_t format; /* as the file has it */
};

/*
 * Adds a file, whose data must outlive the trace. -EBADMSG if it is no trace file, and
 * -EPROTONOSUPPORT if it is of a later format.
 */
int trace_add_file(struct trace *trace, const uint8_t *data, size_t size, struct trace_damage *ret);

/* Puts the events in order of time. */
void trace_sort(struct trace *trace);
void trace_deinit(struct trace *trace);

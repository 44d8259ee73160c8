/* Takes one process's events to stderr, the event stream and the trace files, and counts them. */
#pragma once

#include <jansson.h>

#include "trace/engine.h"

struct deliveries {
	struct engine *engine;
	const struct trace_source *source;
	uint32_t pid;
	uint64_t boot_ns;
	struct bytes lines; /* that are yet to be printed */
	size_t line_events;
	struct writer *writers[OUTPUT_KINDS]; /* of files that are the process's own */
	bool has_tried[OUTPUT_KINDS];	      /* to open them */
	bool has_written;
	struct stream_totals totals[STREAM_COUNT];
};

void deliveries_init(struct engine *engine, const struct trace_source *source, uint32_t pid,
		     struct deliveries *ret);

/* Ends its part of the files with the source's description; `is_notable`: even with no event. */
void deliveries_deinit(struct deliveries *deliveries, bool is_notable);

/* `event` has its text. `destinations` are of enum destination. */
void deliveries_add(struct deliveries *deliveries, const struct trace_event *event,
		    unsigned destinations);
void deliveries_flush(struct deliveries *deliveries);

/* Adds what BPF has counted to the totals, once, when no more will come. */
void deliveries_count(struct deliveries *deliveries, const struct trace_state *state);
json_t *deliveries_to_json(const struct deliveries *deliveries);

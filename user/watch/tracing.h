/* One subject's part in the trace: it follows the settings, and hands on the events that BPF sends.
 */
#pragma once

#include "trace/recorder.h"
#include "watch/actions.h"
#include "watch/breakpoints.h"
#include "watch/deliveries.h"
#include "watch/stack_traces.h"

struct subject;

struct tracing {
	struct engine_member member;
	struct engine_view view;
	unsigned nudged;   /* the generation before which all of the ring's records have come */
	unsigned followed; /* the one that the engine was last told of */

	/* What the description was made from. */
	uint32_t described_exec_count;
	bool described_runtime;
	unsigned service_tries;
	uint64_t service_try_ns; /* before which the next does not count */
	char *service;

	uint32_t told_lacks; /* the tracepoints that the runtime was said not to have */
	struct deliveries deliveries;
	struct stack_traces stacks;
	struct actions actions;
	struct breakpoints breakpoints;
};

void tracing_init(struct tracing *tracing, struct subject *subject);

/* Delivers the rest, prints the counts, and frees the kernel's buffers. */
void tracing_deinit(struct tracing *tracing, struct subject *subject);

/* Forgets the program that ran so far. Its events stay in the buffers. */
void tracing_reset(struct tracing *tracing, struct subject *subject);

/* Takes a REC_EVENT, a REC_NUDGE, or a record of a jstacktrace. */
void tracing_add_record(struct tracing *tracing, struct subject *subject,
			const struct rec_head *record, size_t size);

/* Hands on all that has come so far. */
void tracing_flush(struct tracing *tracing, struct subject *subject);

/* Call these before and after the probes are looked to. The second returns when to call again. */
void tracing_prepare(struct tracing *tracing, struct subject *subject);
uint64_t tracing_tend(struct tracing *tracing, struct subject *subject);

/* Adds the last events to a report, and the trigger that led to it. */
void tracing_finish_report(struct tracing *tracing, struct subject *subject,
			   const struct rec_death *death, const recorded_list *events,
			   json_t *report);

/* What is left to user space of one subject's trigger actions. */
#pragma once

#include <jansson.h>

#include "base/vec.h"
#include "event/event.h"

struct subject;

enum dump_kind {
	DUMP_SNAP,
	DUMP_CORE,
	DUMP_HEAP,
	DUMP_KINDS,
};

/* A zeroed one has had none. */
struct actions {
	VEC(struct rec_event *) awaiting; /* the hits whose snapshots are being collected */
	unsigned dump_counts[DUMP_KINDS];
	uint64_t dump_end_ns[DUMP_KINDS];
	uint64_t skipped;

	struct rec_event *fatal; /* the hit that is to end the process, or NULL */
	unsigned signals_sent;
	uint64_t signal_ns; /* when to send the next */
};

/* Tells of the actions that were skipped, and of those that BPF has `lost`. */
void actions_deinit(struct actions *actions, uint32_t pid, uint64_t lost);
void actions_end_program(struct actions *actions, struct subject *subject);

void actions_perform(struct actions *actions, struct subject *subject, const struct rec_event *hit);

/* Returns when to call again, or UINT64_MAX. */
uint64_t actions_tend(struct actions *actions, struct subject *subject);

/* Names the trigger in a report's cause, if one led to it. */
void actions_explain(struct actions *actions, struct subject *subject,
		     const struct rec_death *death, json_t *cause);

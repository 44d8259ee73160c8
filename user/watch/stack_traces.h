/*
 * The jstacktrace action. Opening a process's files takes far longer than a walk, so the stacks
 * that come close together are walked by one worker, and the events between them wait their turn.
 */
#pragma once

#include "capture/capture.h"

struct subject;
struct open_stack;

struct waiting_event {
	struct rec_event *record;
	struct capture *capture; /* NULL if it has no stack */
};

/* A zeroed one is empty. */
struct stack_traces {
	struct open_stack *open; /* by tid: those whose event has yet to come */
	VEC(struct waiting_event) waiting;
	size_t stack_count;
};

void stack_traces_deinit(struct stack_traces *stacks);
void stack_traces_add_record(struct stack_traces *stacks, const struct rec_head *record,
			     size_t size);
void stack_traces_add_event(struct stack_traces *stacks, struct subject *subject,
			    const struct rec_event *record, size_t size);

/* Delivers the events that wait, each with its stack. */
void stack_traces_flush(struct stack_traces *stacks, struct subject *subject);

/* Builds the job's trace event. */
#pragma once

#include "job.h"

static __always_inline struct trace_event *event_begin(struct job *job, __u32 point)
{
	struct task_struct *task = job->task;
	struct trace_event *event = &job->trace.record.event;

	job->trace.record = (struct rec_event){};
	job->trace.method_triggers = 0;
	job->trace.is_selected = true;
	job->trace.sealed_size = 0;
	event->time_ns = job->head.time_ns;
	event->tid = job->head.tid;
	event->point = point;
	bpf_core_read(event->comm, sizeof(event->comm), &task->comm);
	return event;
}

static __always_inline void event_set(struct trace_event *event, __u64 index, __u64 value)
{
	opaque(index);
	if (index >= EVENT_VALUES)
		return;
	event->values[index] = value;
	event->marks |= 1 << index;
}

/* Where the text goes on. There is room for EVENT_TEXT_MAX more bytes, whatever it holds. */
static __always_inline char *event_text_end(struct job *job)
{
	__u64 size = job->trace.record.event.text_size;

	opaque(size);
	if (size > EVENT_TEXT_MAX)
		size = EVENT_TEXT_MAX;
	opaque(size);
	return job->trace.text + size;
}

static __always_inline void event_grow_text(struct job *job, __u64 added)
{
	struct trace_event *event = &job->trace.record.event;
	__u64 size = event->text_size + added;

	if (size > EVENT_TEXT_MAX)
		event->marks |= EVENT_CUT;
	event->text_size = size > EVENT_TEXT_MAX ? EVENT_TEXT_MAX : size;
}

/* Adds a string of the kernel's, or one in a map. */
static __always_inline void event_add_string(struct job *job, const void *text, __u32 size_max)
{
	long size = bpf_probe_read_kernel_str(event_text_end(job), size_max, text);

	if (size > 0)
		event_grow_text(job, size - 1);
}

/* Adds bytes of the current task. False if they cannot be read. */
static __always_inline bool event_add_bytes(struct job *job, __u64 address, __u64 size)
{
	char *end = event_text_end(job);
	__u64 kept = size;

	opaque(kept);
	if (kept > EVENT_TEXT_MAX)
		kept = EVENT_TEXT_MAX;
	if (bpf_probe_read_user(end, kept, (void *)address))
		return false;
	event_grow_text(job, size);
	return true;
}

/* Ends the first part of the text. */
static __always_inline void event_add_break(struct job *job)
{
	*event_text_end(job) = 0;
	event_grow_text(job, 1);
}

/* Does the recipe's current step, which is one that writes the event. Returns 0 if it failed. */
__noinline int event_do_step(__u32 number)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct recipe_state *state = &job->recipe;
	const struct recipe_step *step = &state->current;
	struct trace_event *event = &job->trace.record.event;
	long size;

	switch (step->op) {
	case OP_EVENT_VALUE:
		event_set(event, step->offset, state->n);
		return 1;
	case OP_EVENT_BYTES:
		return event_add_bytes(job, state->at + step->offset, state->n);
	case OP_EVENT_STRING:
		size = bpf_probe_read_user_str(event_text_end(job), EVENT_TEXT_MAX + 2,
					       (void *)state->at);
		state->n = size - 1;
		if (size > 0)
			event_grow_text(job, size - 1);
		return size > 0;
	case OP_EVENT_CHARS:
		__builtin_memcpy(event_text_end(job), &step->size, sizeof(step->size));
		event_grow_text(job, step->offset);
		return 1;
	default:
		job->trace.sealed_size = event->text_size;
		event->marks |= step->offset;
		return 1;
	}
}

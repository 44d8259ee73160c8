/* The trace events of a runtime's uprobes. A collection's is put together from several. */
#pragma once

#include "actions.h"
#include "counting.h"

/* Has the site's recipe write the event. Text that it could not finish is dropped. */
static __always_inline void event_run_recipe(struct job *job, struct probe_site *site)
{
	struct trace_event *event = &job->trace.record.event;

	job->recipe.is_quiet = true;
	recipe_run_site(job, site);
	job->recipe.is_quiet = false;
	event->text_size = job->trace.sealed_size;
}

/* Of several figures for before a collection the first counts, and for after it the last. */
static long gc_note_value(__u32 index, struct trace_loop *loop)
{
	const struct trace_event *event = &loop->job->trace.record.event;
	struct gc_note *note = &loop->state->gc;
	__u64 value = index;
	__u32 bit = 1 << (index & 7);

	opaque(value);
	if (value >= EVENT_VALUES)
		return 1;
	if (event->marks & bit &&
	    !(note->marks & bit & (1 << GC_USED_BEFORE | 1 << GC_COMMITTED_BEFORE))) {
		note->values[value] = event->values[value];
		note->marks |= bit;
	}
	return 0;
}

/* Adds what the site's recipe has found to the note. */
__noinline int gc_note_add(__u32 number, __u32 role)
{
	struct job *job = job_at(number);
	struct trace_loop loop = { job, job ? trace_state_of(&job->head.process_key) : NULL };

	if (!job || !loop.state)
		return 0;

	struct gc_note *note = &loop.state->gc;
	struct counter_plan *plan = job_plan(job);

	if (role == ROLE_GC_ASKED || (role == ROLE_PAUSE_END && job->trace.sealed_size)) {
		*event_text_end(job) = 0;
		bpf_probe_read_kernel_str(note->cause, sizeof(note->cause), job->trace.text);
		note->is_asked = true;
	}
	if (role == ROLE_GC_ASKED)
		return 0;
	if (role == ROLE_PAUSE_BEGIN) {
		note->marks = 0;
		note->tid = job->head.tid;
	}
	/* A concurrent collector's figures are of its whole cycle. */
	if (note->tid != job->head.tid)
		return 0;
	bpf_loop(EVENT_VALUES, gc_note_value, &loop, 0);
	if (role == ROLE_PAUSE_BEGIN || !plan || !plan->cause || note->cause[0])
		return 0;
	bpf_probe_read_user_str(note->cause, sizeof(note->cause), (void *)plan->cause);
	if (*(__u64 *)note->cause << 16 == plan->no_cause << 16)
		note->cause[0] = 0;
	return 0;
}

/* Makes the event that tells of the pause that ends, and closes the note. Returns 0 if none does.
 */
__noinline int pause_describe(__u32 number)
{
	struct job *job = job_at(number);
	struct trace_state *state = job ? trace_state_of(&job->head.process_key) : NULL;

	if (!state)
		return 0;

	struct gc_note *note = &state->gc;
	bool collected =
		job->pause.collector[0] || note->is_asked || note->marks & 1 << GC_USED_AFTER;
	struct trace_event *event = event_begin(job, collected ? POINT_GC : POINT_OTHER_PAUSE);

	if (collected) {
		__builtin_memcpy(event->values, note->values, sizeof(note->values));
		event->marks = note->marks;
		event_add_string(job, note->cause, sizeof(note->cause));
		event_add_break(job);
		event_add_string(job, job->pause.collector, sizeof(job->pause.collector));
	}
	event_set(event, GC_PAUSE_NS, job->pause.ns);
	note->cause[0] = 0;
	note->is_asked = note->marks = note->tid = 0;
	if (tracing.long_pause_ns && job->pause.ns > tracing.long_pause_ns) {
		if (job->head.time_ns < state->cool_ns) {
			snapshot_count_skip(bpf_get_current_task_btf());
			return 1;
		}
		state->cool_ns = job->head.time_ns + tracing.cooldown_ns;
		job->trace.record.actions = ACTION_LONG_PAUSE;
	}
	return job->pause.ns != 0;
}

/* The tally has seen the hit, and has left what it knows of a pause in the job. */
static __always_inline void probe_trace(struct job *job, struct process *process,
					struct probe_site *site)
{
	__u32 role = site->role;
	bool is_event = role == ROLE_EVENT || role == ROLE_EVENT_IF_VALUED;

	if (is_event ? !trace_wants(site->purpose & 31)
		     : !(tracing.wanted & PAUSE_POINTS) && !tracing.long_pause_ns)
		return;

	struct trace_event *event = event_begin(job, site->purpose);
	event_run_recipe(job, site);
	if (is_event) {
		if (role == ROLE_EVENT || event->marks & EVENT_VALUE_MARKS)
			trace_fire_own(job, process);
		return;
	}
	gc_note_add(job->number, role);
	if (role == ROLE_PAUSE_BEGIN && trace_wants(POINT_PAUSE_BEGIN)) {
		event_begin(job, POINT_PAUSE_BEGIN);
		trace_fire_own(job, process);
	}
	if (role != ROLE_PAUSE_END)
		return;
	if (job->pause.ns && trace_wants(POINT_PAUSE_END)) {
		event_set(event_begin(job, POINT_PAUSE_END), GC_PAUSE_NS, job->pause.ns);
		trace_fire_own(job, process);
	}
	if (pause_describe(job->number))
		trace_fire_own(job, process);
}

/* Judges the job's trace event by the settings, and gives it to buffers, counters and the ring. */
#pragma once

#include "event.h"

struct thread_trace {
	__u64 slots;	/* how many its buffer was given */
	__s64 balance;	/* its resumethis actions, less its suspendthis */
	__u32 tid;	/* once it has called a traced method */
	int kernel_tid; /* that it had then; an exec may change both */
};

struct trace_config tracing;

DEFINE_HASH(trace_states, BPF_MAP_TYPE_HASH, __u64, struct trace_state, PROCESSES_MAX,
	    BPF_F_NO_PREALLOC);
DEFINE_HASH(thread_traces, BPF_MAP_TYPE_TASK_STORAGE, int, struct thread_trace, 0,
	    BPF_F_NO_PREALLOC);

/* Two tables, so that no flood in threads' buffers takes the room of a collection. */
DEFINE_HASH(thread_slots, BPF_MAP_TYPE_HASH, struct slot_key, struct buffer_slot, 1,
	    BPF_F_NO_PREALLOC);
DEFINE_HASH(process_slots, BPF_MAP_TYPE_HASH, struct slot_key, struct buffer_slot, 1,
	    BPF_F_NO_PREALLOC);

static const struct trace_state blank_trace_state;

struct trace_loop {
	struct job *job;
	struct trace_state *state;
};

static __always_inline bool trace_wants(__u32 point)
{
	return tracing.wanted >> point & 1;
}

static __always_inline __u32 trace_destinations(__u64 point)
{
	opaque(point);
	return point < POINT_COUNT ? tracing.destinations[point] : 0;
}

static __always_inline struct trace_state *trace_state_of(__u64 *process_key)
{
	struct trace_state *state = bpf_map_lookup_elem(&trace_states, process_key);

	if (state)
		return state;
	bpf_map_update_elem(&trace_states, process_key, &blank_trace_state, BPF_NOEXIST);
	return bpf_map_lookup_elem(&trace_states, process_key);
}

static __always_inline struct thread_trace *own_thread_trace(void)
{
	return bpf_task_storage_get(&thread_traces, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void streams_count(__u64 *counters, __u32 destinations)
{
	for (int i = 0; i < STREAM_COUNT; i++) {
		__u64 bit = destinations >> i & 1;

		opaque(bit); /* With a branch for each, the verifier would follow all their mixes.
			      */
		__sync_fetch_and_add(&counters[i], bit);
	}
}

/* Counts an event for which there was no job. */
static __always_inline void trace_miss(struct process *process, __u32 point)
{
	struct trace_state *state = trace_state_of(&process->key);

	if (!state)
		return;
	streams_count(state->produced, trace_destinations(point));
	streams_count(state->lost, trace_destinations(point));
	__sync_fetch_and_add(&state->unrecorded, 1);
}

static long trigger_judge(__u32 index, struct trace_loop *loop)
{
	struct job_trace *trace = &loop->job->trace;
	__u64 place = index;

	opaque(place);
	if (place >= TRIGGERS_MAX)
		return 1;

	const struct trigger *trigger = &tracing.triggers[place];
	__u64 *hits = &loop->state->hits[place];
	if (!(trigger->points >> (trace->record.event.point & 31) & 1) ||
	    !(trigger->is_of_method ? trace->method_triggers >> place & 1 : trace->is_selected))
		return 0;

	__u64 zero = (__u64)trigger->serial << HIT_BITS, seen = *hits;
	if ((seen ^ zero) >> HIT_BITS)
		__sync_val_compare_and_swap(hits, seen, zero);
	if (trigger_is_due(__sync_fetch_and_add(hits, 1) + 1 - zero, trigger->delay,
			   trigger->matches))
		trace->record.actions |= trigger->action;
	return 0;
}

static long slot_write(__u32 index, struct job_loop *loop)
{
	struct job_trace *trace = &loop->job->trace;
	__u64 part = index, number = trace->first_slot + index;

	opaque(part);
	if (part >= EVENT_SLOTS_MAX)
		return 1;
	trace->key.index = number % trace->capacity;
	trace->slot.number = 2 * number + (index != 0);
	__builtin_memcpy(trace->slot.words, (__u64 *)&trace->record.event + part * SLOT_WORDS,
			 SLOT_BYTES);
	if (trace->is_minimal) {
		struct trace_event *event = (void *)trace->slot.words;

		event->marks = EVENT_MINIMAL;
		event->text_size = 0;
	}
	trace->slot.check = slot_check(&trace->slot);

	void *table = trace->key.buffer >= BUFFER_PROCESS ? (void *)&process_slots : &thread_slots;
	struct buffer_slot *slot = bpf_map_lookup_elem(table, &trace->key);
	if (slot)
		*slot = trace->slot;
	else
		trace->has_failed |= bpf_map_update_elem(table, &trace->key, &trace->slot, 0);
	return 0;
}

/* A global function, so that the verifier follows it once. */
__noinline int slots_write(__u32 number, __u32 count)
{
	struct job_loop loop = { job_at(number) };

	if (loop.job)
		bpf_loop(count, slot_write, &loop, 0);
	return 0;
}

/* Adds the event to a buffer, over its oldest. `given` counts that buffer's slots, or is NULL. */
static __always_inline void buffer_add(struct trace_loop *loop, __u32 buffer, __u64 *given,
				       __u32 capacity, bool is_minimal)
{
	struct job_trace *trace = &loop->job->trace;
	__u32 size = sizeof(struct trace_event) + (is_minimal ? 0 : trace->record.event.text_size);
	__u64 count = (size + SLOT_BYTES - 1) / SLOT_BYTES;

	trace->key = (struct slot_key){ loop->job->head.process_key, buffer, 0 };
	trace->is_minimal = is_minimal;
	trace->capacity = capacity;
	trace->has_failed = !given;
	if (given) {
		trace->first_slot = __sync_fetch_and_add(given, count);
		slots_write(loop->job->number, count);
	}
	if (trace->has_failed)
		__sync_fetch_and_add(&loop->state->unrecorded, 1);
	else
		__sync_fetch_and_add(&loop->state->recorded, 1);
}

static long slot_free(__u32 index, struct slot_key *key)
{
	key->index = index;
	bpf_map_delete_elem(&thread_slots, key);
	return 0;
}

/* Gives back the buffer of the current thread, which ends while its process goes on. */
static __always_inline void buffer_free_own(struct job *job, struct task_struct *task)
{
	struct thread_trace *thread = bpf_task_storage_get(&thread_traces, task, NULL, 0);
	struct slot_key key = { job->head.process_key, job->head.tid, 0 };

	if (thread)
		bpf_loop(thread->slots < tracing.thread_slots ? thread->slots
							      : tracing.thread_slots,
			 slot_free, &key, 0);
}

/*
 * Does the actions that switch tracing, and returns whether the event is to be traced. It is, if it
 * is the one that resumes or suspends.
 */
static __always_inline bool trace_switch(struct trace_state *state, struct thread_trace *thread,
					 __u32 actions)
{
	__u32 serial = tracing.suspension & ~1U;
	__s64 balance = tracing.thread_balance;

	if (thread) {
		thread->balance += actions / ACTION_RESUME_THIS & 1;
		balance += thread->balance;
		thread->balance -= actions / ACTION_SUSPEND_THIS & 1;
	}
	if (actions & ACTION_RESUME)
		state->suspension = serial;

	__u32 suspension = state->suspension;
	if ((suspension & ~1U) != serial)
		suspension = tracing.suspension;
	if (actions & ACTION_SUSPEND)
		state->suspension = serial | 1;
	return balance >= 0 && !(suspension & 1);
}

/* Gives the event to the buffers among its destinations. */
static __always_inline void buffers_add(struct trace_loop *loop, struct thread_trace *thread)
{
	const struct rec_event *record = &loop->job->trace.record;
	struct trace_state *state = loop->state;
	bool is_minimal = record->destinations & TO_MINIMAL;

	if (record->destinations & TO_EXCEPTION)
		buffer_add(loop, BUFFER_EXCEPTION, &state->exception_slots, EXCEPTION_SLOTS, false);
	if (!(record->destinations & (TO_MINIMAL | TO_MAXIMAL)))
		return;
	if (PROCESS_POINTS >> (record->event.point & 31) & 1) {
		buffer_add(loop, BUFFER_PROCESS, &state->process_slots, PROCESS_SLOTS, is_minimal);
	} else {
		state->has_thread_slots = true;
		buffer_add(loop, record->event.tid, thread ? &thread->slots : NULL,
			   tracing.thread_slots, is_minimal);
	}
}

/* Finds the event's actions and destinations, and serves those that are in the kernel. */
__noinline int trace_record(__u32 number, __u32 is_dying)
{
	struct job *job = job_at(number);
	struct trace_loop loop = { job, job ? trace_state_of(&job->head.process_key) : NULL };

	if (!job || !loop.state)
		return 0;

	struct rec_event *record = &job->trace.record;
	__u64 point = record->event.point;

	opaque(point);
	if (point >= POINT_COUNT)
		return 0;
	if (tracing.triggered >> point & 1)
		bpf_loop(TRIGGERS_MAX, trigger_judge, &loop, 0);

	struct thread_trace *thread = PROCESS_POINTS >> point & 1 ? NULL : own_thread_trace();
	if (trace_switch(loop.state, thread, record->actions) && job->trace.is_selected)
		record->destinations = tracing.destinations[point];
	record->actions &= ~(ACTIONS_THAT_SWITCH | ACTION_SLEEP);
	if (record->destinations & TO_COUNT)
		__sync_fetch_and_add(&loop.state->counts[point], 1);
	/* The threads of a dying process run on, over what led to its death. */
	if (!is_dying)
		buffers_add(&loop, thread);
	return 0;
}

/* Sends the event, if user space has a use for it. Its loss is no loss to a crash report. */
__noinline int trace_send(__u32 number)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct rec_event *record = &job->trace.record;
	bool is_wanted = record->destinations & TO_STREAMS || record->actions || record->ticket;
	struct trace_state *state = is_wanted ? trace_state_of(&job->head.process_key) : NULL;
	__u32 lost_records = job->lost_records;
	__u64 size = record->event.text_size;

	opaque(size);
	if (!state || size > EVENT_TEXT_MAX)
		return 0;
	streams_count(state->produced, record->destinations);
	job->head.lane = LANE_LIVE;
	job->tier = record->actions ? TIER_ROUTINE : TIER_TRACE;
	job_send(job, &record->head, REC_EVENT, sizeof(*record) + size,
		 record->actions || record->ticket);
	if (job->lost_records == lost_records)
		return 0;
	job->lost_records = lost_records;
	streams_count(state->lost, record->destinations);
	__sync_fetch_and_add(&state->lost_actions, record->actions != 0);
	return 0;
}

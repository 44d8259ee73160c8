/* The kernel's part in trigger actions: all that has to happen at the hit, and not a moment later.
 */
#pragma once

#include "recorder.h"
#include "snapshot.h"

#define SNAPSHOT_ACTIONS (ACTION_JAVADUMP | ACTION_LONG_PAUSE)

/* Returns the snapshot that the event's actions ask for, claimed; or NULL. */
static __always_inline struct snapshot *
action_claim_snapshot(struct job *job, struct process *process, struct task_struct *task)
{
	struct rec_event *record = &job->trace.record;
	struct snapshot *snapshot = record->actions & SNAPSHOT_ACTIONS ? snapshot_make(task) : NULL;

	/* A thread that waits for each dump sets the pace itself. */
	if (snapshot && snapshot_claim(snapshot, process, record->ticket ? NO_CREDIT : 0))
		return snapshot;
	record->undone |= record->actions & SNAPSHOT_ACTIONS;
	return NULL;
}

/* Copies the current thread, as a snapshot of one. */
static __always_inline void action_send_stack(struct job *job, struct process *process)
{
	__u32 lost_records = job->lost_records;

	job->head.snapshot = SNAPSHOT_OF_STACK;
	job->head.lane = LANE_PROCESS;
	job->tier = TIER_TRACE;
	if (ring_fill() < tier_limit[TIER_TRACE]) {
		mappings_send(job->number);
		job_send(job, &job->out, REC_MAPPINGS_END, sizeof(job->out), false);
		death_run_books(job->number, process_code_is_known(process));
		thread_capture_own(job, job->head.time_ns, LANE_SELF, TIER_TRACE, NULL);
	}
	if (job->lost_records != lost_records)
		job->trace.record.undone |= ACTION_JSTACKTRACE;
	job->lost_records = lost_records;
	job->head.snapshot = 0;
}

/* After a dump at the same hit, the signal is left to user space. */
static __always_inline void action_signal(struct rec_event *record)
{
	if (record->actions & ACTIONS_THAT_KILL &&
	    (record->actions & ACTIONS_THAT_DUMP ||
	     bpf_send_signal_thread(record->actions & ACTION_SEGV ? SIGSEGV : SIGABRT)))
		record->undone |= record->actions & ACTIONS_THAT_KILL;
}

/* Fires the job's event, which is one of the PROCESS_POINTS. */
static __always_inline void trace_fire(struct job *job, struct process *process,
				       struct task_struct *task)
{
	struct rec_event *record = &job->trace.record;

	trace_record(job->number, process->verdict_ns != 0);
	record->undone = record->actions & ACTIONS_THAT_KILL;

	struct snapshot *snapshot = action_claim_snapshot(job, process, task);
	trace_send(job->number);
	if (snapshot)
		snapshot_open(job, process, snapshot, 0, NULL);
}

/* Does the event's actions and sends it, in the thread that it is about. */
__noinline int trace_act_own(__u32 number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);
	struct job *job = job_at(number);

	if (!process || !job)
		return 0;

	struct rec_event *record = &job->trace.record;
	job_read_regs(job, task);
	/* The signal that an action sends is an event too. */
	if (process->verdict_ns)
		record->actions &= ~ACTIONS_THAT_KILL;
	if (record->actions & ACTION_JSTACKTRACE)
		action_send_stack(job, process);
	action_signal(record);

	struct snapshot *snapshot = action_claim_snapshot(job, process, task);
	trace_send(number);
	if (snapshot && snapshot_open(job, process, snapshot, 0, NULL))
		snapshot_copy_own(job, process, snapshot, LANE_SELF);
	job->head.lane = LANE_LIVE;
	return 0;
}

/* Fires the job's event, which is about the current thread. */
static __always_inline void trace_fire_own(struct job *job, struct process *process)
{
	trace_record(job->number, process->verdict_ns != 0);
	if (job->trace.record.actions)
		trace_act_own(job->number);
	else
		trace_send(job->number);
}

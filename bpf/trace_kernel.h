/* The trace events that the kernel's own tracepoints give: threads and signals. */
#pragma once

#include "actions.h"

/* A child's end and a timer are no news from outside. */
#define ROUTINE_SIGNALS \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGPROF))

static __always_inline struct job *trace_begin(struct process *process, struct task_struct *task,
					       __u32 point)
{
	if (!trace_wants(point))
		return NULL;

	struct job *job = job_try(process, task, task_tid(task));
	if (job)
		event_begin(job, point);
	else
		trace_miss(process, point);
	return job;
}

static __always_inline void trace_thread_start(struct process *process, struct task_struct *task,
					       struct task_struct *parent)
{
	struct job *job = trace_begin(process, task, POINT_THREAD_START);

	if (!job)
		return;
	event_set(&job->trace.record.event, 0, task_tid(parent));
	trace_fire(job, process, task);
	job_end(job, process);
}

/* The threads that a process's end takes with it are no news, and their buffers are needed. */
static __always_inline void trace_thread_end(struct job *job, struct process *process,
					     struct task_struct *task)
{
	if (task_is_in_group_exit(task) || process->verdict_ns)
		return;
	buffer_free_own(job, task);
	if (!trace_wants(POINT_THREAD_END))
		return;
	event_set(event_begin(job, POINT_THREAD_END), 0,
		  job->head.time_ns - BPF_CORE_READ(task, start_boottime));
	trace_fire(job, process, task);
	job->head.lane = LANE_LIVE;
	job->tier = TIER_VERDICT;
}

/* It is attached only while its tracepoint is on. */
SEC("tp_btf/task_rename")
int on_rename(const __u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct process *process = process_of(task);
	struct job *job = process && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)
				  ? trace_begin(process, task, POINT_THREAD_NAME)
				  : NULL;

	if (!job)
		return 0;

	struct trace_event *event = &job->trace.record.event;
	event_add_string(job, event->comm, COMM_SIZE);
	bpf_probe_read_kernel_str(event->comm, COMM_SIZE, (void *)args[1]);
	trace_fire(job, process, task);
	job_end(job, process);
	return 0;
}

static __always_inline void trace_signal_sent(struct process *process, struct task_struct *target,
					      int number, const struct signal_origin *origin)
{
	bool is_news = origin->sender.known
			       ? !origin->sender.is_self
			       : origin->code == SI_KERNEL &&
					 !signal_is_in(number, ROUTINE_SIGNALS | FAULT_SIGNALS);
	struct job *job = is_news ? trace_begin(process, target, POINT_SIGNAL_SENT) : NULL;

	if (!job)
		return;

	struct trace_event *event = &job->trace.record.event;
	event_set(event, 0, number);
	if (origin->sender.pid)
		event_set(event, 1, origin->sender.pid);
	if (origin->sender.known)
		event_set(event, 2, origin->sender.uid);
	event_add_string(job, origin->sender.comm, COMM_SIZE);
	trace_fire(job, process, target);
	job_end(job, process);
}

/* The job is the current task's. */
static __always_inline void trace_signal_taken(struct job *job, struct process *process, int number,
					       const void *info)
{
	struct trace_event *event = event_begin(job, POINT_SIGNAL_TAKEN);
	struct siginfo_start start;

	siginfo_read(info, &start);
	event_set(event, 0, number);
	if (start.code > 0 && start.code != SI_KERNEL && signal_is_in(number, FAULT_SIGNALS))
		event_set(event, 1, start.address);
	trace_fire_own(job, process);
	job->tier = TIER_VERDICT;
}

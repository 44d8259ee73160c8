/* Copies a thread that is off the CPU, from a task iterator, and checks that it stayed so. */
#pragma once

#include "stack.h"

static __always_inline __u64 task_switch_count(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Returns false if the thread ran meanwhile. `faults_known`: the `threads` map is in use. */
static __always_inline bool thread_capture_remote(struct job *job, struct task_struct *task,
						  bool faults_known)
{
	struct stack_loop loop = { .job = job, .task = task };
	__u64 switches = task_switch_count(task);

	if (task_is_on_cpu(task))
		return false;
	job->head.lane = LANE_SWEEP;
	job->tier = TIER_STACKS;
	job_read_regs(job, task);
	thread_describe(job->number);
	if (faults_known)
		thread_describe_fault(job, task);
	stack_send(&loop, true);
	if (task_is_on_cpu(task) || task_switch_count(task) != switches)
		job->thread.flags |= THREAD_TORN;
	thread_send(job);
	return !(job->thread.flags & THREAD_TORN);
}

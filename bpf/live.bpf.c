// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Copies the threads of a living process, one at a time, for `jitscope threads`. It is apart from
 * the watcher's programs since those take the verifier many times as long. Nothing here stays
 * attached, and of the maps only `jobs` and `records` are made.
 */
#include "remote.h"

#include "live.h"

struct live_process_facts facts;
__u64 sample_wanted; /* a timer fires until it is removed, but one copy will do */

static struct process process; /* it only counts lost records */

static __always_inline bool task_is_wanted(struct task_struct *task)
{
	return task->mm && !(task->flags & PF_EXITING) &&
	       task_tid(BPF_CORE_READ(task, group_leader)) == facts.pid;
}

/* User space scopes it to one tid, which another process may have taken since it was listed. */
SEC("iter.s/task")
int on_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	pid_namespace_learn(bpf_get_current_task_btf());
	if (!task || !task_is_wanted(task))
		return 0;

	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct job *job = job_begin(&process, task);
	__u32 outcome = LIVE_RUNNING;

	facts.ns_pid = task_ns_tid(leader);
	facts.start_ns = BPF_CORE_READ(leader, start_boottime);
	if (job) {
		if (thread_capture_remote(job, task, false))
			outcome = LIVE_COPIED;
		job_end(job, &process);
	}
	bpf_seq_write(context->meta->seq, &outcome, sizeof(outcome));
	return 0;
}

SEC("perf_event")
int on_sample(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task_is_wanted(task) || !__sync_lock_test_and_set(&sample_wanted, 0))
		return 0;

	struct job *job = job_begin(&process, task);
	if (!job)
		return 0;
	job->head.lane = LANE_SAMPLE;
	job->tier = TIER_STACKS;
	job_read_regs(job, task);
	thread_describe(job->number);
	thread_send_own(job->number);
	job_end(job, &process);
	return 0;
}

/* The kernel lends its memory-reading helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

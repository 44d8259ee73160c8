/* How a process comes into scope, is announced, and leaves again. */
#pragma once

#include "cgroup.h"
#include "snapshot.h"

static const struct process blank_process;

/* Puts the task's process in scope. Returns NULL if it is already, or if the table is full. */
static __always_inline struct process *process_add(struct task_struct *task, __u32 flags)
{
	__u32 tgid = task->tgid;

	if (bpf_map_update_elem(&processes, &tgid, &blank_process, BPF_NOEXIST))
		return NULL;

	struct process *process = process_of(task);
	if (process) {
		process->key = __sync_fetch_and_add(&last_process_key, 1) + 1;
		process->flags = flags;
	}
	return process;
}

static __always_inline void process_remove(__u32 tgid)
{
	bpf_map_delete_elem(&processes, &tgid);
	bpf_map_delete_elem(&snapshots, &tgid);
}

/* For one that lives on. The job must end before process_remove(). */
static __always_inline void process_send_left(struct job *job)
{
	job->head.lane = LANE_LIVE;
	job->tier = TIER_VERDICT;
	job_send(job, &job->out, REC_LEFT, sizeof(job->out), true);
}

static __always_inline void process_send_mappings(struct job *job)
{
	job->tier = TIER_THREADS;
	job_send_cgroup(job);
	mappings_send(job->number);
	/* A mapping of nothing ends the list, and wakes the reader. */
	job->mapping = (struct rec_mapping){};
	mapping_send(job->number, 0, true);
}

/* No two roots that user space holds have the same. */
static __always_inline __u64 task_root_key(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, fs, root.mnt) * 0x9e3779b97f4a7c15ULL ^
	       (__u64)BPF_CORE_READ(task, fs, root.dentry);
}

static __always_inline void process_announce(struct job *job, const struct process *process,
					     __u32 event, __u64 parent_key)
{
	struct task_struct *task = job->task, *leader = BPF_CORE_READ(task, group_leader);

	job->process = (struct rec_process){ .parent_key = parent_key, .event = event };
	job->process.start_ns = BPF_CORE_READ(leader, start_boottime);
	job->process.root_key = task_root_key(task);
	job->process.flags = process->flags;
	job->process.pid = task_tid(leader);
	job->process.ns_pid = task_ns_tid(leader);
	job->process.exec_count = process->exec_count;
	job_send(job, &job->process.head, REC_PROCESS, sizeof(job->process), true);
}

/* Announces a process, and what it has mapped unless that is just what its parent has. */
static __always_inline void process_send(struct process *process, struct task_struct *task,
					 __u32 event, __u64 parent_key)
{
	struct job *job = job_begin(process, task);

	if (!job)
		return;
	process_announce(job, process, event, parent_key);
	if (event != PROCESS_FORKED)
		process_send_mappings(job);
	job_end(job, process);
}

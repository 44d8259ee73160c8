/*
 * The programs that user space runs on a living process. Neither stops a thread. The iterator
 * copies the threads that are off the CPU, and checks afterwards that they stayed so. A thread that
 * runs copies itself, in the interrupt of a timer that user space sets on it.
 */
#pragma once

#include "on_lifecycle.h"

static __always_inline __u64 task_switch_count(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Returns false if the thread ran meanwhile. */
static __always_inline bool thread_capture_remote(struct job *job, __u64 capture_ns,
						  struct task_struct *task)
{
	struct stack_loop loop = { .job = job, .task = task };
	__u64 switches = task_switch_count(task);

	if (task_is_on_cpu(task))
		return false;
	job->head.lane = LANE_SWEEP;
	job->tier = TIER_STACKS;
	job_read_regs(job, task);
	thread_describe(job->number);
	thread_describe_fault(job, task);
	stack_send(&loop, true);
	thread_run_recipes(&loop, true, capture_ns);
	if (task_is_on_cpu(task) || task_switch_count(task) != switches)
		job->thread.flags |= THREAD_TORN;
	thread_send(job);
	return !(job->thread.flags & THREAD_TORN);
}

/* A thread that has been woken to die is about to copy itself, and its state would mislead. */
static __always_inline bool task_is_woken_to_die(struct task_struct *task)
{
	return task_is_in_group_exit(task) && !BPF_CORE_READ(task, __state);
}

/* Copies the thread for the verdict or the snapshot. Returns false if it is still wanted. */
static __always_inline bool sweep_copy(struct job *job, struct process *process,
				       struct task_struct *task, bool for_snapshot)
{
	struct snapshot *snapshot = for_snapshot ? snapshot_wanting(process, task) : NULL;
	__u64 capture_ns = snapshot ? snapshot->since_ns : process->verdict_ns;
	struct stack_loop from = { .job = job, .task = task };

	if (for_snapshot ? !snapshot || task_is_woken_to_die(task)
			 : !thread_is_wanted(process, task))
		return true;
	if (snapshot) {
		snapshot_enter(job, process, snapshot);
		snapshot_describe_process(&from, true, process, snapshot, capture_ns);
	}

	bool copied = thread_capture_remote(job, capture_ns, task);
	if (copied && snapshot)
		snapshot_mark_copied(task, capture_ns);
	else if (copied)
		thread_mark_captured(process, task);
	if (snapshot)
		snapshot_leave(job, snapshot);
	return copied;
}

/* After a second, a suspect is either hung or cleared. */
static __always_inline void sweep_check_handler(struct job *job, struct process *process,
						struct task_struct *task)
{
	struct suspect *suspect = &process->suspect;
	__u64 word;

	death_review(job, process);
	if (suspect_is_call(process) && suspect->tid == job->head.tid &&
	    !bpf_copy_from_user_task(&word, sizeof(word), (void *)suspect->fault.regs[DWARF_SP],
				     task, 0) &&
	    word != suspect->fault.address)
		death_withdraw(job, process);
	if (process->verdict_ns || suspect->tid != job->head.tid ||
	    (__s64)(job->head.time_ns - suspect->fault.time_ns) < (__s64)HANDLER_HUNG_NS)
		return;
	if (!suspect_is_in_handler(suspect)) {
		suspect->task = NULL;
	} else if (death_claim_for_suspect(job, process, DEATH_HANDLER_HUNG)) {
		job->death.is_provisional = true;
		death_send_mappings(job);
		death_send_record(job, process);
		process->provisional = true;
	}
}

/* Puts the process in scope through its first living thread, and prints its key. */
static __always_inline void sweep_enrol(struct bpf_iter__task *context, struct task_struct *task,
					struct sweep_request *request)
{
	struct process *process = process_add(task, request->flags);

	if (process)
		process_send(process, task, PROCESS_ENROLLED, 0);
	else
		process = process_of(task);
	if (process)
		bpf_seq_write(context->meta->seq, &process->key, sizeof(process->key));
	request->mode = SWEEP_DONE;
}

/* Ends the job. */
static __always_inline void sweep_ignore(struct job *job, struct process *process,
					 struct task_struct *task)
{
	struct ignored_key key = task_ignored_key(task);
	__u32 yes = true;

	bpf_map_update_elem(&ignored, &key, &yes, BPF_ANY);
	process_send_left(job);
	job_end(job, process);
	process_remove(task->tgid);
}

static __always_inline bool task_is_last_thread(struct task_struct *task)
{
	void *signal = BPF_CORE_READ(task, signal);

	return BPF_CORE_READ(task, thread_node.next) ==
	       signal + bpf_core_field_offset(struct signal_struct, thread_head);
}

SEC("iter.s/task")
int on_sweep(struct bpf_iter__task *context)
{
	struct task_struct *own_task = bpf_get_current_task_btf();
	struct task_struct *task = context->task;
	__u32 own_tid = task_ns_tid(own_task);
	struct sweep_request *request = bpf_map_lookup_elem(&requests, &own_tid);

	if (!request || request->mode == SWEEP_DONE || !task)
		return 0;
	request->is_cut = !task_is_last_thread(task);
	if (!task->mm || (task->flags & PF_EXITING))
		return 0;

	if (request->mode == SWEEP_ENROL) {
		pid_namespace_learn(own_task);
		sweep_enrol(context, task, request);
		return 0;
	}

	struct process *process = process_of(task);
	if (has_host_scope && request->mode == SWEEP_EXAMINE) {
		pid_namespace_learn(own_task);
		if (!process && stranger_examine(task))
			bpf_seq_write(context->meta->seq, &own_tid, 1);
		request->mode = SWEEP_DONE;
		return 0;
	}

	struct job *job = process ? job_begin(process, task) : NULL;
	if (!job)
		return 0;

	if (has_host_scope && request->mode == SWEEP_IGNORE) {
		sweep_ignore(job, process, task);
		request->mode = SWEEP_DONE;
		return 0;
	}
	if (request->mode == SWEEP_LIST) {
		process_send_mappings(job);
		request->mode = SWEEP_DONE;
	} else if (request->mode == SWEEP_CHECK_HANDLER) {
		sweep_check_handler(job, process, task);
	} else if (request->mode == SWEEP_WITHDRAW) {
		death_withdraw(job, process);
	} else if (request->mode == SWEEP_END_SNAPSHOT || request->mode == SWEEP_COUNT_SNAPSHOTS) {
		struct snapshot *snapshot = snapshot_of(task);

		if (snapshot &&
		    (request->mode == SWEEP_END_SNAPSHOT || !snapshot_is_open(snapshot, process)))
			snapshot_end(job, process, snapshot);
		request->mode = SWEEP_DONE;
	} else if (!sweep_copy(job, process, task, request->mode == SWEEP_SNAPSHOT)) {
		bpf_seq_write(context->meta->seq, &job->head.tid, sizeof(job->head.tid));
	}
	job_end(job, process);
	return 0;
}

SEC("perf_event")
int on_sample(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);

	if (!process || (task->flags & PF_EXITING))
		return 0;

	struct snapshot *snapshot = snapshot_wanting(process, task);
	bool is_dying = thread_is_wanted(process, task);
	struct job *job = is_dying || snapshot ? job_begin(process, task) : NULL;

	if (!job)
		return 0;
	job_read_regs(job, task);
	if (is_dying) {
		thread_capture_own(job, process->verdict_ns, LANE_SAMPLE, TIER_STACKS, NULL);
		thread_mark_captured(process, task);
	} else if (snapshot) {
		/* The sweep that asked for this sample has described the process. */
		__u64 since_ns = snapshot->since_ns;

		snapshot_enter(job, process, snapshot);
		thread_capture_own(job, since_ns, LANE_SAMPLE, TIER_STACKS, NULL);
		snapshot_mark_copied(task, since_ns);
		snapshot_leave(job, snapshot);
	}
	job_end_timed(job, process);
	return 0;
}

/* The programs that follow processes in scope through fork, exec, mmap and exit. */
#pragma once

#include "counting.h"
#include "stranger.h"
#include "trace_kernel.h"

#define S_IFMT 0170000
#define S_IFREG 0100000

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *args)
{
	struct task_struct *parent_task = (void *)args[0], *task = (void *)args[1];
	struct process *parent = process_of(parent_task);

	if (parent && task->tgid == parent_task->tgid) {
		tally_count_thread(parent);
		trace_thread_start(parent, task, parent_task);
	}
	__u32 flags = parent ? parent->flags & (PROCESS_CHILDREN | PROCESS_FOUND) : 0;
	if (!parent || !flags || task->tgid == parent_task->tgid ||
	    (flags & PROCESS_FOUND && !task_is_in_host_scope(task)))
		return 0;
	/* What a crash handler forks, such as gdb or a watchdog, gets no report. */
	if (parent->verdict_ns ||
	    (parent->suspect.task == parent_task && suspect_is_in_handler(&parent->suspect)))
		return 0;

	struct process *process = process_add(task, flags);
	if (process)
		process_send(process, task, PROCESS_FORKED, parent->key);
	else
		__sync_fetch_and_add(&unwatched_processes, 1);
	return 0;
}

/* A handler that restarts the program. All that is left of it is the signal that it blocked. */
static __always_inline void exec_judge(struct process *process, struct task_struct *task)
{
	struct suspect *suspect = &process->suspect;

	if (suspect->task != task ||
	    !signal_is_in((int)suspect->fault.number, BPF_CORE_READ(task, blocked.sig[0])))
		return;

	struct job *job = job_begin(process, task);
	if (!job)
		return;
	if (death_claim_for_suspect(job, process, DEATH_HANDLER_EXIT))
		death_send_record(job, process);
	job_end(job, process);
}

/* One that has died stays, so that its next report gets another id. */
static __always_inline bool exec_ends_scope(struct process *process, struct task_struct *task)
{
	if (process->verdict_ns)
		process->flags |= PROCESS_HAS_DIED;
	if (process->flags != PROCESS_FOUND ||
	    file_find_kind((__u64)BPF_CORE_READ(task, mm, exe_file)) == FILE_RUNTIME)
		return false;

	struct job *job = job_begin(process, task);
	if (!job)
		return false;
	process_send_left(job);
	job_end(job, process);
	process_remove(task->tgid);
	return true;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct process *process = process_of(task);

	if (process) {
		exec_judge(process, task);
		bpf_task_storage_delete(&threads, task);
	}
	if (has_host_scope && (!process || exec_ends_scope(process, task))) {
		stranger_on_exec(task);
		return 0;
	}
	if (!process)
		return 0;
	process->verdict_ns = process->provisional = 0;
	process->suspect.task = NULL;
	process->exec_count++;
	tally_clear(process);
	process_send(process, task, PROCESS_EXECUTED, 0);
	return 0;
}

static __always_inline struct file *task_regular_file(struct task_struct *task, int fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < 0 || (__u32)fd >= BPF_CORE_READ(table, max_fds))
		return NULL;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFREG ? file : NULL;
}

/*
 * The kernel looks for room for a mapping: the one tracepoint that every library and assembly
 * passes as it is loaded, and that costs other system calls nothing.
 */
SEC("tp_btf/vm_unmapped_area")
int on_mmap(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);
	struct pt_regs regs;

	if (!process && !has_host_scope)
		return 0;
	bpf_probe_read_kernel(&regs, sizeof(regs), (void *)bpf_task_pt_regs(task));

	bool is_private;
	struct file *file = task_regular_file(task, regs_mmap_fd(&regs, &is_private));
	if (!file || !(is_private || (process && file_is_assembly(file))))
		return 0;
	if (!process && has_host_scope)
		process = stranger_on_mmap(task, file);

	struct job *job = process ? job_begin(process, task) : NULL;
	if (!job)
		return 0;

	struct mapped_file key = { process->key, process->exec_count, {} };
	__u8 seen = true;

	file_read_id(file, &key.file);
	if (!bpf_map_update_elem(&mapped_files, &key, &seen, BPF_NOEXIST)) {
		job->tier = TIER_ROUTINE;
		job->mapping = (struct rec_mapping){};
		job->path.last_file = NULL;
		mapping_send(job->number, (__u64)file, true);
	}
	job_end(job, process);
	return 0;
}

static __always_inline __u32 task_wait_status(struct task_struct *task)
{
	if (task_is_in_group_exit(task))
		return BPF_CORE_READ(task, signal, group_exit_code);
	return BPF_CORE_READ(task, group_leader, exit_code);
}

/*
 * A thread that takes the signal by sigwait() and exits passes no signal_deliver. Since Linux 6.16
 * it still has its memory here. This is loaded only for signals' snapshots, and runs before
 * on_exit.
 */
SEC("tp_btf/sched_process_exit")
int on_snapshot_exit(const __u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct snapshot *snapshot = snapshot_of(task);
	struct process *process = snapshot ? process_of(task) : NULL;
	struct job *job = process ? job_begin(process, task) : NULL;
	bool last = !BPF_CORE_READ(task, signal, live.counter);

	if (!job)
		return 0;
	if (task->mm && snapshot_wanting(process, task)) {
		job_read_regs(job, task);
		snapshot_copy_own(job, process, snapshot, LANE_SELF);
	}
	if (last)
		snapshot_end(job, process, snapshot);
	job_end(job, process);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(const __u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct process *process = process_of(task);

	if (!process)
		return 0;

	struct job *job = job_begin(process, task);
	bool last = !BPF_CORE_READ(task, signal, live.counter);

	if (job) {
		death_review_own(job, process);
		if (process->suspect.task == task && !task_is_in_group_exit(task))
			death_withdraw(job, process);
		/* The memory may be gone by now: the report rests on the copy of the suspect. */
		if (suspect_called_exit(&process->suspect) &&
		    death_claim_for_suspect(job, process, DEATH_HANDLER_EXIT))
			death_send_record(job, process);
		job->head.lane = LANE_LIVE;
		if (!last)
			trace_thread_end(job, process, task);

		struct process_control *control = process_control(process);
		bool unbound = control && control->bound_tid == job->head.tid &&
			       !task_is_in_group_exit(task);
		if (unbound && !process->verdict_ns)
			process->unbound_tid = job->head.tid;
		if (unbound || thread_is_wanted(process, task))
			job_send(job, &job->out, REC_THREAD_EXIT, sizeof(job->out), true);

		job->exit.wait_status = task_wait_status(task);
		job->exit.lost_records = process->lost_records + job->lost_records;
		job->exit.interrupts_off_ns = process->interrupts_off_ns;
		if (last)
			job_send(job, &job->exit.head, REC_EXIT, sizeof(job->exit), true);
		job_end(job, process);
	}
	if (process->suspect.task == task) {
		process->provisional = false;
		process->suspect.task = NULL;
	}
	if (last)
		process_remove(task->tgid);
	return 0;
}

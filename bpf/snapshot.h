/*
 * A copy of all threads, when a chosen signal is sent to a process or a trigger asks for one. It
 * begins as the signal is generated, since one that is blocked, ignored or waited for is never
 * delivered, and lasts until user space has the threads. It shares no state with a verdict, so
 * neither can hide the other.
 */
#pragma once

#include "death.h"

/* For each signal, a process may have a snapshot a second, and five in a burst. */
#define SNAPSHOT_COST_NS 1000000000ULL
#define SNAPSHOT_BURST 5
#define NO_CREDIT 65 /* in place of a signal: it is not limited so */

struct snapshot {
	__u64 since_ns;	     /* 0 unless one is open */
	__u64 described_ns;  /* the one that the mappings have been sent for */
	__u64 is_claimed;    /* one is being opened */
	__u64 credit_ns[65]; /* by signal or 0, so that a flood of one does not cost another its
				turn */
	__u32 count;
	__u32 exec_count;
	__u32 skipped_signals;
	__u32 lost_records;
};

/* Set by user space. */
const volatile __u64 snapshot_signals;

/* By tgid, from a process's first snapshot to its exit. */
DEFINE_HASH(snapshots, BPF_MAP_TYPE_HASH, __u32, struct snapshot, PROCESSES_MAX, 0);

static const struct snapshot blank_snapshot;

static __always_inline struct snapshot *snapshot_of(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return bpf_map_lookup_elem(&snapshots, &tgid);
}

static __always_inline struct snapshot *snapshot_make(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	bpf_map_update_elem(&snapshots, &tgid, &blank_snapshot, BPF_NOEXIST);
	return snapshot_of(task);
}

static __always_inline void snapshot_count_skip(struct task_struct *task)
{
	struct snapshot *snapshot = snapshot_make(task);

	if (snapshot)
		__sync_fetch_and_add(&snapshot->skipped_signals, 1);
}

static __always_inline bool snapshot_is_open(struct snapshot *snapshot, struct process *process)
{
	return snapshot->since_ns && snapshot->exec_count == process->exec_count;
}

/* The open snapshot, if the thread was there when it began and has yet to be copied for it. */
static __always_inline struct snapshot *snapshot_wanting(struct process *process,
							 struct task_struct *task)
{
	struct snapshot *snapshot = snapshot_of(task);

	if (!snapshot || !snapshot_is_open(snapshot, process) ||
	    BPF_CORE_READ(task, start_boottime) > snapshot->since_ns)
		return NULL;

	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	return thread && thread->snapshot_ns == snapshot->since_ns ? NULL : snapshot;
}

/* What the job sends from here on is the snapshot's, and leaves the crash reserve alone. */
static __always_inline void snapshot_enter(struct job *job, struct process *process,
					   struct snapshot *snapshot)
{
	if (job->lost_records)
		process_count_loss(process, job->lost_records);
	job->lost_records = 0;
	job->head.snapshot = snapshot->count % (SNAPSHOT_OF_STACK - 1) + 1;
	job->head.lane = LANE_PROCESS;
	job->tier = TIER_THREADS;
}

/* Its losses are kept apart, or a later crash would be called incomplete for them. */
static __always_inline void snapshot_leave(struct job *job, struct snapshot *snapshot)
{
	__sync_fetch_and_add(&snapshot->lost_records, job->lost_records);
	job->lost_records = 0;
	job->head.snapshot = 0;
}

/* Returns true if the caller may open one, and then it has to. Else it counts as skipped. */
static __always_inline bool snapshot_claim(struct snapshot *snapshot, struct process *process,
					   __u64 credit)
{
	if (__sync_val_compare_and_swap(&snapshot->is_claimed, 0, 1) == 0) {
		opaque(credit);
		if (!snapshot_is_open(snapshot, process) &&
		    (credit >= NO_CREDIT ||
		     credit_take(&snapshot->credit_ns[credit], bpf_ktime_get_boot_ns(),
				 SNAPSHOT_COST_NS, SNAPSHOT_BURST)))
			return true;
		snapshot->is_claimed = 0;
	}
	__sync_fetch_and_add(&snapshot->skipped_signals, 1);
	return false;
}

/* A trigger has no signal and no origin. Returns false if the ring had no room for the news. */
static __always_inline bool snapshot_open(struct job *job, struct process *process,
					  struct snapshot *snapshot, int number,
					  const struct signal_origin *origin)
{
	snapshot->count++;
	snapshot_enter(job, process, snapshot);
	death_describe(job->number, DEATH_SNAPSHOT, 0);
	job->death.signal = (struct signal_event){ .time_ns = job->head.time_ns, .number = number };
	if (origin) {
		job->death.signal.code = origin->code;
		job->death.signal.sender = origin->sender;
	}
	job->death.lost_records = process->lost_records;
	job->death.recipes_cut = false;
	job_send(job, &job->death.head, REC_DEATH, sizeof(job->death), true);

	bool sent = !job->lost_records;
	snapshot_leave(job, snapshot);
	snapshot->lost_records = 0;
	snapshot->exec_count = process->exec_count;
	snapshot->since_ns = sent ? job->head.time_ns : 0;
	__sync_fetch_and_add(&snapshot->skipped_signals, !sent);
	snapshot->is_claimed = 0;
	return sent;
}

/*
 * The caller holds the target's signal lock, so no thread can take the signal before this returns.
 * One that kills at once is the last, and needs no credit.
 */
static __always_inline void snapshot_begin(struct process *process, struct task_struct *target,
					   int number, const struct signal_origin *origin)
{
	struct snapshot *snapshot = snapshot_make(target);
	struct job *job = snapshot ? job_begin(process, target) : NULL;

	if (!job)
		return;
	if (snapshot_claim(snapshot, process, task_is_in_group_exit(target) ? NO_CREDIT : number))
		snapshot_open(job, process, snapshot, number, origin);
	job_end(job, process);
}

/* Sends what belongs to the process, unless the copy of another thread has. */
static __always_inline void snapshot_describe_process(struct stack_loop *from, bool remote,
						      struct process *process,
						      struct snapshot *snapshot, __u64 since_ns)
{
	struct job *job = from->job;

	if (__sync_lock_test_and_set(&snapshot->described_ns, since_ns) == since_ns)
		return;
	mappings_send(job->number);
	if (remote)
		books_run(from, true, process_code_is_known(process));
	else
		death_run_books(job->number, process_code_is_known(process));
	job_send(job, &job->out, REC_MAPPINGS_END, sizeof(job->out), false);
}

static __always_inline void snapshot_mark_copied(struct task_struct *task, __u64 since_ns)
{
	struct thread *thread = thread_of(task);

	if (thread)
		thread->snapshot_ns = since_ns;
}

/* Copies the current task as it is in job->regs. */
static __always_inline void snapshot_copy_own(struct job *job, struct process *process,
					      struct snapshot *snapshot, __u32 lane)
{
	struct stack_loop from = { .job = job };
	__u64 since_ns = snapshot->since_ns;

	snapshot_enter(job, process, snapshot);
	snapshot_describe_process(&from, false, process, snapshot, since_ns);
	thread_capture_own(job, since_ns, lane, TIER_STACKS, NULL);
	snapshot_mark_copied(bpf_get_current_task_btf(), since_ns);
	snapshot_leave(job, snapshot);
}

/* Ends the open one, if any, and tells the counts. */
static __always_inline void snapshot_end(struct job *job, struct process *process,
					 struct snapshot *snapshot)
{
	struct rec_snapshot_end end = { .skipped_signals = snapshot->skipped_signals,
					.lost_records = snapshot->lost_records };

	snapshot_enter(job, process, snapshot);
	job->tier = TIER_VERDICT;
	job_send(job, &end.head, REC_SNAPSHOT_END, sizeof(end), true);
	snapshot_leave(job, snapshot);
	snapshot->since_ns = 0;
}

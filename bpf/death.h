/*
 * The verdict that a process dies, and what is copied then. One thread wins the verdict and sends
 * what belongs to the process. From then on each thread is copied once, at the first chance.
 */
#pragma once

#include "fault.h"
#include "mappings.h"
#include "recipe_run.h"

/* Starts job->death. The caller adds the signal. */
__noinline int death_describe(__u32 number, __u32 trigger, __u32 crashed_tid)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct rec_death *death = &job->death;
	struct task_struct *task = job->task;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct mm_struct *mm = job->mm;

	death->trigger = trigger;
	death->crashed_tid = crashed_tid;
	death->thread_count = BPF_CORE_READ(task, signal, live.counter);
	death->uid = BPF_CORE_READ(task, real_cred, uid.val);
	death->verdict_ns = job->head.time_ns;
	death->virtual_pages = BPF_CORE_READ(mm, total_vm);
	death->file_pages = mm_pages(mm, 0);
	death->anonymous_pages = mm_pages(mm, 1);
	death->swap_pages = mm_pages(mm, 2);
	death->shared_pages = mm_pages(mm, 3);
	death->is_provisional = false;
	death->signal.time_ns = 0;
	death->handled.time_ns = 0;
	bpf_core_read(death->comm, sizeof(death->comm), &leader->comm);
	return 0;
}

/* Returns true for the one caller that decides the death. */
static __always_inline bool death_claim(struct job *job, struct process *process, __u32 trigger,
					__u32 crashed_tid)
{
	if (process->verdict_ns)
		return false;
	/* First count the threads: once the verdict stands, the others copy themselves and end. */
	death_describe(job->number, trigger, crashed_tid);
	return __sync_val_compare_and_swap(&process->verdict_ns, 0, job->head.time_ns) == 0;
}

static __always_inline bool death_claim_for_suspect(struct job *job, struct process *process,
						    __u32 trigger)
{
	if (!death_claim(job, process, trigger, process->suspect.tid))
		return false;
	job->death.signal = process->suspect.fault;
	return true;
}

static __always_inline void death_withdraw(struct job *job, struct process *process)
{
	if (__sync_val_compare_and_swap(&process->provisional, 1, 0) != 1)
		return;
	process->suspect.task = NULL;
	job_send(job, &job->out, REC_WITHDRAWN, sizeof(job->out), true);
	process->verdict_ns = 0;
}

/* Call it first in a job. A handler that was only slow must not hide what happens later. */
static __always_inline void death_review(struct job *job, struct process *process)
{
	if (process->provisional && !suspect_is_in_handler(&process->suspect))
		death_withdraw(job, process);
}

/* A thread that has returned from the suspect's call may be as deep again, in another. */
static __always_inline bool suspect_is_call(struct process *process)
{
	return process->provisional && !process->suspect.fault.number;
}

/* Likewise, for a job that runs in the process itself. */
static __always_inline void death_review_own(struct job *job, struct process *process)
{
	const struct signal_event *call = &process->suspect.fault;
	__u64 word;

	death_review(job, process);
	if (suspect_is_call(process) &&
	    !bpf_probe_read_user(&word, sizeof(word), (void *)call->regs[DWARF_SP]) &&
	    word != call->address)
		death_withdraw(job, process);
}

/* Runs the process's own recipe, and those of the files that mappings_send() found to have some. */
__noinline int death_run_books(__u32 number, __u32 code_is_known)
{
	struct job *job = job_at(number);
	struct recipe_book *book = job ? recipe_open_process_book(job) : NULL;

	if (book)
		recipe_run(job, book->at_death, 0, RECIPE_STEPS_AT_DEATH);
	for (__u32 i = 0; job && i < DEATH_BOOKS_MAX && i < job->book_count; i++) {
		book = bpf_map_lookup_elem(&books, &job->books[i].file);
		if (!book)
			continue;
		job->recipe.book = job->books[i].file;
		job->recipe.base = job->books[i].base;
		recipe_run(job, book->at_death, 0, RECIPE_STEPS_AT_DEATH);
		recipe_run(job, code_is_known ? RECIPE_NONE : book->code_tables, 0,
			   RECIPE_STEPS_AT_DEATH);
	}
	return 0;
}

static __always_inline void death_send_mappings(struct job *job)
{
	job->head.lane = LANE_PROCESS;
	job->tier = TIER_CRASH;
	mappings_send(job->number);
}

static __always_inline void death_send_record(struct job *job, struct process *process)
{
	job->death.lost_records = process->lost_records + job->lost_records;
	job->death.recipes_cut = job->recipe.cut;
	job->head.lane = LANE_PROCESS;
	job->tier = TIER_VERDICT;
	job_send(job, &job->death.head, REC_DEATH, sizeof(job->death), true);
}

/* Sends all that belongs to the current task's process, and then the verdict. */
static __always_inline void death_send(struct job *job, struct process *process)
{
	death_send_mappings(job);
	death_run_books(job->number, process_code_is_known(process));
	death_send_record(job, process);
}

/* Whether the thread has yet to be copied for the verdict. */
static __always_inline bool thread_is_wanted(struct process *process, struct task_struct *task)
{
	if (!process->verdict_ns)
		return false;

	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	return !thread || thread->captured_ns != process->verdict_ns;
}

static __always_inline void thread_mark_captured(struct process *process, struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (thread)
		thread->captured_ns = process->verdict_ns;
}

/* Copies the current task as it is in job->regs, or as it was at `fault`. */
static __always_inline void thread_capture_own(struct job *job, struct process *process, __u32 lane,
					       __u32 tier, const struct signal_event *fault)
{
	struct stack_loop from = { .job = job };

	job->head.lane = lane;
	job->tier = tier;
	thread_describe(job->number);
	thread_describe_fault(job, bpf_get_current_task_btf());
	if (fault) {
		__builtin_memcpy(job->thread.regs, fault->regs, sizeof(fault->regs));
		job->thread.syscall = -1;
	}
	stack_send_own(job->number);
	if (lane != LANE_SUSPECT)
		recipe_run_thread(&from, false, process);
	thread_send(job);
}

/* Copies the thread now: if its handler ends the process, there is no later chance. */
static __always_inline void suspect_send(struct job *job, struct process *process,
					 const struct signal_event *fault)
{
	death_describe(job->number, DEATH_HANDLER_EXIT, job->head.tid);
	job->death.signal = *fault;
	thread_capture_own(job, process, LANE_SUSPECT, TIER_ROUTINE, NULL);
	mappings_send(job->number);
	job_send(job, &job->death.head, REC_SUSPECT, sizeof(job->death), true);
}

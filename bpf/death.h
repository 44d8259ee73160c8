/*
 * The verdict that a process dies, and what is copied then. One thread wins the verdict and sends
 * what belongs to the process. From then on each thread is copied once, at the first chance.
 */
#pragma once

#include "cgroup.h"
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

static __always_inline void recipe_finish_from(struct stack_loop *from, bool remote, __u32 budget)
{
	if (remote)
		recipe_finish(from, true, budget);
	else
		recipe_finish_own(from->job->number, budget);
}

/* Begins a book's recipe of that turn: first the process's own, then two for each file. */
__noinline int books_begin_turn(__u32 number, __u32 turn, __u32 code_is_known)
{
	struct job *job = job_at(number);
	__u64 index = (turn - 1) / 2;

	if (!job)
		return 0;
	opaque(index);
	if (turn && (index >= DEATH_BOOKS_MAX || index >= job->book_count))
		return 0;
	if (turn) {
		job->recipe.book = job->books[index].file;
		job->recipe.base = job->books[index].base;
	}

	struct recipe_book *book =
		turn ? recipe_book_of(&job->recipe) : recipe_open_process_book(job);
	bool is_tables = turn && turn % 2 == 0;
	if (!book || (is_tables && code_is_known))
		return 0;
	job->recipe.verdict_ns = job->head.time_ns;
	recipe_begin(&job->recipe, is_tables ? book->code_tables : book->at_death, 0);
	return 1;
}

/* Runs the process's own recipe, and those of the files that mappings_send() found to have some. */
static __always_inline void books_run(struct stack_loop *from, bool remote, bool code_is_known)
{
	for (__u32 turn = 0; turn <= 2 * DEATH_BOOKS_MAX; turn++)
		if (books_begin_turn(from->job->number, turn, code_is_known))
			recipe_finish_from(from, remote, RECIPE_STEPS_AT_DEATH);
}

__noinline int death_run_books(__u32 number, __u32 code_is_known)
{
	struct stack_loop from = { .job = job_at(number) };

	if (from.job)
		books_run(&from, false, code_is_known);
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
	job->head.lane = LANE_PROCESS;
	job->tier = TIER_VERDICT;
	job_send_cgroup(job);
	job->death.lost_records = process->lost_records + job->lost_records;
	job->death.recipes_cut = job->recipe.cut;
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

/* Copies what the process's book wants for job->thread, once for each `capture_ns`. */
static __always_inline void thread_run_recipes(struct stack_loop *from, bool remote,
					       __u64 capture_ns)
{
	struct job *job = from->job;
	__u8 lane = job->head.lane;

	if (recipe_begin_thread(job->number, capture_ns))
		recipe_finish_from(from, remote, RECIPE_STEPS_AT_THREAD);
	job->head.lane = lane;
}

/* Copies the current task as it is in job->regs, or as it was at `fault`. */
static __always_inline void thread_capture_own(struct job *job, __u64 capture_ns, __u32 lane,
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
		thread_run_recipes(&from, false, capture_ns);
	thread_send(job);
}

/* Copies the thread now: if its handler ends the process, there is no later chance. */
static __always_inline void suspect_send(struct job *job, const struct signal_event *fault)
{
	death_describe(job->number, DEATH_HANDLER_EXIT, job->head.tid);
	job->death.signal = *fault;
	thread_capture_own(job, 0, LANE_SUSPECT, TIER_ROUTINE, NULL);
	mappings_send(job->number);
	job_send(job, &job->death.head, REC_SUSPECT, sizeof(job->death), true);
}

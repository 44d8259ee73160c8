/*
 * Copies one thread: registers, and its stack from the stack pointer to the top. There is no
 * unwinding here. The top needs no knowledge of the runtime: the C library puts the thread pointer
 * just above a thread's stack, and the kernel knows where the first thread's stack starts.
 */
#pragma once

#include "arch.h"
#include "vma.h"

#define STACK_GUARD_MAX (1 << 20) /* how far below its stack an overflowed thread may point */
#define STACK_END_BYTES_PRESSED (16 << 10) /* from each end, when the ring is filling up */
#define STACK_PAGES_MAX (STACK_WHOLE_MAX / PAGE_SIZE + 2)

struct stack_loop {
	struct job *job;
	struct task_struct *task; /* set to read a task other than the current one */
};

static __always_inline long stack_read(struct stack_loop *loop, bool remote, void *to, __u32 size,
				       __u64 address)
{
	if (remote)
		return bpf_copy_from_user_task(to, size, (void *)address, loop->task, 0);
	return bpf_probe_read_user(to, size, (void *)address);
}

/* An unreadable page is skipped: a guard page, or one that is swapped out. */
static __always_inline long stack_copy_page(struct stack_loop *loop, bool remote)
{
	struct job *job = loop->job;
	__u64 address = job->copy_at, end = (address | (PAGE_SIZE - 1)) + 1;
	struct piece_head *piece = job_piece_room(job);

	job->copy_at = end;
	if (!piece || address >= job->copy_end)
		return 1;

	__u64 size = (end < job->copy_end ? end : job->copy_end) - address;
	opaque(size);
	if (size <= PIECE_MAX && !stack_read(loop, remote, piece + 1, size, address))
		job_add_piece(job, piece, address, size);
	return 0;
}

/* Looks down from the top of the alternate stack for the signal frame that names that stack. */
static __always_inline long stack_find_signal_frame(struct stack_loop *loop, bool remote)
{
	struct job *job = loop->job;
	struct task_struct *task = job->task;
	__u64 stack[3] = {}; /* stack_t */

	job->copy_at -= sizeof(__u64);
	if (stack_read(loop, remote, stack, sizeof(stack), job->copy_at))
		return 1;
	if (stack[0] != BPF_CORE_READ(task, sas_ss_sp) ||
	    stack[2] != BPF_CORE_READ(task, sas_ss_size))
		return 0;
	stack_read(loop, remote, &job->copy_end, sizeof(__u64),
		   job->copy_at + SIGNAL_FRAME_SS_TO_SP);
	return 1;
}

/* The verifier needs the sleeping and the atomic read in separate functions. */
#define DEFINE_STACK_CALLBACKS(name)                                                            \
	static long name##_own(__u32 index __attribute__((unused)), struct stack_loop *loop)    \
	{                                                                                       \
		return name(loop, false);                                                       \
	}                                                                                       \
	static long name##_remote(__u32 index __attribute__((unused)), struct stack_loop *loop) \
	{                                                                                       \
		return name(loop, true);                                                        \
	}

DEFINE_STACK_CALLBACKS(stack_copy_page)
DEFINE_STACK_CALLBACKS(stack_find_signal_frame)

static __always_inline void stack_copy(struct stack_loop *loop, bool remote, __u64 start, __u64 end)
{
	loop->job->copy_at = start;
	loop->job->copy_end = end;
	bpf_loop(STACK_PAGES_MAX, remote ? stack_copy_page_remote : stack_copy_page_own, loop, 0);
}

static __always_inline bool task_on_alternate_stack(struct task_struct *task, __u64 sp)
{
	return sp - BPF_CORE_READ(task, sas_ss_sp) < BPF_CORE_READ(task, sas_ss_size);
}

/* Copies the alternate stack. Returns the stack pointer that the signal interrupted, or 0. */
static __always_inline __u64 stack_copy_alternate(struct stack_loop *loop, bool remote, __u64 sp)
{
	struct job *job = loop->job;
	struct task_struct *task = job->task;
	__u64 top = BPF_CORE_READ(task, sas_ss_sp) + BPF_CORE_READ(task, sas_ss_size);

	stack_copy(loop, remote, sp - RED_ZONE,
		   top - sp > STACK_END_BYTES ? sp + STACK_END_BYTES : top);
	job->copy_at = (top - SIGNAL_FRAME_MIN / 2) & ~7ULL;
	job->copy_end = 0;
	bpf_loop(SIGNAL_FRAME_MAX / sizeof(__u64),
		 remote ? stack_find_signal_frame_remote : stack_find_signal_frame_own, loop, 0);
	return job->copy_end;
}

/* Takes `top` as the top of the stack that `sp` is on, if it can be. */
static __always_inline bool stack_try_top(struct job *job, __u64 sp, __u64 top)
{
	struct vm_area_struct *vma = sp <= top ? vma_find(job, top) : NULL;

	if (!vma || sp + STACK_GUARD_MAX < BPF_CORE_READ(vma, vm_start))
		return false;
	job->thread.stack_start = BPF_CORE_READ(vma, vm_start);
	job->thread.stack_end = BPF_CORE_READ(vma, vm_end);
	job->thread.stack_top = top;
	return true;
}

/* Sets the top of the stack in job->thread, and the gap if the stack is too large. */
__noinline int stack_measure(__u32 number, __u64 sp)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct rec_thread *thread = &job->thread;
	struct mm_struct *mm = job->mm;

	if (!stack_try_top(job, sp, thread->thread_pointer) &&
	    !stack_try_top(job, sp, BPF_CORE_READ(mm, start_stack))) {
		/* A coroutine's stack, or a wild stack pointer. */
		struct vm_area_struct *vma = vma_find(job, sp);
		__u64 end = vma ? BPF_CORE_READ(vma, vm_end) : sp;

		thread->stack_top = end - sp > STACK_END_BYTES ? sp + STACK_END_BYTES : end;
	}

	__u64 whole = STACK_WHOLE_MAX, end_bytes = STACK_END_BYTES;
	if (job->tier == TIER_STACKS && ring_fill() > tier_limit[TIER_STACKS] / 4 * 3) {
		end_bytes = STACK_END_BYTES_PRESSED;
		whole = 2 * end_bytes;
	}
	if (thread->stack_top - sp > whole) {
		thread->gap_start = sp + end_bytes;
		thread->gap_end = thread->stack_top - end_bytes;
		if (thread->stack_top - sp <= STACK_WHOLE_MAX)
			thread->flags |= THREAD_RING_FULL;
	}
	return 0;
}

/* Starts job->thread from job->task and its user registers in job->regs. */
__noinline int thread_describe(__u32 number)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	struct rec_thread *thread = &job->thread;
	struct task_struct *task = job->task;

	*thread = (struct rec_thread){};
	regs_convert(&job->regs, thread->regs);
	thread->thread_pointer = task_thread_pointer(task);
	thread->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	thread->ns_tid = task_ns_tid(task);
	thread->kernel_state = BPF_CORE_READ(task, __state);
	thread->syscall = regs_syscall(&job->regs);
	bpf_core_read(thread->comm, sizeof(thread->comm), &task->comm);
	if (!job->regs.ip && !job->regs.sp)
		thread->flags |= THREAD_IN_KERNEL;
	else if ((__u16)job->regs.cs != USER_64_BIT_CS)
		thread->flags |= THREAD_NOT_64_BIT;
	return 0;
}

static __always_inline void thread_describe_fault(struct job *job, struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (!thread)
		return;
	job->thread.fault_ip = thread->trap.regs[DWARF_IP];
	job->thread.fault_sp = thread->trap.regs[DWARF_SP];
}

/* Sends the stack that the registers in job->thread point into. */
static __always_inline void stack_send(struct stack_loop *loop, bool remote)
{
	struct job *job = loop->job;
	struct rec_thread *thread = &job->thread;
	__u64 sp = thread->regs[DWARF_SP];
	__u32 lost_before = job->lost_records;

	if (task_on_alternate_stack(job->task, sp))
		sp = stack_copy_alternate(loop, remote, sp);
	job->stack_sp = sp;
	if (sp >= PAGE_SIZE) {
		stack_measure(job->number, sp);
		stack_copy(loop, remote, sp - RED_ZONE, thread->gap_start ?: thread->stack_top);
		if (thread->gap_end)
			stack_copy(loop, remote, thread->gap_end, thread->stack_top);
	}
	job_flush_memory(job);
	if (job->lost_records != lost_before)
		thread->flags |= THREAD_RING_FULL;
}

__u64 last_thread_wake_ns;

/*
 * To wake the reader takes longer than to copy a stack, and the threads of a process that is ending
 * take turns under one lock. The reader looks again a moment after any thread's record.
 */
static __always_inline void thread_send(struct job *job)
{
	bool is_in_row = job->head.lane == LANE_SELF && task_is_in_group_exit(job->task) &&
			 job->head.time_ns - last_thread_wake_ns < THREAD_WAKE_GAP_NS;

	if (job->tier == TIER_STACKS)
		job->tier = TIER_THREADS;
	job_send(job, &job->thread.head, REC_THREAD, sizeof(job->thread), !is_in_row);
	if (!is_in_row && !job->lost_records)
		last_thread_wake_ns = job->head.time_ns;
}

/* Sends the current task's stack. */
__noinline int stack_send_own(__u32 number)
{
	struct stack_loop loop = { .job = job_at(number) };

	if (loop.job)
		stack_send(&loop, false);
	return 0;
}

static __always_inline void job_read_regs(struct job *job, struct task_struct *task)
{
	bpf_probe_read_kernel(&job->regs, sizeof(job->regs), (void *)bpf_task_pt_regs(task));
}

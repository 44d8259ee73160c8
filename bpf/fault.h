/*
 * Signals as evidence. Runtimes take SIGSEGV as routine, so a fault that has a handler decides
 * nothing: it is kept, until a probe, the exit or a timeout says whether it was fatal.
 */
#pragma once

#include "stack.h"

#define FAULT_SIGNALS                                                                         \
	(SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGSEGV))
#define CORE_SIGNALS                                                                       \
	(FAULT_SIGNALS | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGXCPU) | \
	 SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGSYS))

/* A process may have ten suspects copied a second, and five in a burst. */
#define SUSPECT_COST_NS 100000000ULL
#define SUSPECT_BURST 5
#define OVERFLOW_REACH (64 << 10)

static __always_inline bool signal_is_in(int number, __u64 set)
{
	return number >= 1 && number <= 64 && (set & SIGNAL_BIT(number));
}

/* The kernel passes 0 in place of a siginfo for "from a process", and this for itself. */
#define SIGINFO_OF_KERNEL 1

static __always_inline void siginfo_read(const void *info, struct siginfo_start *ret)
{
	*ret = (struct siginfo_start){ .code = (__u64)info == SIGINFO_OF_KERNEL ? SI_KERNEL : 0 };
	if ((__u64)info > SIGINFO_OF_KERNEL)
		bpf_probe_read_kernel(ret, sizeof(*ret), info);
}

/* Describes the signal being delivered. The registers are those in job->regs. */
static __always_inline void signal_describe(struct job *job, struct process *process, int number,
					    const void *info, struct signal_event *event)
{
	struct siginfo_start start;

	siginfo_read(info, &start);
	*event = (struct signal_event){ .time_ns = job->head.time_ns, .number = number };
	event->code = start.code;
	regs_convert(&job->regs, event->regs);
	if (start.code > 0) {
		event->address = start.address;
		task_read_trap(job->task, event);
	} else if (process->sent_signal == (__u32)number) {
		event->code = process->origin.code;
		event->sender = process->origin.sender;
	} else if (process->flags & PROCESS_FOUND && number != SIGKILL) {
		/* It was a stranger when the signal was sent. */
		struct task_struct *task = job->task, *leader = BPF_CORE_READ(task, group_leader);

		event->sender.is_self = (__u32)start.pid == task_ns_tid(leader);
		event->sender.known = true;
		event->sender.pid = event->sender.is_self ? task_tid(leader) : 0;
		event->sender.uid = start.uid;
		if (event->sender.is_self)
			bpf_core_read(event->sender.comm, COMM_SIZE, &leader->comm);
	}
}

/*
 * Whether a thread at `sp` is still in the handler of `fault`. The kernel blocks a signal while
 * its handler runs, and a handler runs below the signal frame or on the alternate stack.
 */
static __always_inline bool fault_is_being_handled(const struct signal_event *fault,
						   struct task_struct *task, __u64 sp)
{
	bool blocked = signal_is_in((int)fault->number, BPF_CORE_READ(task, blocked.sig[0]));

	if (!fault->time_ns)
		return false;
	if (!fault->number)
		return sp < fault->regs[DWARF_SP];
	if (task_on_alternate_stack(task, sp))
		return blocked || fault->unblocked;
	return blocked && sp + RED_ZONE + SIGNAL_FRAME_MIN < fault->regs[DWARF_SP];
}

static __always_inline bool fault_is_near_sp(const struct signal_event *fault)
{
	return fault->number == SIGSEGV &&
	       fault->address - fault->regs[DWARF_SP] + OVERFLOW_REACH < 2 * OVERFLOW_REACH;
}

static __noinline bool suspect_is_in_handler(struct suspect *suspect)
{
	__u64 sp = 0;

	if (!suspect->task)
		return false;
	bpf_probe_read_kernel(&sp, sizeof(sp), &suspect->regs->sp);
	return fault_is_being_handled(&suspect->fault, suspect->task, sp);
}

static __always_inline bool suspect_called_exit(struct suspect *suspect)
{
	__u64 syscall = 0;

	if (!suspect_is_in_handler(suspect))
		return false;
	bpf_probe_read_kernel(&syscall, sizeof(syscall), &suspect->regs->orig_ax);
	return syscall == SYSCALL_EXIT_GROUP;
}

static __always_inline void suspect_set(struct suspect *suspect, struct task_struct *task,
					__u32 tid)
{
	suspect->task = task;
	suspect->regs = (void *)bpf_task_pt_regs(task);
	suspect->tid = tid;
}

/* Allows an event each `cost_ns`, and `burst` at once. */
static __always_inline bool credit_take(__u64 *credit_ns, __u64 now_ns, __u64 cost_ns, __u64 burst)
{
	__u64 due_ns = *credit_ns > now_ns ? *credit_ns : now_ns;

	if (due_ns - now_ns > (burst - 1) * cost_ns)
		return false;
	*credit_ns = due_ns + cost_ns;
	return true;
}

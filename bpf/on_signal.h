/*
 * The programs on signals. Every thread of a dying process passes signal_deliver with its
 * registers and memory intact: the one that faulted with its signal, the others with SIGKILL.
 * That tracepoint runs with interrupts off.
 */
#pragma once

#include "on_oom.h"
#include "trace_kernel.h"

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

/* enum trace_signal_result */
#define SIGNAL_DELIVERED 0
#define SIGNAL_IGNORED 1
#define SIGNAL_QUEUE_FULL 3

/* The codes below 0 from SI_TIMER to SI_SIGIO are the kernel's doing. */
#define SI_TIMER (-2)
#define SI_SIGIO (-5)

static __always_inline void origin_describe(const __u64 *args, struct signal_origin *ret)
{
	struct task_struct *task = bpf_get_current_task_btf(), *target = (void *)args[2];
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct siginfo_start info;

	siginfo_read((void *)args[1], &info);
	*ret = (struct signal_origin){ .code = info.code };
	/* When the kernel sends a signal, the current task is a bystander. SIGXFSZ hides that. */
	if (info.code > 0 || (info.code <= SI_TIMER && info.code >= SI_SIGIO) ||
	    (int)args[0] == SIGXFSZ)
		return;
	ret->sender.known = true;
	ret->sender.pid = task_tid(leader);
	ret->sender.uid = BPF_CORE_READ(task, real_cred, uid.val);
	ret->sender.is_self = task->tgid == target->tgid;
	bpf_core_read(ret->sender.comm, sizeof(ret->sender.comm), &leader->comm);
}

/* Mono's crash handler signals its own threads with SIGTERM, and a dying process takes nothing. */
static __always_inline bool signal_is_for_snapshot(struct process *process, const __u64 *args,
						   const struct signal_origin *origin)
{
	int result = (int)args[4];

	return signal_is_in((int)args[0], snapshot_signals) && result != SIGNAL_QUEUE_FULL &&
	       !(process->verdict_ns && origin->sender.is_self) &&
	       !(result == SIGNAL_IGNORED && task_is_in_group_exit((void *)args[2]));
}

SEC("tp_btf/signal_generate")
int on_signal_generate(const __u64 *args)
{
	int number = (int)args[0];
	struct task_struct *task = bpf_get_current_task_btf(), *target = (void *)args[2];
	struct process *process = process_of(target);
	bool is_delivered = (int)args[4] == SIGNAL_DELIVERED;
	__u64 index = (number - 1) & 63;

	if (target->tgid == (int)own_tgid && is_delivered)
		origin_describe(args, &own_signals[index]);

	/* It may be the OOM killer, but not in a task that is ending, as a namespace's first is. */
	bool may_be_oom = number == SIGKILL && is_delivered && args[1] == SIGINFO_OF_KERNEL &&
			  !(task->flags & PF_EXITING);
	if (may_be_oom && !process && has_host_scope)
		process = stranger_enrol_dying(target);
	if (!process)
		return 0;
	if (may_be_oom)
		kernel_kill_note(task, target);

	struct signal_origin origin;

	origin_describe(args, &origin);
	if (process->flags & PROCESS_NAMED) {
		sent_signals[index].pid = task_tid(BPF_CORE_READ(task, group_leader));
		sent_signals[index].time_ns = bpf_ktime_get_boot_ns();
	}
	/* jitscope sends a watched process no signal but one that it passes on. */
	if (origin.sender.known && task->tgid == (int)own_tgid)
		origin = own_signals[index];
	if (is_delivered && signal_is_in(number, CORE_SIGNALS | SIGNAL_BIT(SIGKILL)) &&
	    process->sent_signal != SIGKILL) {
		process->origin = origin;
		process->sent_signal = number;
	}
	if (is_delivered || (int)args[4] == SIGNAL_IGNORED)
		trace_signal_sent(process, target, number, &origin);
	if (snapshot_signals && signal_is_for_snapshot(process, args, &origin))
		snapshot_begin(process, target, number, &origin);
	return 0;
}

static __always_inline void fault_keep(struct job *job, struct process *process,
				       struct task_struct *task, const __u64 *args)
{
	struct k_sigaction *action = (void *)args[2];
	struct suspect *suspect = &process->suspect;
	struct thread *thread = thread_of(task);

	/* A handler's own fault is not the cause. */
	if (!thread || fault_is_being_handled(&thread->fault, task, job->regs.sp))
		return;
	signal_describe(job, process, (int)args[0], (void *)args[1], &thread->fault);
	thread->fault.unblocked = !!(action->sa.sa_flags & SA_NODEFER);
	if (thread->fault.code > 0)
		thread->trap = thread->fault;
	if (process->verdict_ns)
		return;

	struct process_control *control = process_control(process);
	if (control) {
		if (control->suspects_overflows && fault_is_near_sp(&thread->fault))
			suspect_send(job, &thread->fault);
		return;
	}
	if (suspect_is_in_handler(suspect))
		return;
	suspect_set(suspect, task, job->head.tid);
	suspect->fault = thread->fault;
	if (credit_take(&process->suspect_credit_ns, job->head.time_ns, SUSPECT_COST_NS,
			SUSPECT_BURST))
		suspect_send(job, &thread->fault);
}

/* SIGKILL is also how the kernel ends the other threads at an exit, an exec or a SIGTERM. */
static __always_inline bool task_is_killed(struct task_struct *task)
{
	return (BPF_CORE_READ(task, signal, group_exit_code) & 0x7f) == SIGKILL;
}

/*
 * Whether the signal only ends what began at the suspect. A thread that raises a signal in its own
 * fault handler is left to user space, which can see that on its stack.
 */
static __always_inline bool signal_ends_suspect(struct process *process, struct task_struct *task,
						int number)
{
	struct suspect *suspect = &process->suspect;

	if (number == SIGKILL && !task_is_killed(task))
		return suspect_called_exit(suspect);
	return suspect_is_in_handler(suspect) && process->sent_signal == (__u32)number &&
	       process->origin.sender.is_self && (number == SIGKILL || task != suspect->task);
}

/* Returns true if this delivery decides the death. */
static __always_inline bool signal_judge(struct job *job, struct process *process,
					 struct task_struct *task, const __u64 *args)
{
	int number = (int)args[0];

	if (signal_ends_suspect(process, task, number))
		return death_claim_for_suspect(job, process, DEATH_HANDLER_EXIT);
	if (number != SIGKILL) {
		struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

		if (!death_claim(job, process, DEATH_SIGNAL, job->head.tid))
			return false;
		if (thread)
			job->death.handled = thread->fault;
	} else if (!task_is_killed(task) || !death_claim(job, process, DEATH_KILLED, 0)) {
		return false;
	}
	signal_describe(job, process, number, (void *)args[1], &job->death.signal);
	return true;
}

/* A stranger is reported for a fault or an abort, and not for what others send it. */
static __always_inline bool signal_is_own_doing(struct task_struct *task, int number,
						const void *info)
{
	struct siginfo_start start;

	siginfo_read(info, &start);
	if (number == SIGABRT || start.code > 0)
		return signal_is_in(number,
				    FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
	return signal_is_in(number, FAULT_SIGNALS) &&
	       (__u32)start.pid == task_ns_tid(BPF_CORE_READ(task, group_leader));
}

SEC("tp_btf/signal_deliver")
int on_signal_deliver(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);

	if (!process && !has_host_scope)
		return 0;

	int number = (int)args[0];
	struct k_sigaction *action = (void *)args[2];
	__u64 handler = (__u64)BPF_CORE_READ(action, sa.sa_handler);
	bool handled = handler > HANDLER_IGNORE && signal_is_in(number, FAULT_SIGNALS);
	/* The first process of a pid namespace ignores what would end any other. */
	bool deadly = number == SIGKILL ||
		      (handler == HANDLER_DEFAULT && signal_is_in(number, CORE_SIGNALS) &&
		       !(BPF_CORE_READ(task, signal, flags) & SIGNAL_UNKILLABLE));

	if (!process && deadly && signal_is_own_doing(task, number, (void *)args[1]))
		process = stranger_enrol_dying(task);
	if (!process)
		return 0;

	/* Another handler may block the same signal, and then pass for the suspect's. */
	if (!process->verdict_ns && process->suspect.task == task &&
	    !suspect_is_in_handler(&process->suspect))
		process->suspect.task = NULL;
	/* SIGKILL is never taken, and is also how the kernel ends a process's other threads. */
	bool is_traced = number != SIGKILL && trace_wants(POINT_SIGNAL_TAKEN);
	if (!handled && !deadly && !is_traced && !process->verdict_ns &&
	    !snapshot_wanting(process, task))
		return 0;

	struct job *job = job_begin(process, task);
	if (!job)
		return 0;
	death_review_own(job, process);
	job_read_regs(job, task);
	if (is_traced)
		trace_signal_taken(job, process, number, (void *)args[1]);
	if (handled)
		fault_keep(job, process, task, args);

	bool decided = deadly && signal_judge(job, process, task, args);
	if (thread_is_wanted(process, task)) {
		thread_capture_own(job, process->verdict_ns, LANE_SELF,
				   decided ? TIER_CRASH : TIER_STACKS, NULL);
		thread_mark_captured(process, task);
	}
	if (decided)
		death_send(job, process);

	struct snapshot *snapshot = snapshot_wanting(process, task);
	if (snapshot)
		snapshot_copy_own(job, process, snapshot, LANE_SELF);
	job_end_timed(job, process);
	return 0;
}

/*
 * The programs on signals. Every thread of a dying process passes signal_deliver with its
 * registers and memory intact: the one that faulted with its signal, the others with SIGKILL.
 * That tracepoint runs with interrupts off.
 */
#pragma once

#include "death.h"

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1
#define SIGNAL_DELIVERED 0 /* enum trace_signal_result */

SEC("tp_btf/signal_generate")
int on_signal_generate(const __u64 *args)
{
	int number = (int)args[0];
	struct task_struct *target = (void *)args[2];
	struct process *process = process_of(target);

	if (!process)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	if (process->flags & PROCESS_NAMED) {
		struct sent_signal *sent = &sent_signals[(number - 1) & 63];

		sent->pid = task_tid(leader);
		sent->time_ns = bpf_ktime_get_boot_ns();
	}
	if (!signal_is_in(number, CORE_SIGNALS | SIGNAL_BIT(SIGKILL)) ||
	    (int)args[4] != SIGNAL_DELIVERED || process->sent_signal == SIGKILL)
		return 0;

	struct signal_sender *sender = &process->sender;
	struct siginfo_start info;

	/* When the kernel sends a signal, the current task is a bystander. SIGXFSZ hides that. */
	siginfo_read((void *)args[1], &info);
	*sender = (struct signal_sender){ .known = info.code <= 0 && number != SIGXFSZ };
	if (sender->known) {
		sender->pid = task_tid(leader);
		sender->uid = BPF_CORE_READ(task, real_cred, uid.val);
		sender->is_self = task->tgid == target->tgid;
		bpf_core_read(sender->comm, sizeof(sender->comm), &leader->comm);
	}
	process->sent_code = info.code;
	process->sent_signal = number;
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
			suspect_send(job, process, &thread->fault);
		return;
	}
	if (suspect_is_in_handler(suspect))
		return;
	suspect_set(suspect, task, job->head.tid);
	suspect->fault = thread->fault;
	if (suspect_take_credit(process, job->head.time_ns))
		suspect_send(job, process, &thread->fault);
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
	       process->sender.is_self && (number == SIGKILL || task != suspect->task);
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

SEC("tp_btf/signal_deliver")
int on_signal_deliver(const __u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);

	if (!process)
		return 0;

	int number = (int)args[0];
	struct k_sigaction *action = (void *)args[2];
	__u64 handler = (__u64)BPF_CORE_READ(action, sa.sa_handler);
	bool handled = handler > HANDLER_IGNORE && signal_is_in(number, FAULT_SIGNALS);
	/* The first process of a pid namespace ignores what would end any other. */
	bool deadly = number == SIGKILL ||
		      (handler == HANDLER_DEFAULT && signal_is_in(number, CORE_SIGNALS) &&
		       !(BPF_CORE_READ(task, signal, flags) & SIGNAL_UNKILLABLE));

	/* Another handler may block the same signal, and then pass for the suspect's. */
	if (!process->verdict_ns && process->suspect.task == task &&
	    !suspect_is_in_handler(&process->suspect))
		process->suspect.task = NULL;
	if (!handled && !deadly && !process->verdict_ns)
		return 0;

	struct job *job = job_begin(process, task);
	if (!job)
		return 0;
	death_review_own(job, process);
	job_read_regs(job, task);
	if (handled)
		fault_keep(job, process, task, args);

	bool decided = deadly && signal_judge(job, process, task, args);
	if (thread_is_wanted(process, task)) {
		thread_capture_own(job, process, LANE_SELF, decided ? TIER_CRASH : TIER_STACKS,
				   NULL);
		thread_mark_captured(process, task);
	}
	if (decided)
		death_send(job, process);
	job_end(job, process);
	return 0;
}

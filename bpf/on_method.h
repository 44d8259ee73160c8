/* The programs for methods: at the hook library's probe point, and at hardware breakpoints. */
#pragma once

#include "actions.h"
#include "hook.h"

struct hook_news hook_news;

DEFINE_HASH(breakpoints, BPF_MAP_TYPE_HASH, struct breakpoint_key, struct breakpoint, 4096,
	    BPF_F_NO_PREALLOC);

/* It takes several reads of the kernel's memory, which a thread's every call cannot afford. */
static __always_inline __u32 own_tid(struct task_struct *task)
{
	struct thread_trace *thread = own_thread_trace();

	if (!thread)
		return task_tid(task);
	if (thread->kernel_tid != task->pid) {
		thread->kernel_tid = task->pid;
		thread->tid = task_tid(task);
	}
	return thread->tid;
}

static __always_inline void hook_tell(const struct hook_call *call)
{
	if (call->kind == HOOK_LOADED)
		__sync_fetch_and_add(&hook_news.loads, 1);
	else if (call->kind == HOOK_MATCHED)
		__sync_fetch_and_or(&hook_news.matched, call->number);
	else if (call->kind == HOOK_UNTRACEABLE)
		__sync_fetch_and_add(&hook_news.untraceable, 1);
}

/* The call is the target's own word, so it gets only the actions that the user gave the hook. */
static __always_inline int hook_hit(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);
	__u64 args[PROBE_ARGS];
	struct hook_call call;

	regs_call_args(regs, args);
	if (!process || bpf_probe_read_user(&call, sizeof(call), (void *)args[0]))
		return 0;
	if (call.kind < POINT_METHOD_ENTRY || call.kind > POINT_METHOD_THROW) {
		hook_tell(&call);
		return 0;
	}

	struct job *job = job_try(process, task, own_tid(task));
	if (!job) {
		trace_miss(process, call.kind);
		return 0;
	}

	struct trace_event *event = event_begin(job, call.kind);
	event_set(event, 0, call.number);
	event_add_bytes(job, call.text, call.text_size);
	event->marks |= call.is_cut ? EVENT_CUT : 0;
	job->trace.is_selected = call.is_selected;
	job->trace.record.actions = call.actions & tracing.hook_actions;
	job->trace.record.ticket = call.ticket;
	trace_fire_own(job, process);
	job_end(job, process);
	return 0;
}

SEC("uprobe")
int on_hook(struct pt_regs *regs)
{
	return hook_hit(regs);
}

SEC("uprobe")
int on_hook_of_set(struct pt_regs *regs)
{
	return hook_hit(regs);
}

SEC("perf_event")
int on_breakpoint(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);
	struct job *job = process ? job_try(process, task, own_tid(task)) : NULL;
	__u64 guard = 0;

	if (process && !job)
		trace_miss(process, POINT_METHOD_ENTRY);
	if (!job)
		return 0;
	job_read_regs(job, task);

	struct breakpoint_key key = { process->key, job->regs.ip };
	const struct breakpoint *breakpoint = bpf_map_lookup_elem(&breakpoints, &key);
	if (breakpoint && breakpoint->guard_address)
		bpf_probe_read_user(&guard, sizeof(guard), (void *)breakpoint->guard_address);
	if (breakpoint && guard == breakpoint->guard) {
		event_begin(job, POINT_METHOD_ENTRY);
		event_add_string(job, breakpoint->name, sizeof(breakpoint->name));
		job->trace.is_selected = breakpoint->is_selected;
		job->trace.method_triggers = breakpoint->triggers;
		trace_fire_own(job, process);
	}
	job_end(job, process);
	return 0;
}

/* A task's ids in pid namespaces. */
#pragma once

#include "compat.h"

static __always_inline struct upid *pid_number(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The id in the task's own pid namespace. */
static __always_inline __u32 task_ns_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = pid_number(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(number, nr);
}

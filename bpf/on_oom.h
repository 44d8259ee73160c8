/*
 * The OOM killer sends SIGKILL and then marks its victim, both under one spinlock. It also marks a
 * process that is ending anyway, so only the pair is a kill.
 */
#pragma once

#include "stranger.h"

#define MARK_DELAY_MAX_NS 1000000000ULL
#define PAGES_UNLIMITED (0x7fffffffffffffffULL / PAGE_SIZE)
#define OWN_FRAMES 2
#define CALLERS 12

struct kernel_kill {
	struct task_struct *sender;
	struct cgroup_subsys_state *memory; /* the target's */
	__u64 time_ns;
	__u32 tgid;
	__u32 unused;
	__u64 callers[CALLERS];
};

DEFINE_HASH(kernel_kills, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct kernel_kill, 1, 0);

/* Since Linux 6.10, the table that says where a cgroup keeps each figure. */
__u64 memory_stat_places;
char memory_stat_places_name[] = "mem_cgroup_stats_index";

SEC("syscall")
int find_symbols(void *context __attribute__((unused)))
{
	bpf_kallsyms_lookup_name(memory_stat_places_name, sizeof(memory_stat_places_name), 0,
				 &memory_stat_places);
	return 0;
}

static __always_inline struct kernel_kill *last_kernel_kill(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&kernel_kills, &only);
}

static __always_inline void kernel_kill_note(struct task_struct *sender, struct task_struct *target)
{
	struct css_set *set = BPF_CORE_READ(target, cgroups);
	struct kernel_kill *kill = last_kernel_kill();

	if (!kill)
		return;
	kill->sender = sender;
	kill->time_ns = bpf_ktime_get_boot_ns();
	kill->tgid = target->tgid;
	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		bpf_probe_read_kernel(
			&kill->memory, sizeof(void *),
			(void *)set + bpf_core_field_offset(struct css_set, subsys) +
				sizeof(void *) *
					bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

static __always_inline struct mem_cgroup *memory_cgroup_of(struct cgroup_subsys_state *state)
{
	return (void *)state - bpf_core_field_offset(struct mem_cgroup, css);
}

/* The root has no figures, and so is never the result. */
__noinline __u64 memory_cgroup_find_tightest(__u64 address)
{
	struct cgroup_subsys_state *state = (void *)address, *tightest = NULL;
	__s64 least = PAGES_UNLIMITED / 2;

	for (int i = 0; i < CGROUP_DEPTH_MAX && BPF_CORE_READ(state, parent); i++) {
		struct mem_cgroup *memory = memory_cgroup_of(state);
		__s64 margin = (__s64)BPF_CORE_READ(memory, memory.max) -
			       BPF_CORE_READ(memory, memory.usage.counter);

		if (!tightest || margin < least)
			tightest = state;
		if (margin < least)
			least = margin;
		state = BPF_CORE_READ(state, parent);
	}
	return (__u64)tightest;
}

static __always_inline bool memory_stats_are_in_order(void)
{
	return bpf_core_field_size(struct memcg_vmstats, state) ==
	       sizeof(long) * bpf_core_enum_value(enum memcg_stat_item, MEMCG_NR_STAT);
}

/* The table's first form counted from 1, and its first item has always come first. */
static __always_inline __s64 memory_cgroup_stat(struct mem_cgroup *memory, __u64 item)
{
	void *stats = BPF_CORE_READ(memory, vmstats);
	__u8 place = item, first = 0;
	__s64 pages = 0;

	if (!memory_stats_are_in_order()) {
		bpf_probe_read_kernel(&place, 1, (void *)memory_stat_places + item);
		bpf_probe_read_kernel(&first, 1, (void *)memory_stat_places);
	}
	bpf_probe_read_kernel(&pages, sizeof(pages),
			      stats + bpf_core_field_offset(struct memcg_vmstats, state) +
				      sizeof(long) * (__u8)(place - first));
	return pages;
}

#define node_item(name) bpf_core_enum_value(enum node_stat_item, name)

static __always_inline void oom_describe_cgroup(struct rec_oom *oom, struct mem_cgroup *memory)
{
	__u64 limit = BPF_CORE_READ(memory, memory.max);

	oom->has_cgroup = true;
	oom->limit_pages = limit < PAGES_UNLIMITED ? limit : 0;
	oom->usage_pages = BPF_CORE_READ(memory, memory.usage.counter);
	if (!bpf_core_field_exists(memory->vmstats) ||
	    (!memory_stats_are_in_order() && !memory_stat_places))
		return;
	oom->has_parts = true;
	oom->anonymous_pages = memory_cgroup_stat(memory, node_item(NR_ANON_MAPPED));
	oom->cache_pages = memory_cgroup_stat(memory, node_item(NR_FILE_PAGES));
	oom->shared_pages = memory_cgroup_stat(memory, node_item(NR_SHMEM));
}

/* The tracepoint does not say which limit was hit, and its arguments differ between kernels. */
SEC("tp_btf/mark_victim")
int on_oom_kill(void *context)
{
	static const char format[] = "%ps %ps %ps %ps %ps %ps %ps %ps %ps %ps %ps %ps";
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_kill *kill = last_kernel_kill();

	if (!kill || kill->sender != task ||
	    bpf_ktime_get_boot_ns() - kill->time_ns > MARK_DELAY_MAX_NS)
		return 0;
	kill->sender = NULL;

	struct process *process = bpf_map_lookup_elem(&processes, &kill->tgid);
	struct job *job = process ? job_begin(process, task) : NULL;
	if (!job)
		return 0;

	struct cgroup_subsys_state *state = NULL;
	job->oom.has_cgroup = job->oom.has_parts = false;
	if (bpf_core_type_exists(struct memcg_vmstats))
		state = (void *)memory_cgroup_find_tightest((__u64)kill->memory);
	if (state)
		oom_describe_cgroup(&job->oom, memory_cgroup_of(state));
	bpf_get_stack(context, kill->callers, sizeof(kill->callers), OWN_FRAMES);
	bpf_snprintf(job->oom.callers, sizeof(job->oom.callers), format, kill->callers,
		     sizeof(kill->callers));
	cgroup_send(job->number, (__u64)BPF_CORE_READ(state, cgroup), REC_OOM, sizeof(job->oom));
	job_end(job, process);
	return 0;
}

/* The uprobe program. The site that its cookie names says what to copy and what it means. */
#pragma once

#include "counting.h"
#include "trace_probe.h"

/* A fatal path is entered within microseconds of its fault; an older one is not its cause. */
#define FAULT_FRESH_NS 5000000000ULL

static __always_inline const struct signal_event *probe_fault(struct job *job,
							      struct thread *thread)
{
	if (!thread || !thread->fault.time_ns ||
	    job->head.time_ns - thread->fault.time_ns > FAULT_FRESH_NS)
		return NULL;
	return &thread->fault;
}

static __always_inline void probe_count(struct job *job, struct probe_site *site)
{
	__u32 flags = 0;

	if (site->uncounted_flags)
		bpf_probe_read_user(&flags, sizeof(flags),
				    (void *)site_argument(job, site) + site->flags_offset);
	if (!(flags & site->uncounted_flags))
		tally_count(job->number, site->role);
}

static __always_inline void probe_send(struct job *job, struct process *process,
				       struct probe_site *site, bool wake)
{
	recipe_run_site(job, site);
	job->probe = (struct rec_probe){ .base = job->recipe.base, .purpose = site->purpose };
	job->probe.lost_records = process->lost_records;
	regs_call_args(&job->regs, job->probe.args);
	job_send(job, &job->probe.head, REC_PROBE, sizeof(job->probe), wake);
}

/* The verdict stands for as long as the thread is in this call. */
static __always_inline void probe_make_suspect(struct job *job, struct process *process,
					       struct task_struct *task)
{
	struct suspect *suspect = &process->suspect;

	suspect->fault = (struct signal_event){ .time_ns = job->head.time_ns };
	regs_convert(&job->regs, suspect->fault.regs);
	bpf_probe_read_user(&suspect->fault.address, sizeof(__u64), (void *)job->regs.sp);
	suspect_set(suspect, task, job->head.tid);
}

static __always_inline void probe_fatal(struct job *job, struct process *process,
					struct task_struct *task, struct probe_site *site)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	const struct signal_event *fault =
		site->verdict == SITE_FATAL_OF_FAULT ? probe_fault(job, thread) : NULL;

	if ((site->verdict == SITE_FATAL || site->verdict == SITE_FATAL_OF_EITHER) &&
	    process->suspect.task == task)
		process->provisional = false;
	death_review_own(job, process);

	bool decided = death_claim(job, process, DEATH_PROBE, job->head.tid);
	if (thread_is_wanted(process, task)) {
		thread_capture_own(job, process->verdict_ns, LANE_SELF,
				   decided ? TIER_CRASH : TIER_STACKS, fault);
		thread_mark_captured(process, task);
	}
	if (!decided)
		return;
	if (fault && thread) {
		job->death.signal = *fault;
		job->death.handled = thread->trap;
	}
	if (site->verdict == SITE_FATAL_OF_EITHER && thread)
		job->death.handled = thread->fault;
	if (site->verdict == SITE_PROVISIONAL)
		probe_make_suspect(job, process, task);
	job->death.is_provisional = site->verdict == SITE_PROVISIONAL;
	job->head.lane = LANE_LIVE;
	probe_send(job, process, site, false);
	death_send(job, process);
	process->provisional = job->death.is_provisional;
}

struct site_key {
	__u64 process_key, cookie;
};

struct site_rate {
	__u64 since_ns, hits;
};

DEFINE_HASH(site_rates, BPF_MAP_TYPE_LRU_HASH, struct site_key, struct site_rate, 4096, 0);

/* Tells user space of a site that is hit too often, once in each window. */
__noinline int probe_check_rate(__u32 number, __u64 cookie, __u64 wanted_by)
{
	struct job *job = job_at(number);

	if (!job || !host.probe_hits_max)
		return 0;

	struct site_key key = { job->head.process_key, cookie };
	struct site_rate *rate = bpf_map_lookup_elem(&site_rates, &key);
	struct site_rate first = { job->head.time_ns, 1 };

	if (!rate) {
		bpf_map_update_elem(&site_rates, &key, &first, BPF_NOEXIST);
	} else if ((__s64)(job->head.time_ns - rate->since_ns) > (__s64)PROBE_WINDOW_NS) {
		*rate = first;
	} else if (__sync_fetch_and_add(&rate->hits, 1) == host.probe_hits_max) {
		job->flood.wanted_by = wanted_by;
		job_send(job, &job->flood.head, REC_FLOOD, sizeof(job->flood), true);
	}
	return 0;
}

#define CODE_PAGES_MAX 1024
#define CODE_TAIL_PAGES 2 /* for what describes the code, and follows it */

static long code_touch_page(__u32 index, const __u64 *first)
{
	__u8 byte;

	return bpf_copy_from_user(&byte, 1, (void *)(*first + (__u64)index * PAGE_SIZE)) ? 1 : 0;
}

/*
 * Code that was written through another mapping has no pages in this one until it runs, and at a
 * death BPF can read only pages that are there.
 */
static __always_inline void code_touch(const struct pt_regs *regs)
{
	__u64 args[PROBE_ARGS];

	regs_call_args(regs, args);

	__u64 first = args[1] - sizeof(__u64);
	__u64 pages = (first % PAGE_SIZE + args[2]) / PAGE_SIZE + CODE_TAIL_PAGES;
	bpf_loop(pages < CODE_PAGES_MAX ? pages : CODE_PAGES_MAX, code_touch_page, &first, 0);
}

static __always_inline int probe_hit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = process_of(task);
	__u64 cookie = bpf_get_attach_cookie(context);
	struct probe_site *site = bpf_map_lookup_elem(&sites, &cookie);

	if (!process || !site)
		return 0;
	if (site->touches_code)
		code_touch(context);

	struct job *job = job_begin(process, task);
	if (!job)
		return 0;
	probe_check_rate(job->number, cookie, site->wanted_by);
	job_read_regs(job, task);
	if (site->role != ROLE_NONE && site->role <= ROLE_COMPILED)
		probe_count(job, site);
	if (site->role != ROLE_NONE && site->role != ROLE_COMPILED)
		probe_trace(job, process, site);
	if (site->verdict == SITE_ROUTINE) {
		job->tier = TIER_ROUTINE;
		probe_send(job, process, site, !process_code_is_known(process));
	} else if (site->verdict != SITE_SILENT) {
		probe_fatal(job, process, task, site);
	}
	job_end(job, process);
	return 0;
}

SEC("uprobe.s")
int on_probe(void *context)
{
	return probe_hit(context);
}

/* The kernel wants another program for a link that holds a whole set of uprobes. */
SEC("uprobe.s")
int on_probe_of_set(void *context)
{
	return probe_hit(context);
}

/* Keeps a process's tally, and samples its key counters at a collection's end: see tally.h. */
#pragma once

#include "recorder.h"

#define NS_PER_S 1000000000ULL

static const struct tally blank_tally;

struct plan_loop {
	struct job *job;
	struct counter_plan *plan;
	__u64 unread; /* a bit for each vital that lacks a term */
	bool has_collected;
};

static __always_inline void tally_count_thread(struct process *process)
{
	struct tally *tally = bpf_map_lookup_elem(&tallies, &process->key);

	if (tally)
		__sync_fetch_and_add(&tally->thread_starts, 1);
}

static __always_inline void tally_clear(struct process *process)
{
	bpf_map_update_elem(&tallies, &process->key, &blank_tally, BPF_EXIST);
	bpf_map_delete_elem(&plans, &process->key);
}

/* A global function, so that the verifier follows its loops once. */
__noinline __u32 histogram_find_bucket(__u64 ns)
{
	return histogram_bucket(ns);
}

/* Only the thread that has stopped the others calls this. */
static __always_inline void histogram_add(struct histogram *histogram, __u64 count, __u64 ns)
{
	__u64 bucket = histogram_find_bucket(ns);

	opaque(bucket);
	if (bucket < HISTOGRAM_BUCKETS)
		histogram->buckets[bucket] += count;
	histogram->sum_ns += ns;
}

static __always_inline bool term_read(const struct term *term, __u64 *ret)
{
	__u64 number = 0;
	long err = term->width == sizeof(__u32)
			   ? bpf_probe_read_user(&number, sizeof(__u32), (void *)term->address)
			   : bpf_probe_read_user(&number, sizeof(__u64), (void *)term->address);

	*ret = number * (__s64)term->factor;
	return !err;
}

/* Files the collections that the runtime has counted since the last look, with their time. */
static long plan_follow_collector(__u32 index, struct plan_loop *loop)
{
	__u64 number = index, count, ns;

	opaque(number);
	if (number >= COLLECTORS_MAX)
		return 1;

	struct collector *collector = &loop->plan->collectors[number];
	if (!collector->count.address || !term_read(&collector->count, &count) ||
	    !term_read(&collector->time, &ns))
		return 0;
	if ((loop->plan->has_run || loop->plan->from_start) && count >= collector->last_count &&
	    ns >= collector->last_ns)
		histogram_add(&collector->durations, count - collector->last_count,
			      ns - collector->last_ns);
	if (count != collector->last_count || ns != collector->last_ns) {
		loop->has_collected = true;
		if (loop->plan->has_run)
			__builtin_memcpy(loop->job->pause.collector, collector->name,
					 COLLECTOR_NAME_SIZE);
	}
	collector->last_count = count;
	collector->last_ns = ns;
	return 0;
}

static long plan_add_term(__u32 index, struct plan_loop *loop)
{
	struct vitals *vitals = &loop->job->sample.vitals;
	__u64 number = index, value;

	opaque(number);
	if (number >= TERMS_MAX)
		return 1;

	const struct term *term = &loop->plan->terms[number];
	__u64 vital = term->vital;
	opaque(vital);
	if (!term->address || vital >= VITAL_COUNT)
		return 1;
	if (!term_read(term, &value))
		loop->unread |= 1ULL << vital;
	vitals->known |= 1ULL << vital;
	vitals->value[vital] += (__s64)value;
	return 0;
}

static __always_inline void plan_send_sample(struct plan_loop *loop)
{
	struct job *job = loop->job;
	struct vitals *vitals = &job->sample.vitals;
	struct task_struct *task = job->task;
	struct mm_struct *mm = job->mm;

	*vitals =
		(struct vitals){ job->head.time_ns, 1 << VITAL_RESIDENT | 1 << VITAL_THREADS, {} };
	vitals->value[VITAL_RESIDENT] =
		(__s64)((mm_pages(mm, 0) + mm_pages(mm, 1) + mm_pages(mm, 3)) * PAGE_SIZE);
	vitals->value[VITAL_THREADS] = BPF_CORE_READ(task, signal, live.counter);
	bpf_loop(TERMS_MAX, plan_add_term, loop, 0);
	vitals->known &= ~loop->unread;
	job->tier = TIER_ROUTINE;
	job_send(job, &job->sample.head, REC_VITALS, sizeof(job->sample), false);
}

static __always_inline struct counter_plan *job_plan(struct job *job)
{
	struct counter_plan *plan = bpf_map_lookup_elem(&plans, &job->head.process_key);

	return plan && plan->exec_count == job->recipe.process.exec_count ? plan : NULL;
}

static __always_inline void plan_run(struct job *job, bool at_end)
{
	struct plan_loop loop = { job, job_plan(job), 0, 0 };

	if (!loop.plan)
		return;
	bpf_loop(COLLECTORS_MAX, plan_follow_collector, &loop, 0);
	loop.plan->has_run = true;
	if (at_end && loop.has_collected)
		plan_send_sample(&loop);
}

static __always_inline void tally_end_pause(struct tally *tally, __u64 now_ns)
{
	__u64 ns = now_ns - tally->pause_start_ns, second = now_ns / NS_PER_S;
	__u64 slot = second % TALLY_SECONDS;

	histogram_add(&tally->pauses, 1, ns);
	if (tally->longest[slot].second != second || tally->longest[slot].ns < ns)
		tally->longest[slot].ns = ns;
	tally->longest[slot].second = second;
}

/* `role` is an enum site_role. */
__noinline int tally_count(__u32 number, __u32 role)
{
	struct job *job = job_at(number);
	struct tally *tally = job ? bpf_map_lookup_elem(&tallies, &job->head.process_key) : NULL;

	if (job) {
		job->pause.ns = 0;
		job->pause.collector[0] = '\0';
	}
	if (!tally)
		return 0;
	if (role == ROLE_COMPILED) {
		__sync_fetch_and_add(&tally->compilations, 1);
		return 0;
	}
	if (role == ROLE_PAUSE_END && tally->pause_start_ns > tracing.pauses_since_ns) {
		job->pause.ns = job->head.time_ns - tally->pause_start_ns;
		tally_end_pause(tally, job->head.time_ns);
	}
	tally->pause_start_ns = role == ROLE_PAUSE_BEGIN ? job->head.time_ns : 0;
	plan_run(job, role == ROLE_PAUSE_END);
	return 0;
}

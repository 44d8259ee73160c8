/*
 * What BPF counts for a process, since polling would miss it: pauses, compilations and thread
 * starts. It also samples the key figures at the end of each collection.
 */
#pragma once

#include "records.h"

/* The key figures, which mean the same for each runtime. docs/api.md describes them. */
enum vital {
	VITAL_NONE,
	VITAL_HEAP_USED,
	VITAL_HEAP_COMMITTED,
	VITAL_HEAP_LIMIT,
	VITAL_GC_COUNT,
	VITAL_GC_TIME,
	VITAL_COMPILATIONS,
	VITAL_COMPILE_TIME,
	VITAL_EXCEPTIONS,
	VITAL_CLASSES,
	VITAL_RESIDENT,
	VITAL_CPU,
	VITAL_THREADS,
	VITAL_PAUSE_COUNT,
	VITAL_PAUSE_TIME,
	VITAL_PAUSE_MAX,
	VITAL_THREAD_STARTS,
	VITAL_COUNT,
};

struct vitals {
	__u64 time_ns;
	__u64 known; /* a bit for each enum vital */
	__s64 value[VITAL_COUNT];
};

struct rec_vitals {
	struct rec_head head;
	struct vitals vitals;
};

#define HISTOGRAM_BUCKETS 17

/* The upper bounds are 0.1 ms times 1, 2.5, 5, 10 and so on, up to 10 s; the last has none. */
struct histogram {
	__u64 sum_ns;
	__u64 buckets[HISTOGRAM_BUCKETS]; /* not cumulative */
};

static inline __u64 histogram_bound_ns(__u32 bucket)
{
	__u64 bound = bucket % 3 == 0 ? 100000 : bucket % 3 == 1 ? 250000 : 500000;

	for (__u32 i = 0; i < bucket / 3 && i < HISTOGRAM_BUCKETS / 3; i++)
		bound *= 10;
	return bound;
}

static inline __u32 histogram_bucket(__u64 ns)
{
	__u32 bucket = 0;

	while (bucket < HISTOGRAM_BUCKETS - 1 && ns > histogram_bound_ns(bucket))
		bucket++;
	return bucket;
}

#define TALLY_SECONDS 4

/* By process key. User space makes it, and an exec clears it. */
struct tally {
	struct histogram pauses;
	__u64 pause_start_ns; /* 0 outside a pause */
	__u64 compilations;
	__u64 thread_starts;
	struct {
		__u64 second; /* of the clock, and modulo TALLY_SECONDS its index */
		__u64 ns;
	} longest[TALLY_SECONDS];
};

/* A number in the process, to be multiplied by `factor`. */
struct term {
	__u64 address;
	__s32 factor;
	__u16 width;
	__u16 vital; /* the enum vital that it adds to */
};

#define COLLECTORS_MAX 4
#define TERMS_MAX 32
#define COLLECTOR_NAME_SIZE 48

struct collector {
	struct term count, time; /* the runtime's own totals; the time comes to ns */
	__u64 last_count, last_ns;
	struct histogram durations;
	char name[COLLECTOR_NAME_SIZE];
};

/* By process key: where the process has its counters. It lapses at an exec. */
struct counter_plan {
	__u32 exec_count;
	__u32 has_run;	  /* a pause has begun or ended since the plan was made */
	__u32 from_start; /* the collections before that count too */
	__u32 unused;
	__u64 cause;	/* the address of the text that says why it collects, or 0 */
	__u64 no_cause; /* the first six bytes of that text while it does not */
	struct collector collectors[COLLECTORS_MAX]; /* the rest of both have no address */
	struct term terms[TERMS_MAX];
};

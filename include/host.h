/* A scope of the whole host or of a cgroup, and the kernel's OOM kills. */
#pragma once

#include "records.h"

/* No runtime's file is smaller, so most programs and libraries cost one comparison. */
#define RUNTIME_BYTES_MIN (1 << 20)

struct file_key {
	struct file_id file;
	__u64 device;
};

/*
 * BPF announces a large file that it has no kind for, each time that it is mapped: as a
 * REC_MAPPING with no process key, whose tid is the process's pid.
 */
enum file_kind {
	FILE_PLAIN,
	FILE_RUNTIME,
};

/* A REC_ROOT or a REC_MOVED, whose tid is the pid of a process with no key. */
struct rec_stranger {
	struct rec_head head;
	__u64 root_key;
};

struct host_config {
	__u64 cgroup_id;      /* 0 for the whole host */
	__u64 epoch;	      /* a change takes back every SWEEP_IGNORE */
	__u64 probe_hits_max; /* of one site in a process, within PROBE_WINDOW_NS; 0 for any */
};

#define PROBE_WINDOW_S 5
#define PROBE_WINDOW_NS (PROBE_WINDOW_S * 1000000000ULL)

struct rec_flood {
	struct rec_head head;
	__u64 wanted_by; /* as the site has it */
};

#define OOM_CALLERS_SIZE 384

/*
 * The figures are those of the victim's cgroup, or of the one above it that is nearest to its
 * limit. The parts of that cgroup's path follow, as in a REC_CGROUP.
 */
struct rec_oom {
	struct rec_head head;
	__u32 has_cgroup, has_parts;
	__u64 limit_pages; /* 0 if it has none */
	__u64 usage_pages;
	__s64 anonymous_pages, cache_pages, shared_pages; /* the cache includes shared memory */
	char callers[OOM_CALLERS_SIZE]; /* the kernel functions that led to the kill */
};

/* What a watcher leaves alone within its scope. */
#pragma once

#include "runtime/runtime.h"

#define PROBE_RATE_DEFAULT 20000

/* A zeroed one leaves nothing alone. */
struct policy {
	VEC(char *) excludes;
	unsigned omitted_runtimes; /* bits from policy_runtime_bit() */
	bool forbids_probes;
	uint32_t probe_rate_max; /* hits a second; 0 for any */
};

void policy_copy(const struct policy *policy, struct policy *ret);
void policy_deinit(struct policy *policy);

/* Takes a runtime's name, or "native". Returns 0 for any other. */
unsigned policy_runtime_bit(const char *name);

/* All that is unknown is NULL, or negative. */
struct applicant {
	const struct runtime_ops *runtime;
	const char *exe, *cgroup;
	int proc_fd; /* for its arguments, whose reading can block */
};

/* NULL if the process is to be watched, and else the malloc'ed option that says otherwise. */
char *policy_find_exclusion(const struct policy *policy, const struct applicant *applicant);

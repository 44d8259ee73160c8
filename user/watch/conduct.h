/* Whether a subject is watched and probed, by a policy that may change while it lives. */
#pragma once

#include <pthread.h>

#include "scope/policy.h"

struct subject;

struct shared_policy {
	pthread_mutex_t lock;
	struct policy policy;
	_Atomic unsigned generation;
};

void shared_policy_set(struct shared_policy *shared, const struct policy *policy);

/* A zeroed one has yet to be judged. */
struct conduct {
	unsigned probes_generation, scope_generation;
	bool is_excluded;
};

/* Tells the attachment whether it may probe. */
void conduct_update_probes(struct conduct *conduct, struct subject *subject);

/* Call it once the runtime is known, or at a death. BPF drops a process that is excluded. */
bool conduct_excludes(struct conduct *conduct, struct subject *subject);

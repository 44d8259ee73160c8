/* The processes that a command is about. */
#pragma once

#include "kernel/proc.h"

struct scope {
	pid_list pids;
	bool children, all;
	const char *cgroup; /* as it was typed; or NULL */

	/* From scope_find_cgroup(). */
	char *cgroup_folder;
	uint64_t cgroup_id;
};

void scope_deinit(struct scope *scope);

/* Whether it is the host or a cgroup, where processes come and go. */
static inline bool scope_is_wide(const struct scope *scope)
{
	return scope->all || scope->cgroup;
}

/* Does nothing unless it has one. Logs its failure. */
int scope_find_cgroup(struct scope *scope);

/* Appends those that are in it now, but never jitscope. */
void scope_list(const struct scope *scope, pid_list *pids);

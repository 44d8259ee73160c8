#include "scope/scope.h"

#include "scope/cgroup.h"

void scope_deinit(struct scope *scope)
{
	vec_deinit(&scope->pids);
	free(scope->cgroup_folder);
}

int scope_find_cgroup(struct scope *scope)
{
	return scope->cgroup ? cgroup_find(scope->cgroup, &scope->cgroup_folder, &scope->cgroup_id)
			     : 0;
}

void scope_list(const struct scope *scope, pid_list *pids)
{
	vec_foreach(pid, &scope->pids)
		vec_push(pids, *pid);
	if (scope->children)
		proc_add_descendants(pids);
	else if (scope->cgroup_folder)
		cgroup_list_pids(scope->cgroup_folder, pids);
	else if (scope->all)
		proc_list_all(pids);
}

#include "cmd/scope_flags.h"

#include "cmd/options.h"

int scope_parse(const char *command, int option, const char *value, struct scope *scope)
{
	if (option == OPTION_PID)
		return parse_pids(command, value, &scope->pids);
	if (option == OPTION_CGROUP && scope->cgroup)
		return usage_error(command, "give one --cgroup; those below it are in scope too");
	if (option == OPTION_CGROUP && !*value)
		return usage_error(command, "--cgroup is empty");
	if (option == OPTION_CGROUP)
		scope->cgroup = value;
	scope->children |= option == OPTION_CHILDREN;
	scope->all |= option == OPTION_ALL;
	return 0;
}

int scope_check(const char *command, const struct scope *scope, const char *operand)
{
	if (operand && !scope->pids.count)
		return usage_stray_pid(command, operand);
	if (operand)
		return usage_error(command, "unexpected argument '%s' (pids are joined by commas)",
				   operand);
	if (scope->all + !!scope->cgroup + !!scope->pids.count > 1)
		return usage_error(command, "give either -p or --all or --cgroup");
	if (scope->children && !scope->pids.count)
		return usage_error(command, "--children needs -p");
	return 0;
}

#include "cmd/perf_scope.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>

#include "base/log.h"
#include "cmd/options.h"

static int status_read(uint32_t id, struct proc_status *ret)
{
	cleanup(closep) int proc_fd = proc_open_any(id);

	return proc_read_status(proc_fd, ret);
}

static int scope_list_ids(const char *list, pid_list *pids)
{
	struct proc_status status;
	int err = parse_pids("perf", list, pids);

	vec_foreach(id, pids) {
		if (err)
			break;
		if (status_read(*id, &status) || !status.pid)
			return log_fail(-ESRCH, "there is no process %u; check the pid with ps",
					*id);
		*id = status.pid;
	}
	return err;
}

static int scope_list_user(const char *user, pid_list *pids)
{
	const struct passwd *account = getpwnam(user);
	uint64_t uid = account ? account->pw_uid : strtoull(user, NULL, 10);
	struct proc_status status;
	size_t kept = 0;

	if (!account && (!*user || user[strspn(user, "0123456789")]))
		return usage_error("perf", "there is no user '%s'", user);
	proc_list_all(pids);
	vec_foreach(pid, pids)
		if (status_read(*pid, &status) == 0 && status.uid == uid)
			pids->items[kept++] = *pid;
	pids->count = kept;
	return 0;
}

/* In the order in which perf lets one override another. With no target at all, it takes the host.
 */
int perf_scope_list(const struct record_arguments *arguments, pid_list *pids)
{
	if (arguments->pids || arguments->tids)
		return scope_list_ids(arguments->pids ?: arguments->tids, pids);
	if (arguments->user)
		return scope_list_user(arguments->user, pids);
	if (arguments->is_system_wide || !arguments->has_command)
		proc_list_all(pids);
	return 0;
}

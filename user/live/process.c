#include "live/process.h"

#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "watch/requirements.h"

#define PF_KTHREAD 0x00200000

static int process_check(uint32_t pid, int proc_fd, uint64_t *ret_start_ticks)
{
	struct proc_status status;
	struct proc_stat stat;

	if (proc_read_stat(proc_fd, ".", &stat) || proc_read_status(proc_fd, &status))
		return log_fail(-ESRCH, "there is no process %u", pid);
	if (status.pid != pid)
		return log_fail(-EINVAL, "%u is a thread; give the pid of its process, %u", pid,
				(uint32_t)status.pid);
	if (stat.flags & PF_KTHREAD)
		return log_fail(-EINVAL, "%u is a kernel thread, which has no user stack", pid);
	if (stat.state == 'Z' && status.thread_count <= 1)
		return log_fail(-ESRCH,
				"process %u has ended, and is a zombie until process %u "
				"waits for it",
				pid, stat.parent);
	if (pid == (uint32_t)getpid())
		return log_fail(-EINVAL, "process %u is jitscope itself", pid);

	*ret_start_ticks = stat.start_ticks;

	const char *lack = requirement_privileges() ?: requirement_btf();
	return lack ? log_fail(-EPERM, "cannot read process %u: %s", pid, lack) : 0;
}

int live_process_init(uint32_t pid, struct live_process *ret)
{
	cleanup(closep) int proc_fd = proc_open_any(pid);
	struct copier *copier = NULL;
	uint64_t start_ticks = 0;
	int err =
		process_check(pid, proc_fd, &start_ticks) ?: copier_open(pid, start_ticks, &copier);

	if (err)
		return err;
	*ret = (struct live_process){ pid, take_fd(proc_fd), copier };
	return 0;
}

void live_process_deinit(struct live_process *process)
{
	copier_free(process->copier);
	closep(&process->proc_fd);
}

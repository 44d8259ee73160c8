#include "live/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "kernel/requirements.h"

#define PF_KTHREAD 0x00200000

int process_open(uint32_t pid, uint64_t *ret_start_ticks)
{
	cleanup(closep) int proc_fd = proc_open_any(pid);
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

	const char *lack = requirement_privileges();
	if (lack)
		return log_fail(-EPERM, "cannot read process %u: %s", pid, lack);
	if (ret_start_ticks)
		*ret_start_ticks = stat.start_ticks;
	return take_fd(proc_fd);
}

static bool process_shares_our_mounts(int proc_fd)
{
	struct stat theirs, ours;

	return fstatat(proc_fd, "ns/mnt", &theirs, 0) == 0 &&
	       stat("/proc/self/ns/mnt", &ours) == 0 && theirs.st_ino == ours.st_ino;
}

int live_process_init(uint32_t pid, struct live_process *ret)
{
	uint64_t start_ticks = 0;
	cleanup(closep) int proc_fd = process_open(pid, &start_ticks);
	const char *lack = requirement_btf();
	struct copier *copier = NULL;

	if (proc_fd < 0)
		return proc_fd;
	if (lack)
		return log_fail(-EPERM, "cannot read process %u: %s", pid, lack);

	cleanup(preload_freep) struct preload *preload = preload_new();
	if (process_shares_our_mounts(proc_fd))
		preload_start(preload);

	int err = copier_open(pid, start_ticks, &copier);
	if (err)
		return err;
	*ret = (struct live_process){ pid, take_fd(proc_fd), copier, take_ptr(preload) };
	return 0;
}

void live_process_deinit(struct live_process *process)
{
	preload_free(process->preload);
	copier_free(process->copier);
	closep(&process->proc_fd);
}

#include "watch/dumps.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/atomic_file.h"
#include "base/child.h"
#include "base/log.h"
#include "base/units.h"
#include "kernel/proc.h"
#include "live/core_writer.h"
#include "memory/live.h"
#include "trace/snap.h"
#include "watch/subject.h"

#define HEAP_DEADLINE_MS (30 * 60 * 1000)

struct heap_job {
	struct runtime *runtime;
	struct live_memory live;
	struct heap_request request;
	struct proc_status status;
	int root_fd;
};

static struct units stamp_now(void)
{
	return units_time(time(NULL), "%Y%m%d.%H%M%S");
}

/* `fill` logs its failure, or else returns why it failed. */
static void dump_store(struct subject *subject, const struct dump_order *order, const char *what,
		       const char *folder, const char *name,
		       int (*fill)(struct subject *subject, const struct dump_order *order, int fd))
{
	cleanup(freep) char *path = xasprintf("%s/%s", subject->context->dir, folder);
	cleanup(closep) int dir_fd = folder_make(path, 0700);
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	int err = dir_fd < 0 ? dir_fd : draft_init(dir_fd, &draft);

	err = err ?: fill(subject, order, draft.fd) ?: draft_publish(&draft, name);
	if (!err)
		log_line("the %s of process %u at %s is %s/%s", what, subject->process.pid,
			 order->place, path, name);
	else if (err != -ECANCELED)
		log_errno(err, "cannot write a %s to %s", what, path);
}

static int fill_snap(struct subject *subject,
		     const struct dump_order *order __attribute__((unused)), int fd)
{
	return snap_write(subject->context->engine, subject->process.head.process_key, fd);
}

void dump_snap(struct subject *subject, const struct dump_order *order)
{
	cleanup(freep) char *name = xasprintf("Snap%04u.%s.%u.trc", order->number, stamp_now().text,
					      subject->process.pid);

	dump_store(subject, order, "snap", "traces", name, fill_snap);
}

static int fill_core(struct subject *subject, const struct dump_order *order, int fd)
{
	return core_write(subject->process.pid, subject->proc_fd, order->tid, fd) ? -ECANCELED : 0;
}

void dump_core(struct subject *subject, const struct dump_order *order)
{
	cleanup(freep) char *name = xasprintf("core.%s.%u.%04u.dmp", stamp_now().text,
					      subject->process.pid, order->number);
	struct hook_folder *hook = subject->context->engine->options.hook;

	if (hook)
		hook->stays_for = "the cores, which cannot be unwound without it";
	dump_store(subject, order, "core", "cores", name, fill_core);
}

/* It follows the process's paths, so it has no right that the process lacks. */
static int heap_job_run(void *context)
{
	struct heap_job *job = context;

	if (fchdir(job->root_fd) || chroot(".") || setgroups(0, NULL) || setgid(job->status.gid) ||
	    setuid(job->status.uid))
		return log_errno(-errno, "cannot act as the user of process %u", job->request.pid);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return job->runtime->ops->dump_heap(job->runtime, &job->live.memory, &job->request);
}

void dump_heap(struct subject *subject, const struct dump_order *order)
{
	const struct rec_process *process = &subject->process;
	cleanup(freep) char *name = xasprintf("heapdump.%s.%u.%04u.hprof", stamp_now().text,
					      process->pid, order->number);
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(closep) int root_fd = openat(thread_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	cleanup(closep) int pid_fd = proc_open_for_signals(subject->proc_fd);
	struct heap_job job = { subject->attachment.runtime, .live.fd = -1, .root_fd = root_fd };
	char folder[PATH_MAX] = "";
	fd_list kept = { 0 };

	if (!job.runtime || !job.runtime->ops->dump_heap)
		return log_line("process %u has no runtime that offers a heap dump", process->pid);
	if (readlinkat(thread_fd, "cwd", folder, sizeof(folder) - 1) < 0 ||
	    proc_read_status(thread_fd, &job.status) || live_memory_init(thread_fd, &job.live))
		return log_line("process %u ended before its heap was dumped", process->pid);
	job.request = (struct heap_request){ process->pid, process->ns_pid, pid_fd,
					     job.status.caught_signals, name };
	vec_push(&kept, root_fd);
	vec_push(&kept, pid_fd);
	vec_push(&kept, job.live.fd);
	if (child_run_job(heap_job_run, &job, &kept, HEAP_DEADLINE_MS))
		log_line("the heap dump of process %u at %s is %s/%s", process->pid, order->place,
			 folder, name);
	vec_deinit(&kept);
	live_memory_deinit(&job.live);
}

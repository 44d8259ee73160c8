#include "watch/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"

#define QUIET_NS (2 * NS_PER_S)
#define POSTPONE_MAX_NS (30 * NS_PER_S)

static _Atomic uint64_t last_attach_ns;

static int probes_keep(struct probes *probes, int link)
{
	if (link >= 0)
		vec_push(&probes->links, link);
	return link < 0 ? link : 0;
}

int probes_attach(struct kernel *kernel, const struct mapped_file *file, uint32_t pid, uint32_t tid,
		  struct probes *probes)
{
	const struct runtime_build *build = file->build;
	size_t count = build->sites.count;
	cleanup(freep) uint64_t *offsets = xzalloc(count * sizeof(*offsets));
	cleanup(freep) uint64_t *cookies = xzalloc(count * sizeof(*cookies));
	int err = -EOPNOTSUPP;

	if (!count)
		return -ENOENT;
	for (size_t i = 0; i < count; i++) {
		offsets[i] = build->sites.items[i].address - build->book.text_shift;
		cookies[i] = file->first_cookie + i;
	}
	/* A set is removed at once, and does not hold up the next attach while that lasts. */
	if (tid == pid)
		err = probes_keep(probes, kernel_attach_uprobe_set(kernel, pid, file->fd, offsets,
								   cookies, count));
	if (err == -EOPNOTSUPP) {
		err = 0;
		for (size_t i = 0; i < count && !err; i++)
			err = probes_keep(probes, kernel_attach_uprobe(kernel, tid, file->fd,
								       offsets[i], cookies[i]));
	}
	if (err) {
		probes_release(probes);
		return err;
	}
	probes->file = file;
	probes->tid = tid;
	probes->attached_ns = clock_now_ns();
	last_attach_ns = probes->attached_ns;
	return 0;
}

uint64_t probes_release_due_ns(const struct probes *probes, uint64_t unused_since_ns)
{
	uint64_t quiet_ns = last_attach_ns + QUIET_NS,
		 latest_ns = unused_since_ns + POSTPONE_MAX_NS;

	if (probes->links.count <= 1)
		return 0;
	return quiet_ns < latest_ns ? quiet_ns : latest_ns;
}

/* Holds the links until the pipe's other end is closed, so that its own close is their last. */
static void __attribute__((noreturn)) reaper_run(fd_list *links, int pipe_fd)
{
	char byte;

	vec_push(links, pipe_fd);
	descriptors_close_others(links);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "jitscope-reaper");
		if (chdir("/") == 0)
			while (read(pipe_fd, &byte, 1) > 0)
				;
	}
	_exit(0);
}

/* The slow close is left to an orphan, since even a thread in it would delay our exit. */
void probes_release(struct probes *probes)
{
	int ends[2] = { -1, -1 };
	pid_t child = probes->links.count && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

	if (child == 0)
		reaper_run(&probes->links, ends[0]);
	if (child > 0)
		waitpid(child, NULL, 0);
	vec_foreach(link, &probes->links)
		close(*link);
	closep(&ends[0]);
	closep(&ends[1]);
	vec_deinit(&probes->links);
	probes->tid = 0;
}

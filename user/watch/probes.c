#include "watch/probes.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

int probes_attach(struct kernel *kernel, const struct mapped_file *file, uint32_t tid,
		  struct probes *probes)
{
	const struct runtime_build *build = file->build;
	uint64_t cookie = file->first_cookie;

	vec_foreach(site, &build->sites) {
		int link = kernel_attach_uprobe(kernel, tid, file->fd,
						site->address - build->book.text_shift, cookie++);

		if (link < 0) {
			probes_release(probes);
			return link;
		}
		vec_push(&probes->links, link);
	}
	probes->file = file->id;
	probes->tid = tid;
	return 0;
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

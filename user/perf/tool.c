#include "perf/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"

char *perf_find(void)
{
	cleanup(freep) char *path = file_find_program("perf");
	cleanup(freep) char *here = path && *path != '/' ? getcwd(NULL, 0) : NULL;

	if (!path)
		log_line("there is no perf on PATH; in Debian it is the package linux-perf");
	return here ? xasprintf("%s/%s", here, path) : take_ptr(path);
}

int perf_run(char *const *arguments, int dir_fd, struct bytes *output)
{
	posix_spawn_file_actions_t actions;
	int ends[2], status = 0;
	char part[4096];
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	signal(SIGCHLD, SIG_DFL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	if (dir_fd >= 0)
		posix_spawn_file_actions_addfchdir_np(&actions, dir_fd);

	int err = -posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], part, sizeof(part)))) > 0;)
		bytes_add(output, part, got);
	close(ends[0]);
	bytes_add_string(output, "");
	if (!err)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return err ?: status;
}

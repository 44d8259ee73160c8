#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define KILL_WAIT_MS 1000

/* A child that sleeps in a dead file system cannot even be killed, and is left behind. */
bool child_succeeded(pid_t child, int timeout_ms)
{
	cleanup(closep) int fd = pidfd_open(child, 0);
	struct pollfd end = { .fd = fd, .events = POLLIN };
	int status = 0, ready = 1;

	if (fd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, timeout_ms)) == 0) {
		kill(child, SIGKILL);
		ready = poll(&end, 1, KILL_WAIT_MS);
	}
	return ready > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool child_run_job(int (*job)(void *context), void *context, fd_list *kept, int timeout_ms)
{
	pid_t parent = getpid(), child = fork();

	if (child)
		return child > 0 && child_succeeded(child, timeout_ms);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	vec_push(kept, STDERR_FILENO);
	descriptors_close_others(kept);
	_exit(getppid() != parent || job(context) != 0);
}

int child_spawn(const char *program, char **arguments, int output_fd, int message_fd, pid_t *ret)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, message_fd, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

	int err = posix_spawnp(ret, program, &files, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

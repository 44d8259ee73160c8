#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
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

#include "base/broker.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/child.h"

#define END_WAIT_MS 1000

static void __attribute__((noreturn))
broker_run(broker_opener *opener, const void *context, fd_list *kept, int socket)
{
	char request[PATH_MAX + 1];
	ssize_t size;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	vec_push(kept, STDERR_FILENO);
	vec_push(kept, socket);
	descriptors_close_others(kept);
	while ((size = recv(socket, request, PATH_MAX, 0)) > 0) {
		request[size] = '\0';

		cleanup(closep) int fd = opener(context, request);
		descriptor_send(socket, &(int){ fd < 0 ? fd : 0 }, sizeof(int), fd);
	}
	_exit(0);
}

int broker_start(broker_opener *opener, const void *context, fd_list *kept, struct broker *ret)
{
	int ends[2];

	*ret = (struct broker){ -1, -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*ret = (struct broker){ fork(), ends[0] };
	if (ret->pid == 0)
		broker_run(opener, context, kept, ends[1]);
	close(ends[1]);
	return ret->pid < 0 ? -EAGAIN : 0;
}

void broker_stop(struct broker *broker)
{
	closep(&broker->socket);
	if (broker->pid > 0 && !kill(broker->pid, SIGKILL))
		child_succeeded(broker->pid, END_WAIT_MS);
}

bool fd_is_broker(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

int broker_open(int socket, const char *request)
{
	int error, fd;

	if (strlen(request) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (send(socket, request, strlen(request) + 1, MSG_NOSIGNAL) < 0 ||
	    !descriptor_receive(socket, &error, sizeof(error), &fd))
		return -EPIPE;
	return error ?: fd < 0 ? -EMFILE : fd;
}

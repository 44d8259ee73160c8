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

/* An error or 0, and with 0 a descriptor. */
struct answer {
	int error;
	struct iovec data;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void answer_init(struct answer *ret)
{
	*ret = (struct answer){ .data = { &ret->error, sizeof(ret->error) },
				.message = { .msg_iov = &ret->data,
					     .msg_iovlen = 1,
					     .msg_control = ret->control,
					     .msg_controllen = sizeof(ret->control) } };
}

static void answer_send(int socket, int fd)
{
	struct answer answer;

	answer_init(&answer);

	struct cmsghdr *head = CMSG_FIRSTHDR(&answer.message);
	*head = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(head), &fd, sizeof(fd));
	if (fd < 0) {
		answer.error = fd;
		answer.message.msg_controllen = 0;
	}
	sendmsg(socket, &answer.message, MSG_NOSIGNAL);
}

static void __attribute__((noreturn))
broker_run(broker_opener *opener, const void *context, int kept_fd, int socket)
{
	char request[PATH_MAX + 1];
	fd_list kept = { 0 };
	ssize_t size;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	vec_push(&kept, STDERR_FILENO);
	vec_push(&kept, kept_fd);
	vec_push(&kept, socket);
	descriptors_close_others(&kept);
	while ((size = recv(socket, request, PATH_MAX, 0)) > 0) {
		request[size] = '\0';

		cleanup(closep) int fd = opener(context, request);
		answer_send(socket, fd);
	}
	_exit(0);
}

int broker_start(broker_opener *opener, const void *context, int kept_fd, struct broker *ret)
{
	int ends[2];

	*ret = (struct broker){ -1, -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*ret = (struct broker){ fork(), ends[0] };
	if (ret->pid == 0)
		broker_run(opener, context, kept_fd, ends[1]);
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
	struct answer answer;
	int fd;

	answer_init(&answer);
	if (strlen(request) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (send(socket, request, strlen(request) + 1, MSG_NOSIGNAL) < 0 ||
	    recvmsg(socket, &answer.message, MSG_CMSG_CLOEXEC) != sizeof(answer.error))
		return -EPIPE;
	if (answer.error || !CMSG_FIRSTHDR(&answer.message))
		return answer.error ?: -EMFILE;
	memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&answer.message)), sizeof(fd));
	return fd;
}

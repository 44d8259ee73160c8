#include "base/sandbox_server.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/child.h"
#include "base/sandbox.h"

#define MESSAGE_BYTES_MAX (256U << 20)
#define DEADLINE_S 10
#define END_WAIT_MS 1000

static bool message_send(int socket, const struct bytes *message, int fd)
{
	uint32_t size = message->size;

	return message->size <= MESSAGE_BYTES_MAX &&
	       descriptor_send(socket, &size, sizeof(size), fd) &&
	       (!size || send(socket, message->data, size, MSG_NOSIGNAL) == size);
}

static bool message_receive(int socket, struct bytes *message, int *ret_fd)
{
	uint32_t size;

	message->size = 0;
	if (!descriptor_receive(socket, &size, sizeof(size), ret_fd) || size > MESSAGE_BYTES_MAX)
		return false;
	bytes_add(message, NULL, size);
	return !size || recvmsg(socket,
				&(struct msghdr){ .msg_iov = &(struct iovec){ message->data, size },
						  .msg_iovlen = 1 },
				MSG_WAITALL) == size;
}

static void __attribute__((noreturn))
server_run(sandbox_handler *handler, void *context, int kept_fd, int socket)
{
	struct bytes request = { 0 }, reply = { 0 };
	fd_list kept = { 0 };

	vec_push(&kept, kept_fd);
	vec_push(&kept, socket);
	sandbox_enter(&kept);
	for (int fd; message_receive(socket, &request, &fd); closep(&fd)) {
		struct cursor cursor = cursor_make(request.data, request.size);

		reply.size = 0;
		if (!handler(context, &cursor, fd, &reply) || !message_send(socket, &reply, -1))
			_exit(1);
	}
	_exit(0);
}

int sandbox_server_start(sandbox_handler *handler, void *context, int kept_fd,
			 struct sandbox_server *ret)
{
	const struct timeval deadline = { .tv_sec = DEADLINE_S };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;

	cleanup(closep) int own = ends[0];
	cleanup(closep) int other = ends[1];
	pid_t child = fork();
	if (child == 0)
		server_run(handler, context, kept_fd, other);
	if (child < 0)
		return -EAGAIN;
	setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof(deadline));
	setsockopt(own, SOL_SOCKET, SO_SNDTIMEO, &deadline, sizeof(deadline));
	*ret = (struct sandbox_server){ child, take_fd(own) };
	return 0;
}

void sandbox_server_stop(struct sandbox_server *server)
{
	if (!server->pid)
		return;
	close(server->socket);
	kill(server->pid, SIGKILL);
	child_succeeded(server->pid, END_WAIT_MS);
	server->pid = 0;
}

bool sandbox_server_ask(const struct sandbox_server *server, const struct bytes *request, int fd,
			struct bytes *reply)
{
	return message_send(server->socket, request, fd) &&
	       message_receive(server->socket, reply, NULL);
}

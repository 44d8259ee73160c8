#include "base/descriptors.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

static int fd_compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

void descriptors_close_others(fd_list *keep)
{
	int first = 0;

	if (keep->count)
		qsort(keep->items, keep->count, sizeof(int), fd_compare);
	vec_foreach(fd, keep) {
		if (*fd > first)
			close_range(first, *fd - 1, 0);
		if (*fd >= first)
			first = *fd + 1;
	}
	close_range(first, UINT_MAX, 0);
}

struct envelope {
	struct iovec data;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void envelope_init(const void *data, size_t size, bool has_fd, struct envelope *ret)
{
	*ret = (struct envelope){ .data = { (void *)data, size },
				  .message = { .msg_iov = &ret->data,
					       .msg_iovlen = 1,
					       .msg_control = has_fd ? ret->control : NULL,
					       .msg_controllen =
						       has_fd ? sizeof(ret->control) : 0 } };
}

bool descriptor_send(int socket, const void *data, size_t size, int fd)
{
	struct envelope envelope;

	envelope_init(data, size, fd >= 0, &envelope);

	struct cmsghdr *head = CMSG_FIRSTHDR(&envelope.message);
	if (head) {
		*head = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(head), &fd, sizeof(fd));
	}
	/* A sandbox has only send(). */
	return (head ? sendmsg(socket, &envelope.message, MSG_NOSIGNAL)
		     : send(socket, data, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool descriptor_receive(int socket, void *data, size_t size, int *ret_fd)
{
	struct envelope envelope;

	envelope_init(data, size, ret_fd, &envelope);
	if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC)) !=
	    (ssize_t)size)
		return false;

	struct cmsghdr *head = CMSG_FIRSTHDR(&envelope.message);
	if (ret_fd)
		*ret_fd = -1;
	if (ret_fd && head)
		memcpy(ret_fd, CMSG_DATA(head), sizeof(*ret_fd));
	return true;
}

void descriptors_raise_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

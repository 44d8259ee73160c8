#include "runtime/hotspot/heap_dump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/bytes.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/hotspot/counters.h"

#define LISTENER_WAIT_MS 5000
#define LOOK_MS 5

/* The first digit of that counter. Without the counters it cannot be known. */
static bool jvm_forbids_attach(const struct jvm *jvm, struct memory *memory)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();
	struct peek peek = { memory, false };

	jvm_list_counters(jvm, memory, set);

	const struct counter *counter = counter_set_find(set, "sun.rt.jvmCapabilities");
	return counter && peek_uint(&peek, counter->address, 1) == '0';
}

static int listener_connect(const struct heap_request *request)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	cleanup(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct ucred peer;

	snprintf(address.sun_path, sizeof(address.sun_path), "/tmp/.java_pid%u", request->ns_pid);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return -errno;
	return peer.pid == (pid_t)request->pid ? take_fd(fd) : -EPERM;
}

/* SIGQUIT starts the listener if that file is there. It would kill a JVM with no handler yet. */
static int listener_start(const struct heap_request *request)
{
	cleanup(freep) char *path = xasprintf("/tmp/.attach_pid%u", request->ns_pid);

	if (!(request->caught_signals >> (SIGQUIT - 1) & 1))
		return -EAGAIN;

	cleanup(closep) int mark = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (mark < 0)
		return -errno;

	int fd = pidfd_send_signal(request->pid_fd, SIGQUIT, NULL, 0) ? -errno : -ENOENT;
	for (int ms = 0; (fd == -ENOENT || fd == -ECONNREFUSED) && ms < LISTENER_WAIT_MS;
	     ms += LOOK_MS) {
		usleep(LOOK_MS * 1000);
		fd = listener_connect(request);
	}
	unlink(path);
	return fd;
}

/* A request is the protocol's version, the command and three arguments. "-all" spares it a GC. */
static int listener_ask(int fd, const struct heap_request *request)
{
	const char *const words[] = { "1", "dumpheap", request->name, "-all", "" };
	cleanup(bytes_deinit) struct bytes bytes = { 0 };
	char answer[1024] = "";

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		bytes_add_string(&bytes, words[i]);
	if (file_write(fd, bytes.data, bytes.size) ||
	    recv(fd, answer, sizeof(answer) - 1, MSG_WAITALL) <= 0)
		return log_fail(-EPIPE, "process %u ended before its heap was dumped",
				request->pid);
	if (strstr(answer, "Heap dump file created"))
		return 0;
	text_trim_end(answer);
	return log_fail(-EIO, "process %u did not dump its heap: %s", request->pid,
			strchrnul(answer, '\n') + !!strchr(answer, '\n'));
}

int jvm_dump_heap(const struct jvm *jvm, struct memory *memory, const struct heap_request *request)
{
	if (jvm_forbids_attach(jvm, memory))
		return log_fail(-EPERM,
				"process %u cannot dump its heap under -XX:+DisableAttachMechanism",
				request->pid);

	cleanup(closep) int fd = listener_connect(request);
	if (fd < 0)
		fd = listener_start(request);
	if (fd < 0)
		return log_errno(fd, "process %u does not take requests for a heap dump",
				 request->pid);
	return listener_ask(fd, request);
}

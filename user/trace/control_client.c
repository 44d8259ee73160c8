#include "trace/control_client.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "trace/control.h"

#define ANSWER_WAIT_S 30

int control_connect(uint32_t pid)
{
	struct sockaddr_un address = control_address(pid);
	cleanup(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const struct timeval wait = { .tv_sec = ANSWER_WAIT_S };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) ? -errno : take_fd(fd);
}

/* Removes the sockets that killed watchers left. */
static int watcher_find(uint32_t *ret_pid)
{
	cleanup(closedirp) DIR *folder = opendir(CONTROL_FOLDER);
	struct strbuf pids = { 0 };
	unsigned count = 0;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		uint32_t pid = text_to_count(
			strchrnul(entry->d_name, '-') + !!strchr(entry->d_name, '-'), INT32_MAX);
		cleanup(closep) int fd = pid ? control_connect(pid) : -ENOENT;

		if (fd == -ECONNREFUSED && kill((pid_t)pid, 0))
			unlink(control_address(pid).sun_path);
		if (fd < 0)
			continue;
		strbuf_add(&pids, "%s%u", count++ ? ", " : "", pid);
		*ret_pid = pid;
	}
	if (count > 1)
		return log_fail(-ENOTUNIQ, "%u watchers are running; choose one with --watcher: %s",
				count, pids.text);
	return count ? 0
		     : log_fail(-ESRCH,
				"no watcher is running; start one with 'jitscope run' or 'watch'");
}

static int answer_receive(int fd, json_t **ret_answer, struct bytes *rest)
{
	cleanup(bytes_deinit) struct bytes all = { 0 };
	char buffer[1 << 16];
	ssize_t size;

	while ((size = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof(buffer)))) > 0)
		bytes_add(&all, buffer, size);
	if (size < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;

	const uint8_t *end = all.size ? memchr(all.data, '\n', all.size) : NULL;
	*ret_answer = end ? json_loadb((const char *)all.data, end - all.data, 0, NULL) : NULL;
	if (!*ret_answer)
		return -ECONNRESET;
	bytes_add(rest, end + 1, all.data + all.size - end - 1);
	return 0;
}

int control_ask(uint32_t pid, const json_t *request, json_t **ret_answer, struct bytes *rest)
{
	if (geteuid() != 0)
		return log_fail(-EPERM, "only root can reach a watcher; use sudo");

	int err = pid ? 0 : watcher_find(&pid);
	if (err)
		return err;

	cleanup(closep) int fd = control_connect(pid);
	if (fd == -ENOENT || fd == -ECONNREFUSED)
		return log_fail(fd, "process %u is no watcher; --watcher takes jitscope's own pid",
				pid);

	cleanup(freep) char *text = must_alloc(json_dumps(request, JSON_COMPACT));
	cleanup(json_decrefp) json_t *answer = NULL;

	err = fd < 0									? fd
	      : send(fd, text, strlen(text), MSG_NOSIGNAL) < 0 || shutdown(fd, SHUT_WR) ? -errno
											: 0;
	err = err ?: answer_receive(fd, &answer, rest);
	if (err)
		return log_errno(err, "the watcher %u does not answer", pid);
	if (json_get_text(answer, "failure"))
		return log_fail(-EIO, "the watcher %u failed: %s", pid,
				json_get_text(answer, "failure"));
	*ret_answer = take_ptr(answer);
	return 0;
}

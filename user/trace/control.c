#include "trace/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/units.h"
#include "trace/control_client.h"
#include "trace/options.h"
#include "trace/snap.h"

#define CLIENT_WAIT_S 5
#define REQUEST_BYTES_MAX (8 * TRACE_TEXT_MAX)
#define WAKE_MS 60000 /* the clock of the changes goes on while the machine sleeps */

struct control {
	struct engine *engine;
	int listen_fd, stop_fd;
	pthread_t thread;
};

static void answer_send(int fd, json_t *answer)
{
	cleanup(freep) char *line = must_alloc(json_dumps(answer, JSON_COMPACT));

	json_decref(answer);
	if (!file_write(fd, line, strlen(line)))
		file_write(fd, "\n", 1);
}

static json_t *control_set(struct control *control, const json_t *request, const struct ucred *peer)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	cleanup(closep) int dir_fd =
		open(json_get_text(request, "folder") ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct parser parser = { .settings = settings, .problem = &problem, .dir_fd = dir_fd };
	const char *options = json_get_text(request, "options") ?: "";
	uint64_t for_ns = json_integer_value(json_object_get(request, "for_ns"));
	json_t *answer = json_object();

	if (!engine_change(control->engine, &parser, options,
			   for_ns ? clock_now_ns() + for_ns : UINT64_MAX)) {
		json_set_text(answer, "refusal", problem.message);
		json_set_text(answer, "place", problem.place);
		return answer;
	}
	if (!settings->asks_what || settings->option_count > 1)
		log_line("trace: process %d has set '%s'%s%s", peer->pid, options,
			 for_ns ? " for " : "",
			 for_ns ? units_duration(for_ns / NS_PER_US).text : "");

	cleanup(freep) char *what =
		settings->asks_what ? engine_describe(control->engine, "\n") : NULL;
	json_set_text(answer, "what", what);
	json_set_text(answer, "hint", trace_settings_hint(settings));
	return answer;
}

static void control_show(struct control *control, int fd)
{
	cleanup(closep) int file = memfd_create("trace", MFD_CLOEXEC);
	cleanup(file_view_deinit) struct file_view view = { 0 };
	int err = file < 0 ? -errno : snap_write(control->engine, 0, file);

	err = err ?: file_view_init(file, &view);
	answer_send(fd, err ? json_pack("{ss}", "failure", strerror(-err)) : json_object());
	file_write(fd, view.data, view.size);
}

static void control_serve(struct control *control)
{
	cleanup(closep) int fd = accept4(control->listen_fd, NULL, NULL, SOCK_CLOEXEC);
	const struct timeval wait = { .tv_sec = CLIENT_WAIT_S };
	struct ucred peer;

	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    peer.uid != 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));

	cleanup(freep) char *text = xzalloc(REQUEST_BYTES_MAX);
	ssize_t size = recv(fd, text, REQUEST_BYTES_MAX, MSG_WAITALL);
	cleanup(json_decrefp) json_t *request = size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
	const char *command = json_get_text(request, "command") ?: "";

	if (!strcmp(command, "set"))
		answer_send(fd, control_set(control, request, &peer));
	else if (!strcmp(command, "show"))
		control_show(control, fd);
	else if (size > 0)
		answer_send(fd, json_pack("{ss}", "failure", "it does not know this request"));
}

static void *control_run(void *context)
{
	struct control *control = context;
	struct pollfd fds[] = { { .fd = control->listen_fd, .events = POLLIN },
				{ .fd = control->stop_fd, .events = POLLIN } };

	while (!fds[1].revents) {
		uint64_t end_ns = engine_expire(control->engine), now_ns = clock_now_ns();
		uint64_t wait_ms = (MAX(end_ns, now_ns) - now_ns) / NS_PER_MS + 1;

		if (poll(fds, ARRAY_SIZE(fds),
			 end_ns == UINT64_MAX ? -1 : (int)MIN(wait_ms, WAKE_MS)) > 0 &&
		    fds[0].revents)
			control_serve(control);
	}
	return NULL;
}

/* A socket of our pid is one that a killed watcher left, or that of another pid namespace's. */
static int control_listen(void)
{
	struct sockaddr_un address = control_address(getpid());
	cleanup(closep) int dir_fd = folder_make(CONTROL_FOLDER, 0700);

	if (dir_fd < 0)
		return dir_fd;

	cleanup(closep) int other = control_connect(getpid());
	cleanup(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (other >= 0)
		return -EADDRINUSE;
	unlink(address.sun_path);
	if (fd < 0 || fchmod(fd, 0600) || bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(fd, SOMAXCONN))
		return -errno;
	return take_fd(fd);
}

struct control *control_new(struct engine *engine)
{
	cleanup(freep) struct control *control = xzalloc(sizeof(*control));
	cleanup(closep) int stop_fd = eventfd(0, EFD_CLOEXEC);
	cleanup(closep) int listen_fd = stop_fd < 0 ? -errno : control_listen();

	signals_block_scope();
	*control = (struct control){ engine, listen_fd, stop_fd, 0 };

	int err = listen_fd < 0 ? listen_fd
				: -pthread_create(&control->thread, NULL, control_run, control);
	if (err) {
		log_errno(err, "'trace set' and 'trace show' cannot reach this watcher in %s",
			  CONTROL_FOLDER);
		return NULL;
	}
	take_fd(stop_fd);
	take_fd(listen_fd);
	return take_ptr(control);
}

void control_free(struct control *control)
{
	if (!control)
		return;
	unlink(control_address(getpid()).sun_path);
	eventfd_write(control->stop_fd, 1);
	pthread_join(control->thread, NULL);
	close(control->listen_fd);
	close(control->stop_fd);
	free(control);
}

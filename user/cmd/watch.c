/* `jitscope watch`: watches processes that are already running, a cgroup, or the host. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <systemd/sd-daemon.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "cmd/options.h"
#include "cmd/ps.h"
#include "cmd/trace_flags.h"
#include "cmd/watch_request.h"
#include "report/view.h"
#include "trace/options.h"

#define DESCENDANT_PASSES 2 /* a process may fork before it is added, but after it was listed */
#define WIDE_READY_WAIT_NS (60 * NS_PER_S)

struct watch {
	struct watch_request request;
	struct watcher *watcher;
	fd_list pid_fds;
	size_t living;
	bool stopped;
	bool lost_a_report;
};

static void watch_deinit(struct watch *watch)
{
	watcher_free(watch->watcher);
	vec_foreach(fd, &watch->pid_fds)
		close(*fd);
	vec_deinit(&watch->pid_fds);
	watch_request_deinit(&watch->request);
}

static int watch_open_pids(struct watch *watch)
{
	vec_foreach(pid, &watch->request.scope.pids) {
		int fd = pidfd_open(*pid, 0);

		if (fd < 0 && errno == ESRCH)
			return log_fail(-ESRCH, "there is no process %u; check the pid with ps",
					*pid);
		if (fd < 0 && (errno == EINVAL || errno == ENOENT))
			return log_fail(-ESRCH, "%u is a thread; give the Tgid in /proc/%u/status",
					*pid, *pid);
		if (fd < 0)
			return log_errno(-errno, "cannot open process %u", *pid);
		vec_push(&watch->pid_fds, fd);
	}
	return 0;
}

/* A daemon's log is most likely on the disk that is full, so it gets only the headline. */
static void watch_on_report(void *context, const struct report_notice *notice)
{
	struct watch *watch = context;

	watch->lost_a_report |= !notice->path;
	if (notice->path || !scope_is_wide(&watch->request.scope))
		return notice_print(notice);
	if (notice->is_in_journal)
		return;

	cleanup(freep) char *headline = report_headline(notice->report);
	fprintf(stderr, "%s\n", headline);
}

static void watch_reload(struct watch *watch)
{
	const struct settings *settings = &watch->request.settings;
	cleanup(watch_request_deinit) struct watch_request wanted;

	if (watch_request_init(settings, NULL, &wanted))
		return log_line("the old settings stay, since %s cannot be used", settings->path);
	watch_request_tell_fixed(&watch->request, &wanted);
	watcher_change(watch->watcher, &wanted.options);
	log_line("reloaded %s", settings->path);
}

static int watch_on_signal(sd_event_source *source, const struct signalfd_siginfo *info,
			   void *context)
{
	struct watch *watch = context;

	(void)source;
	if (info->ssi_signo != SIGHUP)
		watch->stopped = true;
	else if (!watch->stopped)
		watch_reload(watch);
	return 0;
}

static int watch_on_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)fd, (void)events;
	((struct watch *)context)->living--;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/* With no config file to read again, SIGHUP is a terminal's hangup. */
static int watch_listen(struct watch *watch, sd_event *event)
{
	const int signals[] = { SIGINT, SIGTERM, watch->request.settings.path ? SIGHUP : 0 };
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(signals) && signals[i] && err >= 0; i++)
		err = sd_event_add_signal(event, NULL, signals[i] | SD_EVENT_SIGNAL_PROCMASK,
					  watch_on_signal, watch);
	vec_foreach(fd, &watch->pid_fds)
		if (err >= 0)
			err = sd_event_add_io(event, NULL, *fd, EPOLLIN, watch_on_end, watch);
	watch->living = watch->pid_fds.count;
	return err < 0 ? log_errno(err, "cannot start the event loop") : 0;
}

static int watcher_add_named(struct watcher *watcher, const struct scope *scope)
{
	vec_foreach(pid, &scope->pids) {
		int err =
			watcher_add(watcher, *pid,
				    PROCESS_NAMED | (scope->children ? PROCESS_CHILDREN : 0), NULL);

		if (err == -ESRCH)
			return log_fail(err,
					"process %u has ended or is the kernel's; check it with ps",
					*pid);
		if (err)
			return log_errno(err, "cannot watch process %u", *pid);
	}
	for (int pass = 0; scope->children && pass < DESCENDANT_PASSES; pass++) {
		pid_list pids = { 0 };

		scope_list(scope, &pids);
		for (size_t i = scope->pids.count; i < pids.count; i++)
			watcher_add(watcher, pids.items[i], PROCESS_CHILDREN, NULL);
		vec_deinit(&pids);
	}
	return 0;
}

/* Nobody chose the processes of a wide scope, so one that does not answer holds up nothing. */
static void watch_await_ready(struct watch *watch, bool is_wide)
{
	uint64_t deadline_ns = is_wide ? clock_now_ns() + WIDE_READY_WAIT_NS : UINT64_MAX;

	while (!watch->stopped && !watcher_is_ready(watch->watcher)) {
		if (clock_now_ns() >= deadline_ns)
			return log_line("the files or memory of some processes do not answer, so "
					"those may be unwatched");
		watcher_step(watch->watcher);
	}
}

static int watch_run(struct watch *watch)
{
	struct watch_options *options = &watch->request.options;
	const struct scope *scope = &watch->request.scope;
	bool is_wide = scope_is_wide(scope);

	options->kernel.cgroup_id = scope->cgroup_id;

	int err = watch_open_pids(watch)
			  ?: watcher_new(options, watch_on_report, watch, &watch->watcher)
			  ?: watch_listen(watch, watcher_event(watch->watcher))
			  ?: watcher_add_named(watch->watcher, scope);
	if (err)
		return err;
	if (is_wide)
		watcher_add_scope(watch->watcher, scope);
	watch_await_ready(watch, is_wide);
	watcher_check_counters(watch->watcher);
	if (!watch->stopped) {
		log_line("ready; reports go to %s/crashes", options->dir);
		sd_notify(false, "READY=1");
	}
	while (!watch->stopped && (watch->living || is_wide))
		watcher_step(watch->watcher);
	watch->stopped = true;
	sd_notify(false, "STOPPING=1");
	watcher_finish(watch->watcher);
	return watch->lost_a_report || watcher_lost_output(watch->watcher) ? -EIO : 0;
}

int cmd_watch(int argc, char **argv)
{
	cleanup(settings_deinit) struct settings flags = { 0 };
	cleanup(watch_deinit) struct watch watch = { 0 };
	struct watch_request *request = &watch.request;

	if (settings_read_flags(&watch_syntax, argc, argv, &flags))
		return STATUS_USAGE;
	if (settings_have(&flags, 'h'))
		return print_help(watch_help) ? STATUS_FAILED : 0;
	if (watch_request_init(&flags, argv[optind], request))
		return STATUS_USAGE;
	if (trace_flags_ask_help(&request->options))
		return print_help(trace_options_help) ? STATUS_FAILED : 0;
	if (scope_find_cgroup(&request->scope))
		return STATUS_FAILED;
	if (settings_have(&flags, OPTION_CHECK_CONFIG))
		return feature_tell_checked(&flags);
	if (request->is_dry_run)
		return ps_print_plan(&request->scope, &request->options) ? STATUS_FAILED : 0;
	return watch_run(&watch) ? STATUS_FAILED : 0;
}

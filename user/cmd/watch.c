/* `jitscope watch`: watches processes that are already running. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "cmd/features.h"
#include "cmd/options.h"
#include "cmd/trace_flags.h"
#include "trace/options.h"
#include "watch/proc.h"

#define DESCENDANT_PASSES 2 /* a process may fork before it is added, but after it was listed */

enum {
	OPTION_CHILDREN = OPTION_OWN,
};

struct watch {
	struct watch_options options;
	pid_list pids;
	fd_list pid_fds;
	bool children;
	size_t living;
	bool stopped;
	bool lost_a_report;
};

static const char help[] =
	"Usage: jitscope watch -p PID[,PID...] [OPTION...]\n"
	"\n"
	"Reports each crash of processes that are already running. It prints 'ready' once a death\n"
	"would give a whole report, and ends when those processes are gone, or at SIGINT or "
	"SIGTERM.\n"
	"\n"
	"  -p, --pid PID[,PID...] the processes to watch; may be repeated\n"
	"  --children             watch their descendants too, present and future\n" FEATURES_HELP;

static const struct option options[] = {
	FEATURE_OPTIONS,
	{ "pid", required_argument, NULL, 'p' },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ 0 },
};

static void watch_deinit(struct watch *watch)
{
	vec_foreach(fd, &watch->pid_fds)
		close(*fd);
	vec_deinit(&watch->pid_fds);
	vec_deinit(&watch->pids);
	watch_options_deinit(&watch->options);
}

static int watch_open_pids(struct watch *watch)
{
	vec_foreach(pid, &watch->pids) {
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

static void watch_on_report(void *context, const struct report_notice *notice)
{
	struct watch *watch = context;

	watch->lost_a_report |= !notice->path;
	notice_print(notice);
}

static int watch_on_signal(sd_event_source *source, const struct signalfd_siginfo *info,
			   void *context)
{
	(void)source, (void)info;
	((struct watch *)context)->stopped = true;
	return 0;
}

static int watch_on_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)fd, (void)events;
	((struct watch *)context)->living--;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int watch_listen(struct watch *watch, sd_event *event)
{
	static const int signals[] = { SIGINT, SIGTERM };
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(signals) && err >= 0; i++)
		err = sd_event_add_signal(event, NULL, signals[i] | SD_EVENT_SIGNAL_PROCMASK,
					  watch_on_signal, watch);
	vec_foreach(fd, &watch->pid_fds)
		if (err >= 0)
			err = sd_event_add_io(event, NULL, *fd, EPOLLIN, watch_on_end, watch);
	watch->living = watch->pid_fds.count;
	return err < 0 ? log_errno(err, "cannot start the event loop") : 0;
}

static int watch_add_all(struct watch *watch, struct watcher *watcher)
{
	size_t named = watch->pids.count;

	vec_foreach(pid, &watch->pids) {
		int err =
			watcher_add(watcher, *pid,
				    PROCESS_NAMED | (watch->children ? PROCESS_CHILDREN : 0), NULL);

		if (err == -ESRCH)
			return log_fail(err,
					"process %u has ended or is the kernel's; check it with ps",
					*pid);
		if (err)
			return log_errno(err, "cannot watch process %u", *pid);
	}
	for (int pass = 0; watch->children && pass < DESCENDANT_PASSES; pass++) {
		proc_add_descendants(&watch->pids);
		for (size_t i = named; i < watch->pids.count; i++)
			watcher_add(watcher, watch->pids.items[i], PROCESS_CHILDREN, NULL);
		watch->pids.count = named;
	}
	return 0;
}

static int watch_run(struct watch *watch)
{
	cleanup(watcher_freep) struct watcher *watcher = NULL;
	int err = watch_open_pids(watch) ?:
			  watcher_new(&watch->options, watch_on_report, watch, &watcher) ?:
			  watch_listen(watch, watcher_event(watcher)) ?:
			  watch_add_all(watch, watcher);

	if (err)
		return err;
	while (!watch->stopped && !watcher_is_ready(watcher))
		watcher_step(watcher);
	watcher_check_counters(watcher);
	if (!watch->stopped)
		log_line("ready; reports go to %s/crashes", watch->options.dir);
	while (!watch->stopped && watch->living)
		watcher_step(watcher);
	watcher_finish(watcher);
	return watch->lost_a_report || watcher_lost_output(watcher) ? -EIO : 0;
}

static int watch_check_trace(struct watch *watch)
{
	vec_foreach(pid, &watch->pids) {
		cleanup(freep) char *program = xasprintf("/proc/%u/exe", *pid);

		trace_flags_see_program(program, &watch->options);
	}
	return trace_flags_check(&watch->options);
}

int cmd_watch(int argc, char **argv)
{
	cleanup(watch_deinit) struct watch watch = { .options = FEATURE_DEFAULTS };
	int option, err = 0;

	opterr = 0;
	while (!err && (option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(help) ? STATUS_FAILED : 0;
		if (option == 'p')
			err = parse_pids("watch", optarg, &watch.pids);
		else if (option == OPTION_CHILDREN)
			watch.children = true;
		else
			err = feature_parse("watch", option, argv, &watch.options);
	}
	if (!err && trace_flags_ask_help(&watch.options))
		return print_help(trace_options_help) ? STATUS_FAILED : 0;
	if (!err && optind < argc)
		err = usage_error("watch", "unexpected argument '%s' (pids are joined by commas)",
				  argv[optind]);
	if (!err && !watch.pids.count)
		err = usage_error("watch", "name the processes to watch with -p");
	if (err || feature_check("watch", &watch.options) || watch_check_trace(&watch))
		return STATUS_USAGE;
	return watch_run(&watch) ? STATUS_FAILED : 0;
}

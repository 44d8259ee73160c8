/* `jitscope run`: stands in for a command, and watches it and its descendants. */
#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/log.h"
#include "cmd/features.h"
#include "cmd/launch.h"
#include "cmd/options.h"
#include "report/view.h"

enum {
	OPTION_USER = OPTION_OWN,
};

struct run {
	struct watch_options options;
	const char *user;
	struct launch launch;
	bool ended;
	json_t *report; /* the command's own, or else the last of a descendant */
	char *report_path;
	bool report_is_own;
};

static const char help[] =
	"Usage: jitscope run [OPTION...] -- COMMAND [ARGUMENT...]\n"
	"\n"
	"Starts COMMAND and reports each crash of it or of its descendants. Standard input, "
	"output\n"
	"and signals pass through. The exit status is COMMAND's, or 128+N for signal N; it is 125\n"
	"if jitscope fails, 126 if COMMAND cannot be run and 127 if it is not found.\n"
	"\n"
	"  --user USER            run COMMAND as USER (default: whoever called "
	"sudo)\n" FEATURES_HELP;

static const struct option options[] = {
	FEATURE_OPTIONS,
	{ "user", required_argument, NULL, OPTION_USER },
	{ 0 },
};

static const int passed_signals[] = { SIGHUP,  SIGINT,	SIGQUIT, SIGABRT,  SIGUSR1, SIGUSR2,
				      SIGALRM, SIGTERM, SIGPWR,	 SIGWINCH, SIGCONT };

static void run_deinit(struct run *run)
{
	json_decref(run->report);
	free(run->report_path);
}

static void run_on_report(void *context, const struct report_notice *notice)
{
	struct run *run = context;
	bool is_own = notice->process->flags & PROCESS_NAMED;

	if (notice->stage != REPORT_FINAL || !is_own || !notice->path)
		notice_print(notice);
	if (notice->stage != REPORT_FINAL || !notice->path || (run->report_is_own && !is_own))
		return;
	run_deinit(run);
	run->report = json_incref(notice->report);
	run->report_path = xstrdup(notice->path);
	run->report_is_own = is_own;
}

/* A terminal signals the whole process group, the command too; but a hangup only its leader. */
static int run_on_signal(sd_event_source *source, const struct signalfd_siginfo *info,
			 void *context)
{
	const struct run *run = context;

	(void)source;
	if (!run->ended &&
	    (info->ssi_code != SI_KERNEL || (info->ssi_signo == SIGHUP && getsid(0) == getpid())))
		kill(run->launch.pid, info->ssi_signo);
	return 0;
}

static int run_on_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct run *run = context;

	(void)fd, (void)events;
	run->ended = true;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int run_attach(struct run *run, struct watcher *watcher, int pid_fd, const char *program)
{
	sd_event *event = watcher_event(watcher);
	int err = pid_fd < 0 ? -ESRCH
			     : sd_event_add_io(event, NULL, pid_fd, EPOLLIN, run_on_end, run);

	for (size_t i = 0; i < ARRAY_SIZE(passed_signals) && err >= 0; i++)
		err = sd_event_add_signal(event, NULL, passed_signals[i] | SD_EVENT_SIGNAL_PROCMASK,
					  run_on_signal, run);
	if (err >= 0)
		err = watcher_add(watcher, run->launch.pid, PROCESS_NAMED | PROCESS_CHILDREN,
				  program);
	if (err < 0)
		return log_errno(err, "cannot watch %s", program);
	while (!watcher_is_ready(watcher))
		watcher_step(watcher);
	return 0;
}

static void run_print_report(const struct run *run, struct watcher *watcher)
{
	struct text_options text = { .colour = view_wants_colour(stderr) };

	store_history(watcher_store(watcher), run->report, &text.history);
	fputc('\n', stderr);
	report_print_text(stderr, run->report, &text);
	log_line("this report is %s", run->report_path);
}

static int run_command(struct run *run, char **command)
{
	cleanup(watcher_freep) struct watcher *watcher = NULL;

	if (launch_start(command, run->user, &run->launch))
		return STATUS_RUN_FAILED;

	cleanup(closep) int pid_fd = pidfd_open(run->launch.pid, 0);
	int err = watcher_new(&run->options, run_on_report, run, &watcher)
			  ?: run_attach(run, watcher, pid_fd, command[0]);
	launch_release(&run->launch, !err);
	while (!err && !run->ended)
		watcher_step(watcher);

	int status = launch_wait(&run->launch);
	if (err)
		return STATUS_RUN_FAILED;
	watcher_finish(watcher);
	/* A script that fails after its program crashed has most likely failed of that. */
	if (run->report && (run->report_is_own || status))
		run_print_report(run, watcher);
	return status;
}

int cmd_run(int argc, char **argv)
{
	cleanup(run_deinit) struct run run = { .options = FEATURE_DEFAULTS };
	int option;

	opterr = 0;
	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(help) ? STATUS_RUN_FAILED : 0;
		if (option == OPTION_USER)
			run.user = optarg;
		else if (feature_parse("run", option, argv, &run.options))
			return STATUS_RUN_FAILED;
	}
	if (optind == argc) {
		usage_error("run", "there is no command to run");
		return STATUS_RUN_FAILED;
	}
	return run_command(&run, argv + optind);
}

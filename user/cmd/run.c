/* `jitscope run`: stands in for a command, and watches it and its descendants. */
#include <errno.h>
#include <sys/pidfd.h>

#include "base/log.h"
#include "cmd/features.h"
#include "cmd/launch.h"
#include "cmd/options.h"
#include "cmd/relay.h"
#include "report/query.h"
#include "report/view.h"

enum {
	OPTION_USER = OPTION_OWN,
};

enum {
	RANK_ECHO,
	RANK_DESCENDANT,
	RANK_OWN,
};

struct run {
	struct watch_options options;
	const char *user;
	struct launch launch;
	struct relay relay;
	json_t *report; /* the last of the highest rank, to print at the end */
	char *report_path;
	int report_rank;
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

static void run_deinit(struct run *run)
{
	json_decref(run->report);
	free(run->report_path);
}

/* Wrappers such as strace and timeout raise the signal that their child died of. */
static bool notice_is_echo(const struct report_notice *notice)
{
	const json_t *cause = json_object_get(notice->report, "cause");
	uint64_t sender;

	return member_equals(cause, "kind", "killed") &&
	       member_count(json_object_get(cause, "sender"), "pid", &sender) &&
	       sender == notice->process->pid;
}

static void run_on_report(void *context, const struct report_notice *notice)
{
	struct run *run = context;
	bool is_own = notice->process->flags & PROCESS_NAMED;
	bool is_kept = notice->stage == REPORT_FINAL && notice->path;

	if (!is_kept || !is_own)
		notice_print(notice);
	if (!is_kept)
		return;

	int rank = !is_own ? RANK_DESCENDANT : notice_is_echo(notice) ? RANK_ECHO : RANK_OWN;
	if (rank < run->report_rank)
		return;
	run_deinit(run);
	run->report = json_incref(notice->report);
	run->report_path = xstrdup(notice->path);
	run->report_rank = rank;
}

static int run_on_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct run *run = context;

	(void)fd, (void)events;
	run->relay.pid = 0;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int run_attach(struct run *run, struct watcher *watcher, int pid_fd, const char *program)
{
	sd_event *event = watcher_event(watcher);
	int err = pid_fd < 0 ? -ESRCH
			     : sd_event_add_io(event, NULL, pid_fd, EPOLLIN, run_on_end, run);

	run->relay = (struct relay){ .watcher = watcher, .pid = run->launch.pid };
	if (err >= 0)
		err = relay_start(&run->relay);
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
	while (!err && run->relay.pid)
		watcher_step(watcher);

	int status = launch_wait(&run->launch);
	if (err)
		return STATUS_RUN_FAILED;
	watcher_finish(watcher);
	/* A script that fails after its program crashed has most likely failed of that. */
	if (run->report && (run->report_rank == RANK_OWN || status))
		run_print_report(run, watcher);
	relay_mirror_interrupt(&run->relay, status);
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

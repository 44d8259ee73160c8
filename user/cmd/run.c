/* `jitscope run`: stands in for a command, and watches it and its descendants. */
#include <errno.h>

#include "base/file.h"
#include "base/log.h"
#include "cmd/features.h"
#include "cmd/launch.h"
#include "cmd/options.h"
#include "cmd/relay.h"
#include "cmd/trace_flags.h"
#include "report/query.h"
#include "report/view.h"
#include "trace/options.h"

#define AGENT_VARIABLE "MONO_PERF_AGENT"

enum {
	OPTION_USER = OPTION_OWN,
};

enum {
	RANK_ECHO,
	RANK_DESCENDANT,
	RANK_OWN,
};

struct run {
	struct settings settings;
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

static const struct syntax syntax = {
	"run",
	"+:h",
	options,
	OPTION_CONFIG,
	(const int[]){ FLAG_ONLY_FEATURES, 0 },
	(const int[]){ 0 },
};

static void run_forget_report(struct run *run)
{
	json_decref(run->report);
	free(run->report_path);
}

static void run_deinit(struct run *run)
{
	run_forget_report(run);
	watch_options_deinit(&run->options);
	settings_deinit(&run->settings);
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
	run_forget_report(run);
	run->report = json_incref(notice->report);
	run->report_path = xstrdup(notice->path);
	run->report_rank = rank;
}

static void run_print_report(const struct run *run, struct watcher *watcher)
{
	struct text_options text = { .colour = view_wants_colour(stderr) };

	store_history(watcher_store(watcher), run->report, &text.history);
	fputc('\n', stderr);
	report_print_text(stderr, run->report, &text);
	log_line("this report is %s", run->report_path);
}

static int run_launch(struct run *run, char **command)
{
	struct engine_options *trace = &run->options.trace;
	int err = trace->rights.has_hook ? hook_folder_new(trace->settings, &trace->hook) : 0;
	struct launch_options launch = { .user = run->user, .hook = trace->hook };

	if (run->options.log_format == LOG_JSON)
		vec_push(&launch.kept_fds, STDOUT_FILENO);
	if (trace->hook) {
		vec_push(&launch.kept_fds, trace->hook->library_fd);
		vec_push(&launch.kept_fds, trace->hook->plan_fd);
	}
	err = err ?: launch_start(command, &launch, &run->launch);
	vec_deinit(&launch.kept_fds);
	return err;
}

static int run_command(struct run *run, char **command)
{
	cleanup(watcher_freep) struct watcher *watcher = NULL;

	if (run_launch(run, command))
		return STATUS_RUN_FAILED;

	int err = watcher_new(&run->options, run_on_report, run, &watcher)
			  ?: relay_start(watcher, run->launch.pid, command[0], &run->relay);
	int status = relay_run(&run->relay, &run->launch, !err);
	if (err)
		return STATUS_RUN_FAILED;
	watcher_finish(watcher);
	/* A JVM does not start without an agent that it is given. */
	if (run->options.trace.hook && watcher_count_survivors(watcher))
		run->options.trace.hook->stays_for = "the processes that run on";
	/* A script that fails after its program crashed has most likely failed of that. */
	if (run->report && (run->report_rank == RANK_OWN || status))
		run_print_report(run, watcher);
	relay_mirror_interrupt(&run->relay, status);
	return status;
}

static int run_heed_environment(struct run *run)
{
	const char *settings = getenv(AGENT_VARIABLE);

	if (!settings || !*settings || run->options.agent.address.size)
		return 0;
	return parse_agent("run", AGENT_VARIABLE, settings, &run->options);
}

static int run_check_trace(struct run *run, const char *program)
{
	cleanup(freep) char *path = file_find_program(program);

	run->options.trace.rights.may_touch = true;
	run->options.trace.rights.has_hook = trace_flags_name_methods(&run->options);
	trace_flags_see_program(path, &run->options);
	return trace_flags_check(&run->options);
}

static int run_apply(void *context, int option, const char *value)
{
	struct run *run = context;

	if (option != OPTION_USER)
		return feature_parse("run", option, value, &run->options);
	run->user = value;
	return 0;
}

int cmd_run(int argc, char **argv)
{
	cleanup(settings_deinit) struct settings flags = { 0 };
	cleanup(run_deinit) struct run run = { .options = FEATURE_DEFAULTS };

	if (settings_read_flags(&syntax, argc, argv, &flags))
		return STATUS_RUN_FAILED;
	if (settings_have(&flags, 'h'))
		return print_help(help) ? STATUS_RUN_FAILED : 0;
	if (settings_read_file(&syntax, &flags, &run.settings) ||
	    settings_apply(&run.settings, run_apply, &run))
		return STATUS_RUN_FAILED;
	if (trace_flags_ask_help(&run.options))
		return print_help(trace_options_help) ? STATUS_RUN_FAILED : 0;
	if (run_heed_environment(&run) || feature_check("run", &run.options))
		return STATUS_RUN_FAILED;
	if (settings_have(&flags, OPTION_CHECK_CONFIG))
		return run_check_trace(&run, argv[optind] ?: "") ? STATUS_RUN_FAILED
								 : feature_tell_checked(&flags);
	if (optind == argc) {
		usage_error("run", "there is no command to run");
		return STATUS_RUN_FAILED;
	}
	if (run_check_trace(&run, argv[optind]))
		return STATUS_RUN_FAILED;
	return run_command(&run, argv + optind);
}

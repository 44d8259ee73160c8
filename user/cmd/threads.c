/* `jitscope threads`: the stacks of a running process, or of a core file. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/show.h"
#include "core/core.h"
#include "live/motion.h"
#include "top/service.h"

#define COMMAND "threads"
#define COUNT_MAX 100000
#define INTERVAL_MIN_NS NS_PER_MS
#define INTERVAL_MAX_NS (3600 * NS_PER_S)

struct request {
	uint32_t pid;
	uint32_t count;	      /* 0 unless given */
	uint64_t interval_ns; /* likewise */
	const char *service;
	const char *core;
	const char *sysroot;
	bool help;
	struct show show;
};

static const char help[] =
	"Usage: jitscope threads -p PID | --service NAME [--count N [--interval T]] [OPTION...]\n"
	"       jitscope threads --core FILE [--sysroot DIR] [OPTION...]\n"
	"\n"
	"Prints every thread's stack. A running process is not stopped, signalled or traced;\n"
	"reading one needs root.\n"
	"\n"
	"  -p, --pid PID    the running process\n"
	"  --service NAME   or the one runtime of that service, unit, pod or container\n"
	"  --count N        take N samples, and mark the stacks that did not move\n"
	"  --interval T     the time between samples, such as 2, 0.5s or 200ms (default 1s)\n"
	"  --core FILE      a core from the kernel or gcore; it may be compressed with zstd\n"
	"  --sysroot DIR    where the core's programs and libraries are, in place of /\n"
	"  --format FORMAT  text (default), json, mono (as Mono's crash file) or sentry\n" SHOW_HELP
	"  -h, --help       print this help\n";

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "service", required_argument, NULL, 'S' },
	{ "count", required_argument, NULL, 'n' },
	{ "interval", required_argument, NULL, 't' },
	{ "core", required_argument, NULL, 'c' },
	{ "sysroot", required_argument, NULL, 'r' },
	{ "help", no_argument, NULL, 'h' },
	SHOW_OPTIONS,
	{ 0 },
};

static void request_deinit(struct request *request)
{
	show_deinit(&request->show);
}

static int parse_interval(const char *word, uint64_t *ret_ns)
{
	if (!duration_parse(word, NS_PER_S, ret_ns) || *ret_ns < INTERVAL_MIN_NS ||
	    *ret_ns > INTERVAL_MAX_NS)
		return usage_error(COMMAND,
				   "--interval takes a time from 1ms to 3600s, such as 2, 0.5s or "
				   "200ms, not '%s'",
				   word);
	return 0;
}

static int parse_option(int option, char **argv, struct request *request)
{
	const char *word = optarg ?: "";

	switch (option) {
	case 'p':
		if (request->pid)
			return usage_error(COMMAND, "-p takes one process");
		request->pid = text_to_count(word, INT32_MAX);
		return request->pid ? 0 : usage_error(COMMAND, "'%s' is not a process id", word);
	case 'S':
		return parse_service(COMMAND, word, &request->service);
	case 'n':
		request->count = text_to_count(word, COUNT_MAX);
		if (request->count)
			return 0;
		return usage_error(COMMAND, "--count takes a number from 1 to %d, not '%s'",
				   COUNT_MAX, word);
	case 't':
		return parse_interval(word, &request->interval_ns);
	case 'c':
		request->core = word;
		return 0;
	case 'r':
		request->sysroot = word;
		return 0;
	case 'h':
		request->help = true;
		return 0;
	default:
		return show_parse_option(&request->show, COMMAND, option, argv);
	}
}

static int request_check(const struct request *request)
{
	if (!!request->pid + !!request->service + !!request->core != 1)
		return usage_error(COMMAND, "give either -p PID or --core FILE or --service NAME");
	if (!request->core && request->sysroot)
		return usage_error(COMMAND, "--sysroot goes with --core");
	if (request->core && (request->count || request->interval_ns))
		return usage_error(COMMAND, "--count and --interval go with -p");
	if (request->interval_ns && request->count < 2)
		return usage_error(COMMAND, "--interval needs a --count of 2 or more");
	return 0;
}

static int parse_request(int argc, char **argv, struct request *request)
{
	int option;

	opterr = 0;
	while ((option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1) {
		int err = parse_option(option, argv, request);

		if (err)
			return err;
	}
	if (optind < argc)
		return usage_stray_pid(COMMAND, argv[optind]);
	return request->help ? 0 : request_check(request);
}

static int print_written(const struct summary_source *source, summary_writer *write,
			 const void *context)
{
	cleanup(file_view_deinit) struct file_view text = { 0 };
	int err = summary_make(source, write, context, &text);

	if (err)
		return err;
	fwrite(text.data, 1, text.size, stdout);
	return flush_output();
}

static void write_shown(const void *show, json_t *report, FILE *out)
{
	show_print(show, report, out);
}

static int print_summary(const struct summary_source *source, const struct show *show)
{
	return print_written(source, write_shown, show);
}

static int run_core(const struct request *request, const struct debug_search *search)
{
	cleanup(core_freep) struct core *core = NULL;
	int err = core_open(request->core, request->sysroot, &core);

	if (err)
		return err;

	const struct summary_source source = core_source(core, search);
	return print_summary(&source, &request->show);
}

struct last_sample {
	const struct show *show;
	const struct motion *motion;
	const struct capture *capture;
};

static void write_last_sample(const void *context, json_t *report, FILE *out)
{
	const struct last_sample *last = context;

	motion_describe(last->motion, last->capture, report);
	show_print(last->show, report, out);
}

static int run_live(const struct request *request, const struct debug_search *search)
{
	cleanup(live_process_deinit) struct live_process process = { .proc_fd = -1 };
	cleanup(motion_deinit) struct motion motion = { .interval_ns =
								request->interval_ns ?: NS_PER_S };
	int err = live_process_init(request->pid, &process);

	while (!err) {
		cleanup(sample_freep) struct sample *sample = NULL;

		err = sample_new(&process, &sample);
		if (err)
			break;

		const struct summary_source source = sample_source(sample, search);
		const struct last_sample last = { &request->show, &motion, &sample->capture };
		if (motion.count + 1 >= request->count)
			return print_written(&source, write_last_sample, &last);
		err = motion_add(&motion, &source);
	}
	return err;
}

static int request_find_service(struct request *request)
{
	struct strbuf list = { 0 };
	pid_list pids = { 0 };
	int err = service_select(request->service, &pids);

	vec_foreach(pid, &pids) {
		strbuf_add(&list, "%s%u", list.length ? ", " : "", *pid);
		request->pid = *pid;
	}
	if (pids.count > 1)
		err = log_fail(-EINVAL,
			       "'%s' has the processes %s; choose one with -p, or name its pod",
			       request->service, list.text);
	vec_deinit(&pids);
	return err;
}

int cmd_threads(int argc, char **argv)
{
	cleanup(request_deinit) struct request request = { 0 };

	if (parse_request(argc, argv, &request))
		return STATUS_USAGE;
	if (request.help)
		return print_help(help) ? STATUS_FAILED : 0;
	if (request.service && request_find_service(&request))
		return STATUS_FAILED;

	const struct debug_search search = show_debug_search(&request.show);
	request.show.text.colour = view_wants_colour(stdout);
	if (debug_search_check(&search) || (request.core ? run_core : run_live)(&request, &search))
		return STATUS_FAILED;
	return 0;
}

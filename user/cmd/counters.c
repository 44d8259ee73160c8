/* `jitscope counters`: the counters of running processes, once or as a stream. */
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "counters/sheet.h"
#include "live/meter.h"
#include "live/process.h"
#include "live/watchdog.h"
#include "report/text_page.h"
#include "runtime/runtime.h"
#include "top/service.h"

#define COMMAND "counters"
#define HZ_MIN 0.001
#define HZ_MAX 100
#define STALL_S 10
#define OUTPUT_BYTES (1 << 20)

struct source {
	uint32_t pid;
	struct meter *meter; /* NULL once the process has ended */
	struct reading *reading, *earlier;
	struct sheet *sheet;
};

struct request {
	pid_list pids;
	const char *service;
	pattern_list patterns;
	uint64_t period_ns; /* 0 unless given */
	uint32_t count;	    /* 0 for no end */
	bool is_once, is_json, help;

	VEC(struct source) sources;
	struct watchdog *watchdog;
	char last_words[200];
};

static const char help[] =
	"Usage: jitscope counters -p PID[,PID...] | --service NAME [OPTION...] [PATTERN...]\n"
	"\n"
	"Prints the counters that HotSpot, Mono or .NET keeps, read from its memory: a table\n"
	"of values and rates each second, until the processes end. It needs root.\n"
	"\n"
	"  -p, --pid PID    the running processes; may be repeated\n"
	"  --service NAME   those of that service, unit, pod or container; with no -p, on the "
	"host\n"
	"  --once           print one sample\n"
	"  --hz N           samples a second, from 0.001 to 100 (default 1)\n"
	"  --count N        stop after N samples\n"
	"  --format FORMAT  text (default), or json: one object a line\n"
	"  -h, --help       print this help\n"
	"\n"
	"A PATTERN selects the counters whose name or section holds it, in either letter case.\n"
	"With * or ? it must match a whole name, or Section/Name: 'sun.gc.*.used', 'GC/*time'.\n";

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' },   { "service", required_argument, NULL, 'S' },
	{ "once", no_argument, NULL, 'o' },	   { "hz", required_argument, NULL, 'z' },
	{ "count", required_argument, NULL, 'n' }, { "format", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },	   { 0 },
};

static void request_deinit(struct request *request)
{
	watchdog_free(request->watchdog);
	vec_foreach(source, &request->sources) {
		meter_free(source->meter);
		reading_unref(source->reading);
		reading_unref(source->earlier);
		sheet_free(source->sheet);
	}
	vec_deinit(&request->sources);
	vec_deinit(&request->patterns);
	vec_deinit(&request->pids);
}

static int parse_hz(const char *word, uint64_t *ret_period_ns)
{
	char *end;
	double hz = strtod(word, &end);

	if (*end || word[strspn(word, "0123456789.")] || hz < HZ_MIN || hz > HZ_MAX)
		return usage_error(COMMAND, "--hz takes a number from 0.001 to 100, not '%s'",
				   word);
	*ret_period_ns = (uint64_t)(NS_PER_S / hz);
	return 0;
}

static int parse_option(int option, char **argv, struct request *request)
{
	const char *word = optarg ?: "";

	switch (option) {
	case 'p':
		return parse_pids(COMMAND, word, &request->pids);
	case 'S':
		return parse_service(COMMAND, word, &request->service);
	case 'o':
		request->is_once = true;
		return 0;
	case 'z':
		return parse_hz(word, &request->period_ns);
	case 'n':
		request->count = text_to_count(word, INT32_MAX);
		if (request->count)
			return 0;
		return usage_error(COMMAND, "--count takes a number of 1 or more, not '%s'", word);
	case 'f':
		return parse_text_or_json(COMMAND, word, &request->is_json);
	case 'h':
		request->help = true;
		return 0;
	default:
		return usage_bad_option(COMMAND, option, argv);
	}
}

static int request_parse(struct request *request, int argc, char **argv)
{
	int option, err = 0;

	opterr = 0;
	while (!err && (option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1)
		err = parse_option(option, argv, request);
	if (err || request->help)
		return err;
	while (optind < argc)
		vec_push(&request->patterns, argv[optind++]);
	if (!request->pids.count && !request->service)
		return usage_error(COMMAND, "name the processes with -p or --service");
	if (request->is_once && (request->period_ns || request->count))
		return usage_error(COMMAND, "--once goes with neither --hz nor --count");
	request->count = request->is_once ? 1 : request->count;
	request->period_ns = request->period_ns ?: NS_PER_S;
	return 0;
}

/* Leaves no reading if the process has ended. */
static int source_read(struct source *source, struct request *request)
{
	reading_unref(source->earlier);
	source->earlier = take_ptr(source->reading);
	if (!source->meter)
		return 0;
	snprintf(request->last_words, sizeof(request->last_words), WATCHDOG_WORDS, source->pid,
		 STALL_S, source->pid);
	watchdog_feed(request->watchdog);

	int err = meter_read(source->meter, &source->reading);
	watchdog_rest(request->watchdog);
	if (err == -ESRCH)
		meter_free(take_ptr(source->meter));
	return err && err != -ESRCH ? log_errno(err, "cannot read process %u", source->pid) : 0;
}

static int source_begin(struct source *source, struct request *request)
{
	int err;

	while (!(err = source_read(source, request)) && source->meter &&
	       meter_is_starting(source->meter))
		usleep(METER_RETRY_NS / NS_PER_US);
	reading_unref(take_ptr(source->earlier));
	if (err)
		return err;
	if (!source->reading)
		return log_fail(-ESRCH, "process %u ended before it could be read", source->pid);

	const struct counter_set *set = source->reading->set;
	if (!set->all.count)
		return log_fail(-ENOENT, "process %u has no counters: %s", source->pid,
				set->lack ?: "its runtime has registered none");
	if (set->lack)
		log_line("process %u: %s", source->pid, set->lack);
	return 0;
}

static int request_check_patterns(const struct request *request)
{
	vec_foreach(pattern, &request->patterns) {
		bool is_found = false;

		vec_foreach(source, &request->sources)
			is_found |= pattern_finds(*pattern, source->reading->set);
		if (!is_found)
			return log_fail(
				-ENOENT,
				"no counter matches '%s'; without a pattern, all are listed",
				*pattern);
	}
	return 0;
}

static int request_begin(struct request *request)
{
	int err = request->service ? service_select(request->service, &request->pids) : 0;

	if (err)
		return err;
	descriptors_raise_limit();
	request->watchdog = watchdog_new(STALL_S, request->last_words);
	watchdog_rest(request->watchdog);
	vec_foreach(pid, &request->pids) {
		cleanup(closep) int proc_fd = process_open(*pid, NULL);

		if (proc_fd < 0)
			return proc_fd;
		vec_push(&request->sources,
			 (struct source){ .pid = *pid, .meter = meter_new(*pid, proc_fd) });
	}
	vec_foreach(source, &request->sources)
		err = err ?: source_begin(source, request);
	return err ?: request_check_patterns(request);
}

static void source_print(struct source *source, const struct request *request, bool is_first)
{
	struct reading *reading = source->reading;
	const struct counter_set *set = reading->set;
	struct page page = { .out = stdout, .all = true };

	if (!sheet_fits(source->sheet, reading)) {
		sheet_free(source->sheet);
		source->sheet = sheet_new(reading->set, &request->patterns, false);
	}
	if (request->is_json) {
		sheet_print_json(source->sheet, reading, stdout);
		putchar('\n');
		return;
	}
	if (!is_first)
		page_end_line(&page);
	page_add(&page, STYLE_TITLE, "%s, pid %u, %s %s, at %s", set->service, reading->pid,
		 counter_set_runtime_name(set), set->version,
		 boot_time_text(reading->vitals.time_ns).text);
	page_end_line(&page);
	sheet_print_table(source->sheet, reading, source->earlier, &page);
}

/* A tick that is missed is left out, and not made up for. */
static void sleep_to_next_tick(uint64_t *tick_ns, uint64_t period_ns)
{
	uint64_t now_ns = clock_now_ns();

	*tick_ns += ((now_ns - MIN(*tick_ns, now_ns)) / period_ns + 1) * period_ns;

	struct timespec until = clock_monotonic_at(*tick_ns);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static int request_run(struct request *request)
{
	static char buffer[OUTPUT_BYTES];
	uint64_t tick_ns = clock_now_ns();
	bool is_first = true;

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	for (uint64_t done = 1;; done++) {
		size_t living = 0;

		vec_foreach(source, &request->sources) {
			if (source->reading) {
				source_print(source, request, is_first);
				is_first = false;
				living++;
			} else if (source->earlier) {
				log_line("process %u has ended", source->pid);
			}
		}

		int err = flush_output();
		if (err || !living || done == request->count)
			return err;
		sleep_to_next_tick(&tick_ns, request->period_ns);
		vec_foreach(source, &request->sources)
			err = err ?: source_read(source, request);
		if (err)
			return err;
	}
}

int cmd_counters(int argc, char **argv)
{
	cleanup(request_deinit) struct request request = { 0 };

	if (request_parse(&request, argc, argv))
		return STATUS_USAGE;
	if (request.help)
		return print_help(help) ? STATUS_FAILED : 0;
	return request_begin(&request) || request_run(&request) ? STATUS_FAILED : 0;
}

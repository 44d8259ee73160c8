/* `jitscope top`: the runtimes in a scope at a glance. It loads no BPF and places no probe. */
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "live/process.h"
#include "report/view.h"
#include "serve/processes.h"
#include "top/desk.h"
#include "watch/requirements.h"

#define COMMAND "top"
#define POLL_US 10000
#define READY_WAIT_NS (10 * NS_PER_S)

struct request {
	pid_list pids;
	bool children, all, is_once, is_json, help;
	struct desk desk;
};

static const char help[] =
	"Usage: jitscope top [-p PID[,PID...] [--children] | --all] [OPTION...]\n"
	"\n"
	"Shows the CPU, memory, collections, compilations, exceptions and threads of Mono and\n"
	"HotSpot processes, each second. The last line names the keys. It needs root.\n"
	"\n"
	"  -p, --pid PID    these processes, native ones too; may be repeated\n"
	"  --children       and the runtimes among their descendants\n"
	"  --all            every runtime on the host (the default)\n"
	"  --sort COLUMN    pid, service, runtime, cpu (default), rss, heap, committed, gc,\n"
	"                   gc-time, jit, exceptions, threads or uptime\n"
	"  --once           print the table once; it does so too if there is no terminal\n"
	"  --format FORMAT  text (default), or json: the totals, once\n"
	"  --dir DIR        where a watcher puts its reports (default " DEFAULT_DIR ")\n"
	"  -h, --help       print this help\n";

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "children", no_argument, NULL, 'c' },
	{ "all", no_argument, NULL, 'a' },
	{ "sort", required_argument, NULL, 's' },
	{ "once", no_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "dir", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void request_deinit(struct request *request)
{
	census_free(request->desk.census);
	board_free(request->desk.board);
	vec_deinit(&request->pids);
}

static int parse_option(int option, char **argv, struct request *request)
{
	const char *word = optarg ?: "";

	switch (option) {
	case 'p':
		return parse_pids(COMMAND, word, &request->pids);
	case 'c':
		request->children = true;
		return 0;
	case 'a':
		request->all = true;
		return 0;
	case 's':
		if (column_parse(word, &request->desk.order.column))
			return 0;
		return usage_error(COMMAND, "there is no column '%s' to sort by", word);
	case 'o':
		request->is_once = true;
		return 0;
	case 'f':
		return parse_text_or_json(COMMAND, word, &request->is_json);
	case 'd':
		request->desk.dir = word;
		return 0;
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
	if (optind < argc)
		return usage_error(COMMAND, "unexpected argument '%s' (pids are joined by commas)",
				   argv[optind]);
	if (request->all && request->pids.count)
		return usage_error(COMMAND, "give either -p or --all");
	if (request->children && !request->pids.count)
		return usage_error(COMMAND, "--children needs -p");
	if (request->pids.count > BOARD_PROCESSES_MAX)
		return usage_error(COMMAND, "it shows at most %d processes", BOARD_PROCESSES_MAX);
	return 0;
}

static int request_add_named(struct request *request, census_roots *roots)
{
	vec_foreach(pid, &request->pids) {
		uint64_t start_ticks = 0;
		cleanup(closep) int proc_fd = process_open(*pid, &start_ticks);
		struct census_root root = { *pid, census_key(*pid, start_ticks) };

		if (proc_fd < 0)
			return proc_fd;
		board_add(request->desk.board, root.key, *pid, proc_ticks_ns(start_ticks), proc_fd,
			  0);
		vec_push(roots, root);
	}
	return 0;
}

static int request_begin(struct request *request)
{
	const char *lack = request->pids.count ? NULL : requirement_privileges();
	census_roots roots = { 0 };

	if (lack)
		return log_fail(-EPERM, "cannot read the host's processes: %s", lack);
	descriptors_raise_limit();
	request->desk.board = board_new(&(struct board_options){ .samples = true, .ready_fd = -1 });

	int err = request_add_named(request, &roots);
	if (!err && (request->children || !request->pids.count))
		request->desk.census = census_new(request->desk.board, &roots);
	vec_deinit(&roots);
	return err;
}

static void desk_await_ready(struct desk *desk)
{
	uint64_t deadline_ns = clock_now_ns() + READY_WAIT_NS;

	while (desk->census && !census_is_ready(desk->census) && clock_now_ns() < deadline_ns) {
		census_step(desk->census);
		usleep(POLL_US);
	}
	while (!board_is_listed(desk->board) && clock_now_ns() < deadline_ns)
		usleep(POLL_US);

	uint32_t silent = desk->census ? census_find_silent(desk->census) : 0;
	if (silent)
		log_line("process %u does not answer, so it may be an unlisted runtime", silent);
	else if (desk->census && !census_is_ready(desk->census))
		log_line("not all processes were examined in time, so some may be unlisted");
}

static int request_print(struct request *request)
{
	cleanup(table_deinit) struct table table = { 0 };
	struct page page = { .out = stdout, .colour = view_wants_colour(stdout), .all = true };
	struct desk *desk = &request->desk;

	desk_await_ready(desk);
	if (!request->is_json)
		sleep(1); /* for the rates */
	board_refresh(desk->board);
	table_init(desk->board, desk->order, &table);
	if (request->is_json) {
		cleanup(json_decrefp) json_t *json = json_pack("{si}", "format", 1);

		json_object_update_new(json, processes_describe(&table.entries));
		report_print_json(stdout, json);
	} else if (table.rows.count) {
		table_print_head(&table, 0, &page);
		vec_foreach(row, &table.rows)
			table_print_row(&table, row, 0, &page);
	} else {
		log_line("no Mono or HotSpot process is running");
	}
	return flush_output();
}

int cmd_top(int argc, char **argv)
{
	cleanup(request_deinit) struct request request = {
		.desk = { .dir = DEFAULT_DIR, .order.column = COLUMN_CPU },
	};

	if (request_parse(&request, argc, argv))
		return STATUS_USAGE;
	if (request.help)
		return print_help(help) ? STATUS_FAILED : 0;
	if (request_begin(&request))
		return STATUS_FAILED;
	if (request.is_once || request.is_json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return request_print(&request) ? STATUS_FAILED : 0;
	return desk_run(&request.desk) ? STATUS_FAILED : 0;
}

/* `jitscope top`: the runtimes in a scope at a glance. It loads no BPF and places no probe. */
#include <getopt.h>
#include <string.h>

#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/scope_flags.h"
#include "report/view.h"
#include "serve/processes.h"
#include "top/desk.h"
#include "top/survey.h"

#define COMMAND "top"

struct request {
	struct scope scope;
	struct survey survey;
	bool is_once, is_json, help;
	struct desk desk;
};

static const char help[] =
	"Usage: jitscope top [-p PID[,PID...] [--children] | --cgroup PATH | --all] [OPTION...]\n"
	"\n"
	"Shows the CPU, memory, collections, compilations, exceptions and threads of Mono,\n"
	"HotSpot and .NET processes, each second. The last line names the keys. It needs root.\n"
	"\n"
	"  -p, --pid PID    these processes, native ones too; may be repeated\n"
	"  --children       and the runtimes among their descendants\n"
	"  --cgroup PATH    the runtimes in that cgroup or below it\n"
	"  --all            every runtime on the host (the default)\n"
	"  --service NAME   of those, only that service, unit, pod or container\n"
	"  --sort COLUMN    pid, service, runtime, cpu (default), rss, heap, committed, gc,\n"
	"                   gc-time, jit, exceptions, threads or uptime\n"
	"  --once           print the table once; it does so too if there is no terminal\n"
	"  --format FORMAT  text (default), or json: the totals, once\n"
	"  --dir DIR        where a watcher puts its reports (default " DEFAULT_DIR ")\n"
	"  -h, --help       print this help\n";

static const struct option options[] = {
	SCOPE_OPTIONS,
	{ "service", required_argument, NULL, 'S' },
	{ "sort", required_argument, NULL, 's' },
	{ "once", no_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "dir", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void request_deinit(struct request *request)
{
	survey_deinit(&request->survey);
	scope_deinit(&request->scope);
}

static int parse_option(int option, char **argv, struct request *request)
{
	const char *word = optarg ?: "";

	switch (option) {
	case 's':
		if (column_parse(word, &request->desk.order.column))
			return 0;
		return usage_error(COMMAND, "there is no column '%s' to sort by", word);
	case 'S':
		return parse_service(COMMAND, word, &request->desk.service);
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
		return option_is_of_scope(option)
			       ? scope_parse(COMMAND, option, word, &request->scope)
			       : usage_bad_option(COMMAND, option, argv);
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
	if (request->scope.pids.count > BOARD_PROCESSES_MAX)
		return usage_error(COMMAND, "it shows at most %d processes", BOARD_PROCESSES_MAX);
	return scope_check(COMMAND, &request->scope, argv[optind]);
}

static int request_print(struct request *request)
{
	cleanup(table_deinit) struct table table = { 0 };
	struct page page = { .out = stdout, .colour = view_wants_colour(stdout), .all = true };
	struct desk *desk = &request->desk;

	survey_await(&request->survey);
	if (!request->is_json)
		sleep(1); /* for the rates */
	board_refresh(desk->board);
	table_init(desk->board, desk->service, desk->order, &table);
	if (request->is_json) {
		cleanup(json_decrefp) json_t *json = json_pack("{si}", "format", 1);

		json_object_update_new(json, processes_describe(&table.entries));
		report_print_json(stdout, json);
	} else if (table.rows.count) {
		table_print_head(&table, 0, &page);
		vec_foreach(row, &table.rows)
			table_print_row(&table, row, 0, &page);
	} else {
		log_line("no Mono, HotSpot or .NET process%s is running",
			 desk->service ? " of that service" : "");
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
	if (scope_find_cgroup(&request.scope) || survey_init(&request.scope, &request.survey))
		return STATUS_FAILED;
	request.desk.board = request.survey.board;
	request.desk.census = request.survey.census;
	if (request.is_once || request.is_json || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return request_print(&request) ? STATUS_FAILED : 0;
	return desk_run(&request.desk) ? STATUS_FAILED : 0;
}

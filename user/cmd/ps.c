/* `jitscope ps`: the runtimes in a scope, and what works for each. It loads no BPF. */
#include "cmd/ps.h"

#include <getopt.h>

#include "base/log.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/scope_flags.h"
#include "report/query.h"
#include "report/text_table.h"
#include "report/view.h"
#include "top/abilities.h"
#include "top/survey.h"

#define COMMAND "ps"

static const char help[] =
	"Usage: jitscope ps [-p PID[,PID...] [--children] | --cgroup PATH | --all] [OPTION...]\n"
	"\n"
	"Lists Mono, HotSpot and .NET processes, with their versions and what works for each.\n"
	"It needs root.\n"
	"\n"
	"  -p, --pid PID    these processes, native ones too; may be repeated\n"
	"  --children       and the runtimes among their descendants\n"
	"  --cgroup PATH    the runtimes in that cgroup or below it\n"
	"  --all            every runtime on the host (the default)\n"
	"  --format FORMAT  text (default) or json\n"
	"  -h, --help       print this help\n";

static const struct option options[] = {
	SCOPE_OPTIONS,
	{ "format", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

enum {
	CELL_PID,
	CELL_UID,
	CELL_SERVICE,
	CELL_RUNTIME,
	CELL_HOME,
	CELL_WORKS,
	CELL_PLAN,
};

static int processes_list(const struct scope *scope, const struct policy *policy, json_t **ret)
{
	cleanup(survey_deinit) struct survey survey;
	cleanup(board_entries_deinit) board_entries entries = { 0 };
	cleanup(abilities_deinit) struct abilities abilities = { 0 };
	int err = survey_init(scope, &survey);

	if (err)
		return err;
	survey_await(&survey);
	board_list(survey.board, &entries);
	*ret = json_array();
	vec_foreach(entry, &entries)
		json_array_append_new(*ret, abilities_describe(&abilities, entry, policy));
	return 0;
}

static char *works_text(const json_t *works)
{
	struct strbuf text = { 0 };
	const json_t *name;
	size_t i;

	json_array_foreach(works, i, name)
		strbuf_add(&text, "%s%s", i ? "," : "", json_string_value(name));
	return xstrdup(text.length ? text.text : "-");
}

static char *process_cell(const json_t *process, size_t column)
{
	const json_t *runtime = json_object_get(process, "runtime");
	const char *container = member_text(process, "container_id", NULL);
	const char *exclusion = member_text(process, "excluded_by", NULL);
	uint64_t number = 0;

	switch (column) {
	case CELL_PID:
	case CELL_UID:
		member_count(process, column == CELL_PID ? "pid" : "uid", &number);
		return xasprintf("%ju", (uintmax_t)number);
	case CELL_SERVICE:
		return xstrdup(member_text(process, "service", "-"));
	case CELL_RUNTIME:
		return xasprintf("%s %s", member_text(runtime, "name", ""),
				 member_text(runtime, "version", ""));
	case CELL_HOME:
		if (member_text(process, "pod", NULL))
			return xasprintf("%s/%s", member_text(process, "namespace", "?"),
					 member_text(process, "pod", ""));
		return container ? xasprintf("%.12s", container)
				 : xstrdup(member_text(process, "unit", "-"));
	case CELL_WORKS:
		return works_text(json_object_get(process, "works"));
	default:
		member_count(process, "probes", &number);
		return exclusion ? xasprintf("be left alone, for %s", exclusion)
				 : xasprintf("be watched, with %ju uprobe%s", (uintmax_t)number,
					     plural(number));
	}
}

static void processes_print_text(const json_t *processes, bool has_plan)
{
	const struct table_column columns[] = {
		{ "PID", 10 },
		{ "UID", 10 },
		{ "SERVICE", 28 },
		{ "RUNTIME", 28 },
		{ "POD, CONTAINER OR UNIT", 40 },
		{ "WORKS", 64 },
		{ has_plan ? "WOULD" : NULL, 80 },
		{ 0 },
	};
	struct page page = { .out = stdout, .colour = view_wants_colour(stdout) };
	const json_t *process, *why;
	const char *name;
	size_t i;

	if (!json_array_size(processes))
		return log_line("no Mono, HotSpot or .NET process is running");
	page_add_table(&page, columns, processes, process_cell);
	json_array_foreach(processes, i, process) {
		json_object_foreach(json_object_get(process, "lacks"), name, why) {
			page_add(&page, STYLE_WARNING, "%lld lacks %s: %s",
				 json_integer_value(json_object_get(process, "pid")), name,
				 json_string_value(why));
			page_end_line(&page);
		}
	}
}

int ps_print_plan(const struct scope *scope, const struct watch_options *options)
{
	cleanup(json_decrefp) json_t *processes = NULL;
	bool takes_native = !(options->policy.omitted_runtimes & policy_runtime_bit("native"));
	int err = processes_list(scope, &options->policy, &processes);

	if (err)
		return err;
	processes_print_text(processes, true);
	err = flush_output();
	log_line("a dry run; reports would go to %s/crashes%s", options->dir,
		 scope_is_wide(scope) && takes_native ? ", those of native processes too" : "");
	return err;
}

int cmd_ps(int argc, char **argv)
{
	cleanup(scope_deinit) struct scope scope = { 0 };
	cleanup(json_decrefp) json_t *processes = NULL;
	bool is_json = false;
	int option, err = 0;

	opterr = 0;
	while (!err && (option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(help) ? STATUS_FAILED : 0;
		if (option == 'f')
			err = parse_text_or_json(COMMAND, optarg, &is_json);
		else if (option_is_of_scope(option))
			err = scope_parse(COMMAND, option, optarg, &scope);
		else
			err = usage_bad_option(COMMAND, option, argv);
	}
	if (err || scope_check(COMMAND, &scope, argv[optind]))
		return STATUS_USAGE;
	if (scope_find_cgroup(&scope) || processes_list(&scope, NULL, &processes))
		return STATUS_FAILED;

	cleanup(json_decrefp) json_t *json =
		json_pack("{si sO}", "format", 1, "processes", processes);
	if (is_json)
		report_print_json(stdout, json);
	else
		processes_print_text(processes, false);
	return flush_output() ? STATUS_FAILED : 0;
}

/* `jitscope trace`: lists the tracepoints, and changes the options of a running watcher. */
#include "cmd/trace.h"

#include <getopt.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "trace/control_client.h"
#include "trace/options.h"

#define COMMAND "trace"

const char trace_help[] =
	"Usage: jitscope trace list [--format text|json]\n"
	"       jitscope trace set OPTIONS... [--watcher PID] [--for TIME]\n"
	"       jitscope trace show [FILE...] [OPTION...]\n"
	"\n"
	"list prints the tracepoints. set changes a running watcher; 'trace set help' lists the\n"
	"options, and 'trace set what' the watcher's settings. show prints the flight recorder of "
	"a\n"
	"running watcher, or trace files.\n"
	"\n"
	"  --watcher PID          the pid of that jitscope, if several are running\n"
	"  --for TIME             take the change back after that time, as in 10m\n"
	"  --since TIME           only from then on: so long ago (15m), today's 14:03, or a date "
	"and\n"
	"                         time such as '2026-03-12 14:03' in the local zone or RFC 3339\n"
	"  --until TIME           only before then\n"
	"  -p, --pid PID[,PID...] only these processes\n"
	"  --thread TID|NAME      only these threads; a list, whose names may have a *\n"
	"  --component SPEC       only these tracepoints, as in gc, thread.0-1 or all,!mt\n"
	"  --format FORMAT        text, json (JSON Lines) or chrome (for Perfetto)\n"
	"  -h, --help             print this help\n";

static json_t *point_to_json(const struct point *point)
{
	json_t *json =
		json_pack("{ss ss# ss si s[] s[] ss}", "id", point->id, "component", point->id,
			  (int)strcspn(point->id, "."), "name", point->name, "level",
			  (int)point->level, "types", "groups", "description", point->meaning);

	for (int i = 0; i < POINT_TYPES; i++)
		if (point->types >> i & 1)
			json_array_append_new(json_object_get(json, "types"),
					      json_string(point_type_names[i]));
	for (int i = 0; i < POINT_GROUPS && point->groups[i]; i++)
		json_array_append_new(json_object_get(json, "groups"),
				      json_string(point->groups[i]));
	return json;
}

static void print_words(const json_t *words, int width)
{
	struct strbuf joined = { 0 };
	const json_t *word;
	size_t i;

	json_array_foreach(words, i, word)
		strbuf_add(&joined, "%s%s", i ? "," : "", json_string_value(word));
	printf("%-*s ", width, joined.length ? joined.text : "-");
}

static int list_print(bool is_json)
{
	cleanup(json_decrefp) json_t *all = json_pack("{si s[]}", "format", 1, "tracepoints");

	if (!is_json)
		printf("%-12s %-16s %-5s %-14s %-15s %s\n", "ID", "NAME", "LEVEL", "TYPE", "GROUPS",
		       "WHEN");
	point_foreach(point, SELECTABLE_POINTS) {
		json_t *json = point_to_json(&points[point]);

		json_array_append_new(json_object_get(all, "tracepoints"), json);
		if (is_json)
			continue;
		printf("%-12s %-16s %-5u ", points[point].id, points[point].name,
		       points[point].level);
		print_words(json_object_get(json, "types"), 14);
		print_words(json_object_get(json, "groups"), 15);
		puts(points[point].meaning);
	}
	if (is_json && !json_dumpf(all, stdout, JSON_INDENT(2)))
		putchar('\n');
	return flush_output() ? STATUS_FAILED : 0;
}

static int cmd_trace_list(int argc, char **argv)
{
	static const struct option options[] = { { "format", required_argument, NULL, 'f' },
						 { "help", no_argument, NULL, 'h' },
						 { 0 } };
	bool is_json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(trace_help) ? STATUS_FAILED : 0;
		if (option == 'f' ? parse_text_or_json(COMMAND, optarg, &is_json)
				  : usage_bad_option(COMMAND, option, argv))
			return STATUS_USAGE;
	}
	if (optind < argc && usage_error(COMMAND, "unexpected argument '%s'", argv[optind]))
		return STATUS_USAGE;
	return list_print(is_json);
}

int parse_watcher(const char *word, uint32_t *ret)
{
	*ret = text_to_count(word, INT32_MAX);
	return *ret ? 0 : usage_error(COMMAND, "--watcher takes a process id, not '%s'", word);
}

static int set_ask(uint32_t watcher, const char *options, uint64_t for_ns)
{
	cleanup(freep) char *folder = get_current_dir_name();
	cleanup(json_decrefp) json_t *request =
		json_pack("{ss sI}", "command", "set", "for_ns", (json_int_t)for_ns);
	cleanup(json_decrefp) json_t *answer = NULL;
	cleanup(bytes_deinit) struct bytes rest = { 0 };

	json_set_text(request, "options", options);
	json_set_text(request, "folder", folder);
	if (control_ask(watcher, request, &answer, &rest))
		return STATUS_FAILED;

	struct trace_problem problem = { (char *)json_get_text(answer, "refusal"),
					 (char *)json_get_text(answer, "place") };
	if (problem.message) {
		trace_problem_print(&problem, "trace set");
		return STATUS_USAGE;
	}
	if (json_get_text(answer, "hint"))
		log_line("%s", json_get_text(answer, "hint"));
	if (json_get_text(answer, "what"))
		puts(json_get_text(answer, "what"));
	return flush_output() ? STATUS_FAILED : 0;
}

static void options_append(struct bytes *options, const char *word)
{
	struct span span = { word, strlen(word) };

	span_take_prefix(&span, "-Xtrace:");
	if (options->size)
		options->data[options->size - 1] = ',';
	bytes_add(options, span.at, span.size);
	bytes_add(options, NULL, 1);
}

static int cmd_trace_set(int argc, char **argv)
{
	static const struct option flags[] = { { "watcher", required_argument, NULL, 'w' },
					       { "for", required_argument, NULL, 'f' },
					       { "help", no_argument, NULL, 'h' },
					       { 0 } };
	cleanup(bytes_deinit) struct bytes options = { 0 };
	uint32_t watcher = 0;
	uint64_t for_ns = 0;
	int flag, err = 0;

	/* To getopt, "-Xtrace:..." is the flag X with a value. */
	while (!err && (flag = getopt_long(argc, argv, "-:hX:x:", flags, NULL)) != -1) {
		if (flag == 'h')
			return print_help(trace_help) ? STATUS_FAILED : 0;
		if (flag == 1 || flag == 'X' || flag == 'x')
			options_append(&options, argv[optind - 1]);
		else if (flag == 'w')
			err = parse_watcher(optarg, &watcher);
		else if (flag != 'f')
			err = usage_bad_option(COMMAND, flag, argv);
		else if (!duration_parse(optarg, 0, &for_ns) || !for_ns)
			err = usage_error(
				COMMAND, "--for takes a time such as 30s or 10m, not '%s'", optarg);
	}
	for (; optind < argc; optind++)
		options_append(&options, argv[optind]);
	if (!err && (!options.size || options.size > TRACE_TEXT_MAX))
		err = usage_error(COMMAND,
				  options.size ? "the options are longer than the limit of 64 KiB"
					       : "name the options to set, as in print=gc");
	if (err || !options.data)
		return STATUS_USAGE;
	if (!strcasecmp((char *)options.data, "help"))
		return print_help(trace_options_help) ? STATUS_FAILED : 0;
	return set_ask(watcher, (char *)options.data, for_ns);
}

int cmd_trace(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";

	opterr = 0;
	if (!strcmp(word, "list"))
		return cmd_trace_list(argc - 1, argv + 1);
	if (!strcmp(word, "set"))
		return cmd_trace_set(argc - 1, argv + 1);
	if (!strcmp(word, "show"))
		return cmd_trace_show(argc - 1, argv + 1);
	if (!strcmp(word, "--help") || !strcmp(word, "-h"))
		return print_help(trace_help) ? STATUS_FAILED : 0;
	if (*word)
		usage_error(COMMAND, "trace takes list, set or show, not '%s'", word);
	else
		usage_error(COMMAND, "trace takes list, set or show");
	return STATUS_USAGE;
}

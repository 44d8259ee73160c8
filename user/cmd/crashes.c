/* `jitscope crashes`: lists and shows the stored reports. It needs nothing but read access. */
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/vec.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "native/debug_search.h"
#include "report/file.h"
#include "report/private.h"
#include "report/store.h"
#include "report/summary.h"
#include "report/symbolize.h"
#include "report/view.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MONO,
};

struct request {
	const char *dir;
	const char *operand;
	enum format format;
	bool help;
	bool private;
	bool all;
	bool debuginfod;
	VEC(const char *) debug_dirs;
};

struct action {
	const char *name;
	const struct option *options;
	enum format last_format;
	bool takes_operand;
	int (*run)(const struct request *request);
};

static const char help[] =
	"Usage: jitscope crashes [list] [--dir DIR] [--format text|json]\n"
	"       jitscope crashes show [ID | FILE] [OPTION...]\n"
	"\n"
	"'list' prints the crash reports, newest last. 'show' prints one, by default the newest.\n"
	"The start of an ID will do if it is unique.\n"
	"\n"
	"  --dir DIR        where the watcher put its reports (default " DEFAULT_DIR ")\n"
	"  --format FORMAT  text (default) or json; for show also mono, as Mono's own crash file\n"
	"  -h, --help       print this help\n"
	"\n"
	"For show:\n"
	"  --all            in text, print every frame, thread, register and module\n"
	"  --private        drop names, paths and messages; keep build ids, tokens and offsets\n"
	"  --debug-dir DIR  name native frames from the debug files in DIR; may be repeated\n"
	"  --debuginfod     also fetch debug files from the servers in $DEBUGINFOD_URLS\n";

static const struct option list_options[] = {
	{ "dir", required_argument, NULL, 'd' },
	{ "format", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const struct option show_options[] = {
	{ "dir", required_argument, NULL, 'd' },
	{ "format", required_argument, NULL, 'f' },
	{ "all", no_argument, NULL, 'a' },
	{ "private", no_argument, NULL, 'p' },
	{ "debug-dir", required_argument, NULL, 'g' },
	{ "debuginfod", no_argument, NULL, 'i' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void request_deinit(struct request *request)
{
	vec_deinit(&request->debug_dirs);
}

static int parse_format(const struct action *action, const char *word, enum format *ret)
{
	static const char *const names[] = { "text", "json", "mono" };

	for (enum format format = 0; format <= action->last_format; format++) {
		if (strcmp(word, names[format]) == 0) {
			*ret = format;
			return 0;
		}
	}
	return usage_error(
		action->name, "--format takes %s, not '%s'",
		action->last_format == FORMAT_MONO ? "text, json or mono" : "text or json", word);
}

static int parse_option(const struct action *action, int option, char **argv,
			struct request *request)
{
	switch (option) {
	case 'd':
		request->dir = optarg;
		return 0;
	case 'f':
		return parse_format(action, optarg ?: "", &request->format);
	case 'a':
		request->all = true;
		return 0;
	case 'p':
		request->private = true;
		return 0;
	case 'g':
		vec_push(&request->debug_dirs, optarg);
		return 0;
	case 'i':
		request->debuginfod = true;
		return 0;
	case 'h':
		request->help = true;
		return 0;
	default:
		return usage_bad_option(action->name, option, argv);
	}
}

/* `skip` is the number of operands that name the action. */
static int parse_request(const struct action *action, int skip, int argc, char **argv,
			 struct request *request)
{
	int option;

	optind = 0;
	while ((option = getopt_long(argc, argv, ":h", action->options, NULL)) != -1) {
		int err = parse_option(action, option, argv, request);

		if (err)
			return err;
	}
	optind += skip;
	if (optind < argc && action->takes_operand)
		request->operand = argv[optind++];
	if (optind < argc)
		return usage_error(action->name, "unexpected argument '%s'", argv[optind]);
	if (request->operand && !*request->operand)
		return usage_error(action->name, "the report's id is empty");
	return 0;
}

static int run_list(const struct request *request)
{
	cleanup(store_freep) struct store *store = NULL;
	cleanup(json_decrefp) json_t *summaries = NULL;
	size_t skipped = 0;
	int err =
		store_open(request->dir, false, &store) ?: store_list(store, &summaries, &skipped);

	if (err)
		return err;
	if (request->format == FORMAT_JSON)
		report_print_json(stdout, summaries);
	else if (json_array_size(summaries) > 0)
		summaries_print_text(stdout, summaries, view_wants_colour(stdout));
	else if (!skipped)
		log_line("no crash reports in %s", request->dir);
	return skipped && json_array_size(summaries) == 0 ? -EBADMSG : 0;
}

static int load_stored(const struct request *request, json_t **ret, struct report_history *history)
{
	cleanup(store_freep) struct store *store = NULL;
	cleanup(freep) char *id = NULL;
	int err = store_open(request->dir, false, &store);

	if (!err && request->operand)
		err = store_find(store, request->operand, &id);
	else if (!err)
		err = store_find_newest(store, &id);
	if (!err)
		err = store_read(store, id, ret);
	if (!err && request->format == FORMAT_TEXT)
		store_history(store, *ret, history);
	return err;
}

/* An id is hexadecimal, so any other name of an existing file means that file. */
static bool names_file(const char *operand)
{
	struct stat status;

	return strpbrk(operand, "/.") ||
	       (operand[strspn(operand, "0123456789abcdef")] && stat(operand, &status) == 0);
}

static int run_show(const struct request *request)
{
	struct text_options options = { .colour = view_wants_colour(stdout), .all = request->all };
	const struct debug_search search = {
		.dirs = request->debug_dirs.items,
		.dir_count = request->debug_dirs.count,
		.debuginfod = request->debuginfod,
	};
	cleanup(json_decrefp) json_t *report = NULL;
	int err;

	if (request->operand && names_file(request->operand))
		err = report_load(request->operand, &report);
	else
		err = load_stored(request, &report, &options.history);
	if (!err && (search.dir_count > 0 || search.debuginfod))
		err = report_symbolize(report, &search);
	if (err)
		return err;

	if (request->private)
		report_make_private(report);
	if (request->format == FORMAT_JSON)
		report_print_json(stdout, report);
	else if (request->format == FORMAT_MONO)
		report_print_mono(stdout, report);
	else
		report_print_text(stdout, report, &options);
	return 0;
}

static const struct action list_action = {
	"crashes", list_options, FORMAT_JSON, false, run_list,
};

static const struct action show_action = {
	"crashes show", show_options, FORMAT_MONO, true, run_show,
};

/* The first operand, which may follow options: `crashes --dir DIR show`. */
static const char *find_action_word(int argc, char **argv)
{
	int option;

	optind = 0;
	/* With "-" first, getopt returns each operand as option 1 and reorders nothing. */
	while ((option = getopt_long(argc, argv, "-:h", show_options, NULL)) != -1)
		if (option == 1)
			return optarg;
	return optind < argc ? argv[optind] : NULL;
}

int cmd_crashes(int argc, char **argv)
{
	cleanup(request_deinit) struct request request = { .dir = DEFAULT_DIR };

	opterr = 0;
	const char *word = find_action_word(argc, argv);
	bool show = word && strcmp(word, "show") == 0;
	const struct action *action = show ? &show_action : &list_action;

	if (parse_request(action, show || (word && strcmp(word, "list") == 0), argc, argv,
			  &request))
		return STATUS_USAGE;
	if (request.help)
		fputs(help, stdout);
	else if (action->run(&request))
		return STATUS_FAILED;
	return flush_output() ? STATUS_FAILED : 0;
}

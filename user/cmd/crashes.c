/* `jitscope crashes`: lists and shows the stored reports. It needs nothing but read access. */
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/show.h"
#include "report/file.h"
#include "report/selection.h"
#include "report/store.h"
#include "report/summary.h"
#include "report/symbolize.h"
#include "report/throttle.h"
#include "report/view.h"

struct request {
	const char *dir;
	const char *operand;
	bool help;
	struct show show;
	struct period_words period;
	struct report_filter filter;
	enum grouping grouping;
};

struct action {
	const char *name;
	const struct option *options;
	bool takes_operand;
	int (*run)(struct request *request);
};

static const char help[] =
	"Usage: jitscope crashes [list] [OPTION...]\n"
	"       jitscope crashes show [ID | FILE] [OPTION...]\n"
	"\n"
	"'list' prints the crash reports and snapshots, newest last. 'show' prints one, by\n"
	"default the newest. The start of an ID will do if it is unique.\n"
	"\n"
	"  --dir DIR        where the watcher put its reports (default " DEFAULT_DIR ")\n"
	"  --format FORMAT  text (default) or json; for show also mono or sentry\n"
	"  -h, --help       print this help\n"
	"\n"
	"For list:\n"
	"  --fingerprint START  only the reports of that bug\n"
	"  --service PATTERN    of that service, unit, pod, image or container\n"
	"  --cause WORD         of that kind, signal or exception, as in oom-kill or SIGSEGV\n"
	"  --since TIME, --until TIME  so long ago (2h), the last 14:03, or a date and time\n"
	"  --group KEY          count them by fingerprint, service, cause, hour or day\n"
	"\n"
	"For show:\n" SHOW_HELP;

enum {
	OPTION_FINGERPRINT = 512,
	OPTION_SERVICE,
	OPTION_CAUSE,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_GROUP,
};

/* clang-format off */
#define SELECTION_OPTIONS \
	{ "fingerprint", required_argument, NULL, OPTION_FINGERPRINT }, \
	{ "service", required_argument, NULL, OPTION_SERVICE }, \
	{ "cause", required_argument, NULL, OPTION_CAUSE }, \
	{ "since", required_argument, NULL, OPTION_SINCE }, \
	{ "until", required_argument, NULL, OPTION_UNTIL }, \
	{ "group", required_argument, NULL, OPTION_GROUP }
/* clang-format on */

static const struct option any_options[] = {
	{ "dir", required_argument, NULL, 'd' },
	SELECTION_OPTIONS,
	SHOW_OPTIONS,
	{ 0 },
};

static const struct option list_options[] = {
	SELECTION_OPTIONS,
	{ "dir", required_argument, NULL, 'd' },
	{ "format", required_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const struct option show_options[] = {
	{ "dir", required_argument, NULL, 'd' },
	SHOW_OPTIONS,
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void request_deinit(struct request *request)
{
	show_deinit(&request->show);
}

static int parse_list_format(const struct action *action, const char *word, enum format *ret)
{
	if (strcmp(word, "text") != 0 && strcmp(word, "json") != 0)
		return usage_error(action->name, "--format takes text or json, not '%s'", word);
	*ret = strcmp(word, "json") == 0 ? FORMAT_JSON : FORMAT_TEXT;
	return 0;
}

static int parse_selection(int option, const char *value, struct request *request)
{
	struct report_filter *filter = &request->filter;

	switch (option) {
	case OPTION_FINGERPRINT:
		filter->fingerprint = value;
		break;
	case OPTION_SERVICE:
		filter->service = value;
		break;
	case OPTION_CAUSE:
		filter->cause = value;
		break;
	case OPTION_GROUP:
		request->grouping = grouping_parse(value);
		if (request->grouping)
			return 0;
		return usage_error(
			"crashes",
			"--group takes fingerprint, service, cause, hour or day, not '%s'", value);
	case OPTION_SINCE:
		request->period.since = value;
		return 0;
	default:
		request->period.until = value;
		return 0;
	}
	return *value ? 0 : usage_error("crashes", "a filter is empty");
}

static int parse_option(const struct action *action, int option, char **argv,
			struct request *request)
{
	switch (option) {
	case 'd':
		request->dir = optarg;
		return 0;
	case 'l':
		return parse_list_format(action, optarg ?: "", &request->show.format);
	case 'h':
		request->help = true;
		return 0;
	case OPTION_FINGERPRINT ... OPTION_GROUP:
		return parse_selection(option, optarg ?: "", request);
	default:
		return show_parse_option(&request->show, action->name, option, argv);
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
	return parse_period(action->name, request->period, &request->filter.since_ns,
			    &request->filter.until_ns);
}

static int run_list(struct request *request)
{
	cleanup(store_freep) struct store *store = NULL;
	cleanup(json_decrefp) json_t *summaries = NULL;
	size_t skipped = 0;
	int err =
		store_open(request->dir, false, &store) ?: store_list(store, &summaries, &skipped);

	if (err)
		return err;

	size_t stored = json_array_size(summaries);
	/* The counts of dropped reports have no times. */
	cleanup(json_decrefp) json_t *drops =
		request->filter.since_ns || request->filter.until_ns ? NULL : drops_load(store);

	summaries_filter(summaries, &request->filter);

	cleanup(json_decrefp) json_t *groups =
		request->grouping ? summaries_group(summaries, request->grouping, drops) : NULL;
	if (request->show.format == FORMAT_JSON)
		report_print_json(stdout, groups ?: summaries);
	else if (json_array_size(groups) > 0)
		groups_print_text(stdout, groups, request->grouping, request->show.text.colour);
	else if (json_array_size(summaries) > 0)
		summaries_print_text(stdout, summaries, request->show.text.colour);
	else if (stored)
		log_line("none of the %zu reports in %s matches", stored, request->dir);
	else if (!skipped)
		log_line("no crash reports in %s", request->dir);
	return skipped && !stored ? -EBADMSG : 0;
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
	if (!err && request->show.format == FORMAT_TEXT)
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

static int run_show(struct request *request)
{
	const struct debug_search search = show_debug_search(&request->show);
	cleanup(json_decrefp) json_t *report = NULL;
	int err;

	if (request->operand && names_file(request->operand))
		err = report_load(request->operand, &report);
	else
		err = load_stored(request, &report, &request->show.text.history);
	if (!err && (search.dir_count > 0 || search.debuginfod))
		err = report_symbolize(report, &search);
	if (err)
		return err;
	show_print(&request->show, report, stdout);
	return 0;
}

static const struct action list_action = {
	"crashes",
	list_options,
	false,
	run_list,
};

static const struct action show_action = {
	"crashes show",
	show_options,
	true,
	run_show,
};

/* The first operand, which may follow options: `crashes --dir DIR show`. */
static const char *find_action_word(int argc, char **argv)
{
	int option;

	optind = 0;
	/* With "-" first, getopt returns each operand as option 1 and reorders nothing. */
	while ((option = getopt_long(argc, argv, "-:h", any_options, NULL)) != -1)
		if (option == 1)
			return optarg;
	return optind < argc ? argv[optind] : NULL;
}

int cmd_crashes(int argc, char **argv)
{
	cleanup(request_deinit) struct request request = {
		.dir = DEFAULT_DIR,
		.show.text.colour = view_wants_colour(stdout),
	};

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

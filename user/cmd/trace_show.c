/* `jitscope trace show`: prints a running watcher's recorder, or trace files. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <getopt.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options.h"
#include "cmd/trace.h"
#include "trace/chrome.h"
#include "trace/control_client.h"
#include "trace/listing.h"
#include "trace/selection.h"

#define COMMAND "trace"

enum {
	OPTION_WATCHER = 256,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_THREAD,
	OPTION_COMPONENT,
	OPTION_FORMAT,
};

static const struct option options[] = {
	{ "watcher", required_argument, NULL, OPTION_WATCHER },
	{ "since", required_argument, NULL, OPTION_SINCE },
	{ "until", required_argument, NULL, OPTION_UNTIL },
	{ "pid", required_argument, NULL, 'p' },
	{ "thread", required_argument, NULL, OPTION_THREAD },
	{ "component", required_argument, NULL, OPTION_COMPONENT },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct show {
	uint32_t watcher;
	struct period_words period;
	uint64_t since_ns, until_ns;
	pid_list pids;
	VEC(char *) threads;
	struct trace_settings *selection; /* it prints what is shown; NULL for all */
	void (*print)(FILE *out, const struct trace *trace);

	struct bytes recorder;
	VEC(struct file_view) files;
	struct trace trace;
};

static void show_deinit(struct show *show)
{
	trace_deinit(&show->trace);
	vec_foreach(file, &show->files)
		file_view_deinit(file);
	vec_deinit(&show->files);
	bytes_deinit(&show->recorder);
	free(show->selection);
	vec_deinit(&show->threads);
	vec_deinit(&show->pids);
}

static int parse_component(struct show *show, const char *word)
{
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { .problem = &problem, .line = word };

	if (!show->selection) {
		show->selection = xzalloc(sizeof(*show->selection));
		point_foreach(point, *word == '!' ? SELECTABLE_POINTS : 0)
			show->selection->destinations[point] = TO_PRINT;
	}
	parser.settings = show->selection;
	if (parse_selection(&parser, (struct span){ word, strlen(word) }, TO_PRINT))
		return 0;
	trace_problem_print(&problem, "--component");
	return -EINVAL;
}

static int parse_format(struct show *show, const char *word)
{
	if (!strcasecmp(word, "text"))
		show->print = trace_print_text;
	else if (!strcasecmp(word, "json") || !strcasecmp(word, "jsonl"))
		show->print = trace_print_json;
	else if (!strcasecmp(word, "chrome") || !strcasecmp(word, "perfetto"))
		show->print = trace_print_chrome;
	else
		return usage_error(COMMAND, "--format takes text, json or chrome, not '%s'", word);
	return 0;
}

static int parse_option(struct show *show, int option, char **argv)
{
	switch (option) {
	case OPTION_WATCHER:
		return parse_watcher(optarg, &show->watcher);
	case OPTION_SINCE:
		show->period.since = optarg;
		return 0;
	case OPTION_UNTIL:
		show->period.until = optarg;
		return 0;
	case 'p':
		return parse_pids(COMMAND, optarg, &show->pids);
	case OPTION_THREAD:
		for (char *rest = optarg; rest;)
			vec_push(&show->threads, strsep(&rest, ","));
		return 0;
	case OPTION_COMPONENT:
		return parse_component(show, optarg);
	case OPTION_FORMAT:
		return parse_format(show, optarg);
	default:
		return usage_bad_option(COMMAND, option, argv);
	}
}

static int show_add(struct show *show, const char *name, const uint8_t *data, size_t size)
{
	struct trace_damage damage;
	int err = trace_add_file(&show->trace, data, size, &damage);

	if (err == -EPROTONOSUPPORT)
		return log_fail(err, "%s is a trace of format %u; a later jitscope reads it", name,
				damage.format);
	if (err)
		return log_fail(err, "%s is not a trace file of jitscope's", name);
	if (damage.bytes || damage.orphans)
		log_line("%s is %sdamaged: %ju bytes cannot be read, and %ju events have no "
			 "process; "
			 "the rest is shown",
			 name, damage.is_unended ? "cut short or " : "", (uintmax_t)damage.bytes,
			 (uintmax_t)damage.orphans);
	else if (damage.is_unended)
		log_line("%s has no end: it is cut short or still being written, and later events "
			 "are missing",
			 name);
	return 0;
}

/* A copy, since its watcher may be writing over it. */
static int show_add_file(struct show *show, const char *path)
{
	cleanup(closep) int fd = file_open_regular(AT_FDCWD, path);
	struct file_view view = { 0 };
	int err = fd < 0 ? fd : file_view_copy(fd, SIZE_MAX, &view);

	if (err == -ENODATA)
		return log_fail(err, "%s is empty, and so not a trace file", path);
	if (err)
		return log_errno(err, "cannot read %s", path);
	vec_push(&show->files, view);
	return show_add(show, path, view.data, view.size);
}

static int show_add_recorder(struct show *show)
{
	cleanup(json_decrefp) json_t *request = json_pack("{ss}", "command", "show");
	cleanup(json_decrefp) json_t *answer = NULL;
	int err = control_ask(show->watcher, request, &answer, &show->recorder);

	return err
		       ?: show_add(show, "the watcher's answer", show->recorder.data,
				   show->recorder.size);
}

/* The kernel has only the first 15 bytes of a name. */
static bool thread_is_named(const char *word, const struct event *event)
{
	return text_to_count(word, INT32_MAX) == event->head.tid ||
	       !fnmatch(word, event->thread, 0) ||
	       (strlen(event->thread) == COMM_SIZE - 1 && text_starts_with(word, event->thread));
}

static bool show_wants(const struct show *show, const struct stored_event *stored)
{
	bool has_pid = !show->pids.count, has_thread = !show->threads.count;
	struct event event;

	if (stored->wall_ns < show->since_ns || stored->wall_ns >= show->until_ns ||
	    !event_decode(stored->bytes, stored->size, &event))
		return false;
	vec_foreach(pid, &show->pids)
		has_pid |= *pid == stored->process->pid;
	vec_foreach(word, &show->threads)
		has_thread |= thread_is_named(*word, &event);
	return has_pid && has_thread &&
	       (!show->selection || show->selection->destinations[event.head.point]);
}

static int show_run(struct show *show, char **paths)
{
	int err = *paths ? 0 : show_add_recorder(show);
	size_t kept = 0;

	for (; *paths && !err; paths++)
		err = show_add_file(show, *paths);
	if (err)
		return err;
	vec_foreach(stored, &show->trace.events)
		if (show_wants(show, stored))
			show->trace.events.items[kept++] = *stored;
	show->trace.events.count = kept;
	trace_sort(&show->trace);
	trace_tell_losses(&show->trace);
	show->print(stdout, &show->trace);
	return flush_output();
}

int cmd_trace_show(int argc, char **argv)
{
	cleanup(show_deinit) struct show show = { .until_ns = UINT64_MAX,
						  .print = trace_print_text };
	int option;

	while ((option = getopt_long(argc, argv, ":hp:", options, NULL)) != -1) {
		if (option == 'h')
			return print_help(trace_help) ? STATUS_FAILED : 0;
		if (parse_option(&show, option, argv))
			return STATUS_USAGE;
	}
	if (parse_period(COMMAND, show.period, &show.since_ns, &show.until_ns))
		return STATUS_USAGE;
	if (show.watcher && optind < argc &&
	    usage_error(COMMAND, "give --watcher or files, not both"))
		return STATUS_USAGE;
	return show_run(&show, argv + optind) ? STATUS_FAILED : 0;
}

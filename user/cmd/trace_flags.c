#include "cmd/trace_flags.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "cmd/options.h"
#include "runtime/runtime.h"
#include "trace/options.h"
#include "trace/what.h"

static struct trace_settings *options_settings(struct watch_options *options)
{
	if (!options->trace.settings) {
		options->trace.settings = xzalloc(sizeof(*options->trace.settings));
		trace_settings_init(options->trace.settings);
	}
	return options->trace.settings;
}

int trace_flag_parse(const char *text, struct watch_options *options)
{
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { .settings = options_settings(options),
				 .problem = &problem,
				 .dir_fd = AT_FDCWD };

	if (trace_options_parse(&parser, text))
		return 0;
	trace_problem_print(&problem, "--trace");
	return -EINVAL;
}

bool snapshot_word_is_pause(const char *word)
{
	return !strncasecmp(word, "pause", strlen("pause"));
}

int snapshot_pause_parse(const char *command, const char *word, struct watch_options *options)
{
	struct span span = { word, strlen(word) };
	uint64_t *limit_ns = &options->trace.long_pause_ns;

	if (span_take_prefix(&span, "pause") && span_take_prefix(&span, ">") &&
	    duration_parse(span_word(span).text, 0, limit_ns) && *limit_ns)
		return 0;
	return usage_error(
		command,
		"--snapshot-on takes a pause as in 'pause>200ms', with the quotes, not '%s'", word);
}

bool trace_flags_name_methods(const struct watch_options *options)
{
	cleanup(freep) struct method_rule *rules = xzalloc(METHOD_RULES_MAX * sizeof(*rules));

	return options->trace.settings && trace_settings_rules(options->trace.settings, rules);
}

void trace_flags_see_program(const char *program, struct watch_options *options)
{
	struct trace_rights *rights = &options->trace.rights;
	bool dumps_heap = trace_settings_actions(options_settings(options)) & ACTION_HEAPDUMP;
	const struct runtime_ops *ops =
		(dumps_heap || rights->has_hook) && program ? runtime_of_program(program) : NULL;

	if (ops && !ops->dump_heap)
		rights->lacks_heap_dump = ops->name;
	if (ops && !ops->takes_hook)
		rights->has_hook = false;
}

int trace_flags_check(struct watch_options *options)
{
	const struct trace_settings *settings = options_settings(options);
	struct trace_rights *rights = &options->trace.rights;

	rights->has_listener = options->serve.listen.size;
	rights->is_private = options->private;
	rights->redaction = options->redaction;

	cleanup(freep) char *problem = trace_settings_check(settings, rights);
	if (problem)
		return log_fail(-EINVAL, "--trace: %s", problem);
	if (trace_settings_hint(settings))
		log_line("--trace: %s", trace_settings_hint(settings));
	if (!settings->asks_what)
		return 0;

	cleanup(freep) char *what = trace_settings_text(settings, "\n");
	log_line("the trace settings are:");
	for (char *rest = what; rest;)
		log_line("  %s", strsep(&rest, "\n"));
	return 0;
}

bool trace_flags_ask_help(const struct watch_options *options)
{
	return options->trace.settings && options->trace.settings->asks_help;
}

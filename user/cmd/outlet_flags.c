#include "cmd/outlet_flags.h"

#include <grp.h>
#include <string.h>

#include "base/quantity.h"
#include "base/redaction.h"
#include "base/text.h"
#include "cmd/features.h"
#include "cmd/options.h"

#define JOBS_MAX 64

static int parse_group(const char *command, const char *word, gid_t *ret)
{
	const struct group *group = getgrnam(word);

	*ret = group ? group->gr_gid : text_to_count(word, UINT32_MAX - 1);
	return group || *ret ? 0
			     : usage_error(command, "--read-group: there is no group '%s'", word);
}

int outlet_parse(const char *command, int option, const char *value, struct watch_options *options)
{
	struct hook_options *hook = &options->hook;

	switch (option) {
	case OPTION_LOG_FORMAT:
		options->log_format = log_format_parse(value);
		if (options->log_format)
			return 0;
		return usage_error(command, "--log-format takes text, json or journal, not '%s'",
				   value);
	case OPTION_ON_CRASH:
		hook->program = value;
		return *value ? 0 : usage_error(command, "--on-crash is empty");
	case OPTION_ON_CRASH_TIMEOUT:
		if (duration_parse(value, NS_PER_S, &hook->timeout_ns) && hook->timeout_ns)
			return 0;
		return usage_error(command, "--on-crash-timeout takes a time such as 30s, not '%s'",
				   value);
	case OPTION_ON_CRASH_JOBS:
		hook->jobs = text_to_count(value, JOBS_MAX);
		if (hook->jobs)
			return 0;
		return usage_error(command, "--on-crash-jobs takes a number from 1 to %d, not '%s'",
				   JOBS_MAX, value);
	case OPTION_REDACT:
		return parse_redaction(command, value, &options->redaction);
	default:
		return parse_group(command, value, &options->read_group);
	}
}

/* These are of no use without what would be kept back. */
static const char *first_forbidden(const struct watch_options *options)
{
	if (options->redaction & REDACT_PATHS && options->export.dump_dir)
		return "--jitdump";
	if (!(options->redaction & REDACT_NAMES))
		return NULL;
	if (options->export.wants_map)
		return "--perf-map";
	if (options->agent.address.size)
		return "--agent";
	return options->serve.raw_patterns.count ? "--metrics-raw" : NULL;
}

int outlet_check(const char *command, const struct watch_options *options)
{
	return first_forbidden(options)
		       ? usage_error(command, "%s gives out what --redact keeps back",
				     first_forbidden(options))
		       : 0;
}

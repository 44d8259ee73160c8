#include "cmd/features.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "base/text.h"
#include "cmd/options.h"
#include "cmd/outlet_flags.h"
#include "cmd/trace_flags.h"
#include "report/view.h"

#define KEEP_BYTES_MIN (64 << 10)

static int parse_capture_buffer(const char *command, const char *text, uint32_t *ret)
{
	uint64_t bytes = size_parse(text);

	if (bytes < RING_BYTES_MIN || bytes > RING_BYTES_MAX || bytes & (bytes - 1))
		return usage_error(command,
				   "--capture-buffer takes a power of two from 4M to 1G, not '%s'",
				   text);
	*ret = bytes;
	return 0;
}

int parse_dump_limit(const char *command, const char *text, uint64_t *ret)
{
	*ret = size_parse(text);
	if (*ret >= DUMP_BYTES_MIN)
		return 0;
	return usage_error(command,
			   "--jitdump-limit takes a size of 64K or more, such as 200M, not '%s'",
			   text);
}

static int parse_snapshot_events(const char *command, const char *list,
				 struct watch_options *options)
{
	cleanup(freep) char *words = xstrdup(list);
	char *rest = words, *word;

	while ((word = strsep(&rest, ","))) {
		int number = signal_parse(word);

		if (snapshot_word_is_pause(word)) {
			if (snapshot_pause_parse(command, word, options))
				return -EINVAL;
			continue;
		}
		if (!number)
			return usage_error(command,
					   "--snapshot-on takes a signal such as SIGTERM, 15 or "
					   "RTMIN+1, or 'pause>200ms', not '%s'",
					   word);
		options->kernel.snapshot_signals |= UINT64_C(1) << (number - 1);
	}
	return 0;
}

static int parse_endpoint(const char *command, const char *option, const char *text,
			  struct endpoint *ret)
{
	const char *problem = endpoint_parse(text, ret);

	return problem ? usage_error(command, "%s cannot use '%s': %s", option, text, problem) : 0;
}

int parse_agent(const char *command, const char *origin, const char *text,
		struct watch_options *options)
{
	cleanup(freep) char *problem = agent_settings_parse(text, &options->agent);

	return problem ? usage_error(command, "%s: %s", origin, problem) : 0;
}

static int parse_keep_size(const char *command, const char *option, const char *text, uint64_t *ret)
{
	*ret = size_parse(text);
	if (*ret >= KEEP_BYTES_MIN || !strcasecmp(text, "none"))
		return 0;
	return usage_error(command, "%s takes a size of 64K or more, such as 2G, or none, not '%s'",
			   option, text);
}

static int parse_limit(const char *command, int option, const char *text,
		       struct watch_options *options)
{
	struct retention_limits *limits = &options->keeping.limits;
	bool is_none = !strcasecmp(text, "none");

	switch (option) {
	case OPTION_KEEP_SIZE:
		return parse_keep_size(command, "--keep-size", text, &limits->crash_bytes);
	case OPTION_KEEP_SNAPSHOTS:
		return parse_keep_size(command, "--keep-snapshots", text, &limits->snapshot_bytes);
	case OPTION_KEEP_AGE:
		limits->age_ns = 0;
		if (is_none || (duration_parse(text, 0, &limits->age_ns) && limits->age_ns))
			return 0;
		return usage_error(command,
				   "--keep-age takes a time such as 14d, or none, not '%s'", text);
	case OPTION_RATE_LIMIT:
		if (rate_limit_parse(text, &options->keeping.rate))
			return 0;
		return usage_error(
			command,
			"--rate-limit takes a rate such as 100/h or 5/10m, or none, not '%s'",
			text);
	default:
		options->policy.probe_rate_max = text_to_count(text, INT32_MAX);
		if (is_none || options->policy.probe_rate_max)
			return 0;
		return usage_error(command, "--probe-rate takes hits a second, or none, not '%s'",
				   text);
	}
}

int feature_parse(const char *command, int option, const char *value, struct watch_options *options)
{
	switch (option) {
	case OPTION_DIR:
		options->dir = value;
		return *value ? 0 : usage_error(command, "--dir is empty");
	case OPTION_PRIVATE:
		options->private = true;
		return 0;
	case OPTION_CAPTURE_BUFFER:
		return parse_capture_buffer(command, value, &options->kernel.ring_bytes);
	case OPTION_SNAPSHOT_ON:
		return parse_snapshot_events(command, value, options);
	case OPTION_SNAPSHOT_COOLDOWN:
		return duration_parse(value, NS_PER_S, &options->trace.cooldown_ns)
			       ? 0
			       : usage_error(
					 command,
					 "--snapshot-cooldown takes a time such as 10s, not '%s'",
					 value);
	case OPTION_TRACE:
		return trace_flag_parse(value, options);
	case OPTION_ALLOW_ACTIONS:
		options->trace.rights.may_touch = true;
		return 0;
	case OPTION_JITDUMP:
		options->export.dump_dir = value;
		return *value ? 0 : usage_error(command, "--jitdump is empty");
	case OPTION_JITDUMP_LIMIT:
		return parse_dump_limit(command, value, &options->export.dump_limit);
	case OPTION_PERF_MAP:
		options->export.wants_map = true;
		return 0;
	case OPTION_LISTEN:
		return parse_endpoint(command, "--listen", value, &options->serve.listen);
	case OPTION_METRICS_LISTEN:
		return parse_endpoint(command, "--metrics-listen", value,
				      &options->serve.metrics_listen);
	case OPTION_METRICS_RAW:
		vec_push(&options->serve.raw_patterns, value);
		return *value ? 0 : usage_error(command, "--metrics-raw is empty; '*' selects all");
	case OPTION_TOKEN_FILE:
		options->serve.token_file = value;
		return 0;
	case OPTION_AGENT:
		return parse_agent(command, "--agent", value, options);
	case OPTION_DEBUGINFOD:
		options->debuginfod = true;
		return 0;
	case OPTION_NO_UPROBES:
		options->policy.forbids_probes = true;
		return 0;
	case OPTION_LOG_FORMAT ... OPTION_READ_GROUP:
		return outlet_parse(command, option, value, options);
	case OPTION_CONFIG:
	case OPTION_CHECK_CONFIG:
		return 0;
	default:
		return parse_limit(command, option, value, options);
	}
}

int feature_tell_checked(const struct settings *flags)
{
	log_line("%s%sthe options are good", flags->path ?: "", flags->path ? " and " : "");
	return 0;
}

int feature_check(const char *command, const struct watch_options *options)
{
	if (options->private && export_is_wanted(&options->export))
		return usage_error(command,
				   "--jitdump and --perf-map store names, which --private forbids");
	if (options->policy.forbids_probes &&
	    (options->trace.long_pause_ns || trace_flags_name_methods(options)))
		return usage_error(command, "--no-uprobes forbids what tracing methods and a "
					    "snapshot at a pause need");
	if (options->serve.token_file && !options->serve.listen.size)
		return usage_error(command, "--token-file needs --listen");
	if (options->serve.raw_patterns.count && !serve_is_wanted(&options->serve))
		return usage_error(command, "--metrics-raw needs --listen or --metrics-listen");
	return outlet_check(command, options);
}

void notice_print(const struct report_notice *notice)
{
	const char *state =
		notice->stage == REPORT_HUNG ? ", whose crash handler has not ended," : "";

	if (notice->is_in_journal && notice->path)
		return;
	if (!notice->path)
		return report_print_text(stderr, notice->report,
					 &(struct text_options){ .all = true });

	cleanup(freep) char *headline = report_headline(notice->report);
	fprintf(stderr, "%s\n", headline);
	log_line("the report on process %u%s is %s", notice->process->pid, state, notice->path);
}

#include "cmd/features.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "cmd/options.h"
#include "cmd/trace_flags.h"
#include "report/view.h"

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

int feature_parse(const char *command, int option, char **argv, struct watch_options *options)
{
	switch (option) {
	case OPTION_DIR:
		options->dir = optarg;
		return *optarg ? 0 : usage_error(command, "--dir is empty");
	case OPTION_PRIVATE:
		options->private = true;
		return 0;
	case OPTION_CAPTURE_BUFFER:
		return parse_capture_buffer(command, optarg, &options->kernel.ring_bytes);
	case OPTION_SNAPSHOT_ON:
		return parse_snapshot_events(command, optarg, options);
	case OPTION_SNAPSHOT_COOLDOWN:
		return duration_parse(optarg, NS_PER_S, &options->trace.cooldown_ns)
			       ? 0
			       : usage_error(
					 command,
					 "--snapshot-cooldown takes a time such as 10s, not '%s'",
					 optarg);
	case OPTION_TRACE:
		return trace_flag_parse(optarg, options);
	case OPTION_ALLOW_ACTIONS:
		options->trace.rights.may_touch = true;
		return 0;
	case OPTION_JITDUMP:
		options->export.dump_dir = optarg;
		return *optarg ? 0 : usage_error(command, "--jitdump is empty");
	case OPTION_JITDUMP_LIMIT:
		return parse_dump_limit(command, optarg, &options->export.dump_limit);
	case OPTION_PERF_MAP:
		options->export.wants_map = true;
		return 0;
	case OPTION_LISTEN:
		return parse_endpoint(command, "--listen", optarg, &options->serve.listen);
	case OPTION_METRICS_LISTEN:
		return parse_endpoint(command, "--metrics-listen", optarg,
				      &options->serve.metrics_listen);
	case OPTION_METRICS_RAW:
		vec_push(&options->serve.raw_patterns, optarg);
		return *optarg ? 0
			       : usage_error(command, "--metrics-raw is empty; '*' selects all");
	case OPTION_TOKEN_FILE:
		options->serve.token_file = optarg;
		return 0;
	case OPTION_AGENT:
		return parse_agent(command, "--agent", optarg, options);
	case OPTION_DEBUGINFOD:
		options->debuginfod = true;
		return 0;
	default:
		return usage_bad_option(command, option, argv);
	}
}

int feature_check(const char *command, const struct watch_options *options)
{
	if (options->private && export_is_wanted(&options->export))
		return usage_error(command,
				   "--jitdump and --perf-map store names, which --private forbids");
	if (options->serve.token_file && !options->serve.listen.size)
		return usage_error(command, "--token-file needs --listen");
	if (options->serve.raw_patterns.count && !serve_is_wanted(&options->serve))
		return usage_error(command, "--metrics-raw needs --listen or --metrics-listen");
	return 0;
}

void notice_print(const struct report_notice *notice)
{
	const char *state =
		notice->stage == REPORT_HUNG ? ", whose crash handler has not ended," : "";

	if (!notice->path)
		return report_print_text(stderr, notice->report,
					 &(struct text_options){ .all = true });

	cleanup(freep) char *headline = report_headline(notice->report);
	fprintf(stderr, "%s\n", headline);
	log_line("the report on process %u%s is %s", notice->process->pid, state, notice->path);
}

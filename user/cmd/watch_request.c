#include "cmd/watch_request.h"

#include <string.h>

#include "base/log.h"
#include "cmd/options.h"
#include "cmd/scope_flags.h"
#include "cmd/trace_flags.h"

#define COMMAND "watch"

enum {
	OPTION_EXCLUDE = OPTION_OWN,
	OPTION_RUNTIMES,
	OPTION_DRY_RUN,
};

const char watch_help[] =
	"Usage: jitscope watch -p PID[,PID...] | --cgroup PATH | --all [OPTION...]\n"
	"\n"
	"Reports each crash of processes that are already running. It prints 'ready' once a death\n"
	"would give a whole report. It ends at SIGINT or SIGTERM, or when the -p processes are "
	"gone.\n"
	"\n"
	"  -p, --pid PID[,PID...] the processes to watch; may be repeated\n"
	"  --children             watch their descendants too, present and future\n"
	"  --cgroup PATH          all that run in that cgroup or below it, now or later\n"
	"  --all                  all on the host, in any container\n"
	"  --exclude PATTERN      of those, not one whose program, argument, cgroup or unit "
	"matches\n"
	"  --runtimes LIST        of those, only these, as in hotspot,coreclr,mono,native\n"
	"  --dry-run              list what would be watched and probed, and do "
	"nothing\n" FEATURES_HELP;

static const struct option options[] = {
	FEATURE_OPTIONS,
	SCOPE_OPTIONS,
	{ "exclude", required_argument, NULL, OPTION_EXCLUDE },
	{ "runtimes", required_argument, NULL, OPTION_RUNTIMES },
	{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
	{ 0 },
};

const struct syntax watch_syntax = {
	COMMAND,
	":hp:",
	options,
	OPTION_CONFIG,
	(const int[]){ FLAG_ONLY_FEATURES, OPTION_DRY_RUN, 0 },
	(const int[]){ OPTION_PID, OPTION_CHILDREN, OPTION_CGROUP, OPTION_ALL, 0 },
};

/* Those of a watcher that is left alone for months. */
static void options_set_wide_defaults(struct watch_options *options)
{
	const uint64_t hour_ns = 3600 * NS_PER_S;

	options->keeping =
		(struct keeping){ { 1 << 30, 256 << 20, hour_ns * 24 * 30 }, { 100, hour_ns } };
	options->policy.probe_rate_max = PROBE_RATE_DEFAULT;
	options->kernel.has_host_scope = true;
}

static int parse_runtimes(const char *list, struct policy *policy)
{
	cleanup(freep) char *words = xstrdup(list);
	char *rest = words, *word;
	unsigned omitted = policy->omitted_runtimes ?: UINT32_MAX;

	while ((word = strsep(&rest, ", "))) {
		if (*word && !policy_runtime_bit(word))
			break;
		omitted &= ~policy_runtime_bit(word);
	}
	if (word || omitted == UINT32_MAX)
		return usage_error(
			COMMAND,
			"--runtimes takes a list such as hotspot,coreclr,mono,native, not '%s'",
			word ?: list);
	policy->omitted_runtimes = omitted;
	return 0;
}

static int request_apply(void *context, int option, const char *value)
{
	struct watch_request *request = context;

	switch (option) {
	case OPTION_EXCLUDE:
		vec_push(&request->options.policy.excludes, xstrdup(value));
		return *value ? 0 : usage_error(COMMAND, "--exclude is empty");
	case OPTION_RUNTIMES:
		return parse_runtimes(value, &request->options.policy);
	case OPTION_DRY_RUN:
		request->is_dry_run = true;
		return 0;
	default:
		return option_is_of_scope(option)
			       ? scope_parse(COMMAND, option, value, &request->scope)
			       : feature_parse(COMMAND, option, value, &request->options);
	}
}

static int request_check(struct watch_request *request)
{
	const struct policy *policy = &request->options.policy;
	bool is_wide = scope_is_wide(&request->scope);

	if (!is_wide && !request->scope.pids.count)
		return usage_error(COMMAND,
				   "name the processes to watch with -p, --cgroup or --all");
	if (!is_wide && (policy->excludes.count || policy->omitted_runtimes))
		return usage_error(COMMAND, "--exclude and --runtimes need --cgroup or --all");
	vec_foreach(pid, &request->scope.pids) {
		cleanup(freep) char *program = xasprintf("/proc/%u/exe", *pid);

		trace_flags_see_program(program, &request->options);
	}
	return feature_check(COMMAND, &request->options) ?: trace_flags_check(&request->options);
}

int watch_request_init(const struct settings *flags, const char *operand, struct watch_request *ret)
{
	*ret = (struct watch_request){ .options = FEATURE_DEFAULTS };

	int err = settings_read_file(&watch_syntax, flags, &ret->settings);
	if (settings_have(&ret->settings, OPTION_ALL) ||
	    settings_have(&ret->settings, OPTION_CGROUP))
		options_set_wide_defaults(&ret->options);
	err = err ?: settings_apply(&ret->settings, request_apply, ret);
	if (err || trace_flags_ask_help(&ret->options))
		return err;
	return scope_check(COMMAND, &ret->scope, operand) ?: request_check(ret);
}

void watch_request_deinit(struct watch_request *request)
{
	scope_deinit(&request->scope);
	watch_options_deinit(&request->options);
	settings_deinit(&request->settings);
}

static bool option_can_change(int option)
{
	return option == OPTION_EXCLUDE || option == OPTION_RUNTIMES ||
	       (option >= OPTION_NO_UPROBES && option <= OPTION_RATE_LIMIT);
}

void watch_request_tell_fixed(const struct watch_request *running,
			      const struct watch_request *wanted)
{
	for (const struct option *option = options; option->name; option++)
		if (!option_can_change(option->val) &&
		    !settings_agree(&running->settings, &wanted->settings, option->val))
			log_line("the change of '%s' needs a restart%s", option->name,
				 option->val == OPTION_TRACE ? ", or 'jitscope trace set'" : "");
}

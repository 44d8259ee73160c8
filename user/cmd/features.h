/* The options that `run` and `watch` share. */
#pragma once

#include <getopt.h>

#include "base/clock.h"
#include "cmd/commands.h"
#include "cmd/settings.h"
#include "kernel/kernel.h"
#include "watch/watcher.h"

enum feature_option {
	OPTION_DIR = 256,
	OPTION_PRIVATE,
	OPTION_CAPTURE_BUFFER,
	OPTION_DEBUGINFOD,
	OPTION_SNAPSHOT_ON,
	OPTION_SNAPSHOT_COOLDOWN,
	OPTION_TRACE,
	OPTION_ALLOW_ACTIONS,
	OPTION_JITDUMP,
	OPTION_JITDUMP_LIMIT,
	OPTION_PERF_MAP,
	OPTION_LISTEN,
	OPTION_METRICS_LISTEN,
	OPTION_METRICS_RAW,
	OPTION_TOKEN_FILE,
	OPTION_AGENT,
	OPTION_LOG_FORMAT,
	OPTION_ON_CRASH,
	OPTION_ON_CRASH_TIMEOUT,
	OPTION_ON_CRASH_JOBS,
	OPTION_REDACT,
	OPTION_READ_GROUP,
	OPTION_CONFIG,
	OPTION_CHECK_CONFIG,
	OPTION_NO_UPROBES, /* from here to the rate limit, a running watcher can change them */
	OPTION_PROBE_RATE,
	OPTION_KEEP_SIZE,
	OPTION_KEEP_SNAPSHOTS,
	OPTION_KEEP_AGE,
	OPTION_RATE_LIMIT,
	OPTION_OWN, /* the first that a command may use */
};

#define FLAG_ONLY_FEATURES OPTION_CONFIG, OPTION_CHECK_CONFIG, 'h'

/* clang-format off */
#define FEATURE_OPTIONS \
	{ "dir", required_argument, NULL, OPTION_DIR }, \
	{ "private", no_argument, NULL, OPTION_PRIVATE }, \
	{ "capture-buffer", required_argument, NULL, OPTION_CAPTURE_BUFFER }, \
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD }, \
	{ "snapshot-on", required_argument, NULL, OPTION_SNAPSHOT_ON }, \
	{ "snapshot-cooldown", required_argument, NULL, OPTION_SNAPSHOT_COOLDOWN }, \
	{ "trace", required_argument, NULL, OPTION_TRACE }, \
	{ "allow-actions", no_argument, NULL, OPTION_ALLOW_ACTIONS }, \
	{ "jitdump", required_argument, NULL, OPTION_JITDUMP }, \
	{ "jitdump-limit", required_argument, NULL, OPTION_JITDUMP_LIMIT }, \
	{ "perf-map", no_argument, NULL, OPTION_PERF_MAP }, \
	{ "listen", required_argument, NULL, OPTION_LISTEN }, \
	{ "metrics-listen", required_argument, NULL, OPTION_METRICS_LISTEN }, \
	{ "metrics-raw", required_argument, NULL, OPTION_METRICS_RAW }, \
	{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE }, \
	{ "agent", required_argument, NULL, OPTION_AGENT }, \
	{ "log-format", required_argument, NULL, OPTION_LOG_FORMAT }, \
	{ "on-crash", required_argument, NULL, OPTION_ON_CRASH }, \
	{ "on-crash-timeout", required_argument, NULL, OPTION_ON_CRASH_TIMEOUT }, \
	{ "on-crash-jobs", required_argument, NULL, OPTION_ON_CRASH_JOBS }, \
	{ "redact", required_argument, NULL, OPTION_REDACT }, \
	{ "read-group", required_argument, NULL, OPTION_READ_GROUP }, \
	{ "config", required_argument, NULL, OPTION_CONFIG }, \
	{ "check-config", no_argument, NULL, OPTION_CHECK_CONFIG }, \
	{ "no-uprobes", no_argument, NULL, OPTION_NO_UPROBES }, \
	{ "probe-rate", required_argument, NULL, OPTION_PROBE_RATE }, \
	{ "keep-size", required_argument, NULL, OPTION_KEEP_SIZE }, \
	{ "keep-snapshots", required_argument, NULL, OPTION_KEEP_SNAPSHOTS }, \
	{ "keep-age", required_argument, NULL, OPTION_KEEP_AGE }, \
	{ "rate-limit", required_argument, NULL, OPTION_RATE_LIMIT }, \
	{ "help", no_argument, NULL, 'h' }

#define FEATURES_HELP \
	"  --dir DIR              store reports in DIR/crashes (default " DEFAULT_DIR ")\n" \
	"  --private              store no names, paths or messages\n" \
	"  --redact LIST          keep any of args, messages, paths and names out of all output\n" \
	"  --read-group GROUP     let that group read the reports\n" \
	"  --log-format FORMAT    each report's entry: text, json on stdout, or journal (default in a unit)\n" \
	"  --on-crash PROGRAM     run it with the path of each crash's report, and no shell\n" \
	"  --on-crash-timeout TIME  kill it after that long (default 30s)\n" \
	"  --on-crash-jobs N      run at most N at once (default 4)\n" \
	"  --snapshot-on EVENT    store all threads at a signal or a pause, as in TERM,USR1 or 'pause>200ms'\n" \
	"  --snapshot-cooldown TIME  the least time between two pauses' snapshots (default 1m)\n" \
	"  --trace OPTIONS        what to trace, as OpenJ9's -Xtrace takes it; '--trace help' lists them\n" \
	"  --allow-actions        let triggers dump, stop or end a process, as they always may under run\n" \
	"  --listen [HOST:]PORT   serve the dashboard, the API and /metrics; HOST is loopback if left out\n" \
	"  --token-file FILE      the token that the dashboard and the API need (default: a new one)\n" \
	"  --metrics-listen ADDR  serve /metrics alone, as in 0.0.0.0:9401\n" \
	"  --metrics-raw PATTERN  add the runtime's own counters that match to /metrics\n" \
	"  --agent SETTINGS       send counters as Mono's agent does, as in address=HOST:PORT,frequency=5\n" \
	"  --jitdump DIR          write each runtime's code and lines to DIR/jit-PID.dump, for perf\n" \
	"  --jitdump-limit SIZE   the most for one such file, as in 200M (default 1G)\n" \
	"  --perf-map             keep the names of that code in /tmp/perf-PID.map\n" \
	"  --capture-buffer SIZE  kernel memory for stacks: 4M, 8M, ... 1G (default 64M)\n" \
	"  --debuginfod           fetch debug files from the servers in $DEBUGINFOD_URLS\n" \
	"  --no-uprobes           put no probe into any process\n" \
	"  --config FILE          read these options, one a line, as in 'dir = /srv/jitscope'; flags win\n" \
	"  --check-config         check the options and that file, and do nothing\n" \
	"\n" \
	"These take 'none' too. That is their default, but with 'watch --all' and '--cgroup':\n" \
	"  --keep-size SIZE       the most for crash reports, shared fairly between services (1G)\n" \
	"  --keep-snapshots SIZE  the most for snapshots (256M)\n" \
	"  --keep-age TIME        remove reports that are older (30d)\n" \
	"  --rate-limit N/TIME    the most reports of one bug in one service (100/h)\n" \
	"  --probe-rate N         shed a probe that is hit more than N times a second (20000)\n" \
	"\n" \
	"  -h, --help             print this help\n"
/* clang-format on */

#define FEATURE_DEFAULTS                                                                     \
	{                                                                                    \
		.dir = DEFAULT_DIR, .kernel.ring_bytes = RING_BYTES_DEFAULT,                 \
		.export.dump_limit = DUMP_BYTES_DEFAULT, .trace.cooldown_ns = 60 * NS_PER_S, \
		.hook = { NULL, 30 * NS_PER_S, 4 }, .read_group = NO_GROUP                   \
	}

/* `value` must outlive the options. A usage error is logged. */
int feature_parse(const char *command, int option, const char *value,
		  struct watch_options *options);

/* Says that --check-config found nothing wrong, and returns the exit status. */
int feature_tell_checked(const struct settings *flags);

int parse_dump_limit(const char *command, const char *text, uint64_t *ret);

/* `origin` is the option or variable that the settings came from. A usage error is logged. */
int parse_agent(const char *command, const char *origin, const char *text,
		struct watch_options *options);

/* Call it after the last option. A conflict is a usage error, and is logged. */
int feature_check(const char *command, const struct watch_options *options);

/* Prints the headline and where the report is; or, if it could not be stored, all of it. */
void notice_print(const struct report_notice *notice);

/* Typed text, and the text of /proc. The input's first byte chooses a row of `parsers`. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "base/text.h"
#include "board/agent_settings.h"
#include "cmd/watch_request.h"
#include "harness.h"
#include "live/maps.h"
#include "scope/cgroup.h"
#include "trace/options.h"
#include "trace/properties.h"
#include "trace/what.h"

/* The settings as text, or NULL if the options are refused. */
static char *trace_settings_of(const char *options)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { .settings = settings, .problem = &problem, .dir_fd = -1 };

	trace_settings_init(settings);
	if (!trace_options_parse(&parser, options)) {
		require(problem.message);
		return NULL;
	}
	free(trace_settings_check(settings, &(struct trace_rights){ .has_hook = true }));
	trace_settings_hint(settings);
	return trace_settings_text(settings, ",");
}

static void parse_trace_options(const char *text)
{
	/* That option would open any file that the input names. */
	if (strcasestr(text, "properties"))
		return;

	cleanup(freep) char *printed = trace_settings_of(text);
	cleanup(freep) char *again = printed ? trace_settings_of(printed) : NULL;

	require(!printed || (again && strcmp(printed, again) == 0));
}

static void parse_properties(const char *text)
{
	cleanup(closep) int fd = file_from_bytes(text, strlen(text));
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
	cleanup(freep) char *decoded = NULL;

	if (properties_read(AT_FDCWD, path, &decoded))
		return;
	for (char *rest = decoded, *line; (line = properties_next_line(&rest));)
		require(!strpbrk(line, "\r\n"));
}

static void parse_agent_settings(const char *text)
{
	cleanup(agent_settings_deinit) struct agent_settings settings = { 0 };

	/* That setting would send the input to the resolver of host names. */
	if (strcasestr(text, "address"))
		return;

	cleanup(freep) char *problem = agent_settings_parse(text, &settings);
	require(problem || (settings.hz >= 1 && settings.hz <= AGENT_HZ_MAX));
}

static void parse_moment(const char *text)
{
	uint64_t ns;

	moment_parse(text, 1773316800 * NS_PER_S, &ns);
}

static void parse_quantity(const char *text)
{
	uint64_t ns;

	size_parse(text);
	require(text_to_count(text, 100) <= 100);
	require(!duration_parse(text, NS_PER_MS, &ns) || ns <= 3660ULL * 86400 * NS_PER_S);
}

static void parse_maps(const char *text)
{
	cleanup(fclosep) FILE *file = fmemopen((char *)text, strlen(text), "r");
	cleanup(maps_deinit) struct maps maps = { 0 };

	if (file && maps_read(file, &(struct maps_links){ "/jail/bin/app", "/jail" }, &maps))
		maps_find_area(&maps, 0x400800);
}

static void parse_for_terminal(const char *text)
{
	cleanup(freep) char *safe = text_for_terminal(text);
	cleanup(freep) char *valid = text_from_bytes(safe);

	require(strcmp(safe, valid) == 0);
	for (const char *at = safe; *at; at++)
		require((uint8_t)*at >= ' ' && *at != 0x7f);
}

static void parse_config(const char *text)
{
	cleanup(settings_deinit) struct settings settings = { .text = xstrdup(text) };
	struct rate_limit rate;

	settings_add_lines(&watch_syntax, settings.text, &settings);
	vec_foreach(setting, &settings.list) {
		require(!setting->value || *setting->value);
		if (setting->value && rate_limit_parse(setting->value, &rate))
			require(!rate.count || rate.period_ns);
	}
}

static void parse_cgroup(const char *text)
{
	cleanup(freep) char *unit = cgroup_unit(text);
	cleanup(freep) char *container = cgroup_container_id(text);

	require((!unit || strstr(text, unit)) && (!container || strstr(text, container)));
}

/* New rows go last, so that a corpus keeps its meaning. */
static const struct {
	void (*parse)(const char *text);
	const char *seeds[6];
} parsers[] = {
	{ parse_trace_options,
	  { "-Xtrace:none,maximal={all{level3},!thread.0-1},iprint=mt{entry},count=tpnid(gc.0)",
	    "methods={a/b*.c(),!*.get*},trigger=method{a.b,snap,jstacktrace,10,2},suspend",
	    "trigger=tpnid{gc.0,javadump,1},group{pauses,resume},trigger=!group{pauses}",
	    "output={t#.trc,64k,3},exception.output=e.trc,1m,buffers=2m,nodynamic,sleeptime=5s",
	    "resumecount=2,minimal=j9mm{gclogger},maxstringlength=0,external,stackdepth=4" } },
	{ parse_properties,
	  { "\xef\xbb\xbfprint=gc # why\r\n// none\nnone", "\xff\xfe!!=\xd8!\xdc" } },
	{ parse_agent_settings,
	  { "frequency=10, counters=Mono JIT/Compiled methods;Mono GC/a/b" } },
	{ parse_moment, { "15m", "20:59:30", "2026-03-12 21:01", "2026-03-12T10:30:00-01:30" } },
	{ parse_quantity, { "0.2ms", "250", "2MiB", "3d" } },
	{ parse_maps,
	  { "00400000-00401000 r-xp 00001000 08:01 12 /jail/bin/app\n"
	    "00401000-00402000 r--p 00000000 08:01 13 /jail/a\\012b (deleted)\n"
	    "00500000-00501000 rwxp 00000000 00:00 0 \n"
	    "7ffd0000-7ffd2000 r-xp 00000000 00:00 0 [vdso]\n" } },
	{ parse_for_terminal, { "caf\xc3\xa9 \x1b[2J \xc2\x9b \xf0\x9f\x98\x80 \xff" } },
	{ parse_config, { "all\r\n--Dir = '/a b' # c\nprivate=no\nrate_limit 5/10m" } },
	{ parse_cgroup,
	  { "/a.slice/"
	    "docker-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope",
	    "/a.slice/b.service/libpod-conmon-1" } },
};

void harness_prepare(void)
{
	for (size_t row = 0; row < ARRAY_SIZE(parsers); row++) {
		const char *const *seeds = parsers[row].seeds;

		for (size_t i = 0; i < ARRAY_SIZE(parsers[row].seeds) && seeds[i]; i++)
			harness_seed_kind(row, seeds[i], strlen(seeds[i]));
	}
}

void harness_run(const uint8_t *data, size_t size)
{
	if (!size || data[0] >= ARRAY_SIZE(parsers))
		return;

	cleanup(freep) char *text = must_alloc(strndup((const char *)data + 1, size - 1));
	parsers[data[0]].parse(text);
}

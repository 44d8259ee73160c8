/* The option language, the changes to a running watcher, and the times and sizes in both. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/clock.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "fuzz.h"
#include "trace/changes.h"
#include "trace/options.h"
#include "trace/what.h"

static const char *const samples[] = {
	"-Xtrace:none,maximal={all{level3},!thread.0-1},iprint=mt{entry},count=tpnid(gc.0)",
	"methods={a/b*.c(),!*.get*},trigger=method{a.b,snap,jstacktrace,10,2},suspend",
	"trigger=tpnid{gc.0,javadump,1},group{pauses,resume},trigger=!group{pauses},stackdepth=4",
	"output={t#.trc,64k,3},exception.output=e.trc,1m,buffers=2m,nodynamic,sleeptime=5s",
	"resumecount=2,minimal=j9mm{gclogger},none=signal,maxstringlength=0,external",
};

/* The settings as text, or NULL if the options are refused. */
static char *settings_text(const char *options)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { settings, &problem, .dir_fd = -1 };

	trace_settings_init(settings);
	if (trace_options_parse(&parser, options))
		return trace_settings_text(settings, ",");
	assert_non_null(problem.message);
	return NULL;
}

static void what_it_prints_leads_to_the_same_settings(void **state)
{
	struct fuzz fuzz = { .state = 9 };
	unsigned taken = 0, rounds = 5000;

	(void)state;
	for (unsigned round = 0; round < rounds; round++) {
		const char *sample = samples[round % ARRAY_SIZE(samples)];
		size_t size;
		cleanup(freep) uint8_t *bytes = fuzz_mutate(&fuzz, sample, strlen(sample), &size);
		cleanup(freep) char *options =
			round < ARRAY_SIZE(samples) ? xstrdup(sample)
						    : xasprintf("%.*s", (int)size, (char *)bytes);
		cleanup(freep) char *text = settings_text(options);
		cleanup(freep) char *again = text ? settings_text(text) : NULL;

		assert_true(text || round >= ARRAY_SIZE(samples));
		if (text && (!again || strcmp(text, again) != 0))
			fail_msg("%s gives %s, and that %s", options, text, again ?: "is refused");
		taken += !!text;
	}
	assert_in_range(taken, rounds / 100, rounds - rounds / 100);
}

static void assert_printed_as(const char *options, const char *part)
{
	cleanup(freep) char *text = settings_text(options);
	cleanup(freep) char *again = settings_text(text ?: "");

	assert_non_null(strstr(text ?: "", part));
	assert_string_equal(again ?: "", text);
}

static void a_method_with_a_dot_or_colon_keeps_its_class(void **state)
{
	(void)state;
	assert_printed_as("methods=Shop.Cart:IDisposable.Dispose",
			  "{Shop/Cart::IDisposable.Dispose}");
	assert_printed_as("trigger=method{a:b:c,snap}", "{a::b:c,snap}");
	assert_printed_as("methods=Shop.Cart:Add", "{Shop/Cart.Add}");
}

static void change(struct changes *changes, const char *options, uint64_t end_ns)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(trace_problem_deinit) struct trace_problem problem = { 0 };
	struct parser parser = { settings, &problem, .dir_fd = -1, .is_running = true };

	assert_true(changes_add(changes, &parser, options, &(struct trace_rights){ 0 }, end_ns));
}

static void assert_settings(const struct changes *changes, const char *options)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(freep) char *expected = settings_text(options);

	changes_apply(changes, settings);

	cleanup(freep) char *actual = trace_settings_text(settings, ",");
	assert_string_equal(actual, expected);
}

static void a_change_that_runs_out_leaves_the_others(void **state)
{
	cleanup(freep) struct trace_settings *settings = xzalloc(sizeof(*settings));
	cleanup(freep) struct changes *changes = xzalloc(sizeof(*changes));

	(void)state;
	trace_settings_init(settings);
	changes_init(settings, changes);
	change(changes, "none,trigger=tpnid{gc.0,snap}", 20);
	change(changes, "print=jit", 10);
	change(changes, "count=gc,trigger=!tpnid{gc.0}", UINT64_MAX);
	assert_settings(changes, "none,print=jit,count=gc");
	assert_null(changes_expire(changes, 9));
	assert_int_equal(changes_next_end_ns(changes), 10);

	free(must_alloc(changes_expire(changes, 10)));
	assert_settings(changes, "none,count=gc");
	free(must_alloc(changes_expire(changes, 30)));
	assert_settings(changes, "count=gc");
	assert_int_equal(changes_next_end_ns(changes), UINT64_MAX);
	changes_deinit(changes);
}

static void moments(void **state)
{
	const uint64_t noon_s = 1773316800; /* 2026-03-12 12:00 UTC, which is 21:00 in this zone */
	static const struct {
		const char *text;
		int64_t after_noon_s;
	} good[] = {
		{ "15m", -900 },
		{ "20:59:30", -30 },
		{ "21:01", 60 - 86400 },
		{ "2026-03-12", -21 * 3600 },
		{ "2026-03-12 21:01", 60 },
		{ "2026-03-12T12:00:01Z", 1 },
		{ "2026-03-12T10:30:00-01:30", 0 },
	};
	static const char *const bad[] = { "",		 "15",	     "-1m",  "25:00",
					   "2026-13-01", "12:00 pm", "1e99h" };
	uint64_t ns;

	(void)state;
	setenv("TZ", "JST-9", true);
	tzset();
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_true(moment_parse(good[i].text, noon_s * NS_PER_S, &ns));
		assert_int_equal(ns, (noon_s + good[i].after_noon_s) * NS_PER_S);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (moment_parse(bad[i], noon_s * NS_PER_S, &ns))
			fail_msg("'%s' was taken", bad[i]);

	/* From 20:59, a minute ago. */
	const uint64_t now_ns = noon_s * NS_PER_S, start_ns = now_ns - 60 * NS_PER_S;
	assert_true(moment_parse_end("21:01", now_ns, start_ns, &ns));
	assert_int_equal(ns, now_ns + 60 * NS_PER_S);
	assert_true(moment_parse_end("20:59:30", now_ns, start_ns, &ns));
	assert_int_equal(ns, now_ns - 30 * NS_PER_S);
	assert_true(moment_parse_end("15m", now_ns, start_ns, &ns));
	assert_int_equal(ns, now_ns - 900 * NS_PER_S);
}

static void quantities(void **state)
{
	uint64_t ns;

	(void)state;
	assert_true(duration_parse("0.2ms", 0, &ns));
	assert_int_equal(ns, 200000);
	assert_true(duration_parse("250", NS_PER_MS, &ns));
	assert_int_equal(ns, 250 * NS_PER_MS);
	assert_false(duration_parse("250", 0, &ns));
	assert_false(duration_parse("nans", 0, &ns));
	assert_int_equal(size_parse("2MiB"), 2 << 20);
	assert_int_equal(size_parse("17179869185g"), 0);
	assert_int_equal(size_parse("5000000000"), 5000000000);
	assert_int_equal(size_parse("5000000000 apples"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_it_prints_leads_to_the_same_settings),
		cmocka_unit_test(a_method_with_a_dot_or_colon_keeps_its_class),
		cmocka_unit_test(a_change_that_runs_out_leaves_the_others),
		cmocka_unit_test(moments),
		cmocka_unit_test(quantities),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

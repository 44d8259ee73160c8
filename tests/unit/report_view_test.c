/* The text and Mono forms, and private mode. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glob.h>
#include <string.h>
#include <unistr.h>

#include "base/json.h"
#include "fuzz.h"
#include "report/file.h"
#include "report/fingerprint.h"
#include "report/private.h"
#include "report/summary.h"
#include "report/text_page.h"
#include "report_samples.h"

static const struct text_options plain = { 0 }, everything = { .all = true };

static json_t *thread_at(const json_t *report, size_t index)
{
	return json_array_get(json_object_get(report, "threads"), index);
}

static size_t count_lines(const char *text, const char *end)
{
	size_t count = 0;

	for (; text < end; text++)
		count += *text == '\n';
	return count;
}

static void assert_fits_page(const char *text)
{
	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		assert_in_range(end - text, 0, PAGE_COLUMNS);
}

static void test_first_screen(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_load();
	struct text_options options = { .history = { .count = 7, .since = 1773283860 } };
	cleanup(freep) char *text = sample_text(report, options);

	(void)state;
	assert_contains(
		text,
		"CRASH  checkout-api: SIGSEGV, read of 0x10, in read_field (libcsv.so) called from "
		"managed code\n"
		"When   2026-03-12 03:14:07 UTC, 4m12s after start; exit status 134; seen 7 times "
		"since 02:51\n"
		"What   /usr/bin/mono-sgen, pid 48211 (1 in its container), Mono 6.8.0.105, on "
		"shop-web-3\n"
		"\n"
		"Crashed thread \"importer\", tid 48230\n"
		"  #0  native  read_field                                   field.h:17, inlined\n"
		"  #1  native  parse_row                                    row.c:212 "
		"(libcsv.so)\n");
	assert_contains(text, "3 threads: worker-*\n");
	assert_contains(text, "\nCaptured 6 of 6 threads; nothing lost.\n");
	assert_lacks(text, "\033");
	assert_fits_page(text);
}

static void test_headlines(void **state)
{
	static const char *const cases[][3] = {
		{ "'kind': 'fault', 'signal': 'SIGSEGV', 'address': '0x8', 'access': 'write'",
		  "libc.so.6+0x1;a!f(int)", "SIGSEGV, write to 0x8, in libc.so.6 called from f" },
		{ "'kind': 'fault', 'signal': 'SIGSEGV', 'address': '0x0', 'access': 'execute'",
		  "native;a!f", "SIGSEGV, jump to 0x0, in f (a)" },
		{ "'kind': 'fault', 'signal': 'SIGBUS', 'address': '0x8'", "", "SIGBUS at 0x8" },
		{ "'kind': 'abort'", "libc.so.6+0x1;libc.so.6!abort;a!f", "abort in f (a)" },
		{ "'kind': 'assertion'", "m+0x1;@System.Environment:FailFast (string);@A:F ()",
		  "assertion failed in A:F" },
		{ "'kind': 'unhandled-exception', 'exception_type': 'N.E'", "@A:F (int)",
		  "unhandled N.E in A:F" },
		{ "'kind': 'stack-overflow'", "1x99*@A:F ()", "stack overflow in A:F" },
		{ "'kind': 'killed', 'signal': 'SIGKILL', 'sender': {'pid': 7, 'name': 'sh'}",
		  "a!f", "killed by SIGKILL from sh (pid 7)" },
		{ "'kind': 'abort', 'signal': 'SIGABRT', 'sender': {'uid': 0}", "a!f",
		  "killed by SIGABRT from another process" },
		{ "'kind': 'out-of-memory'",
		  "libjvm.so!report_java_out_of_memory(char const*);libjvm.so+0x1;stub;"
		  "@java.util.Arrays.copyOf;~@a.B.grow;@a.B.main",
		  "out of memory in a.B.grow" },
		{ "'kind': 'fault', 'signal': 'SIGSEGV'",
		  "libjvm.so!Unsafe_PutInt;@sun.misc.Unsafe.putInt;@a.B.poke",
		  "SIGSEGV in libjvm.so called from a.B.poke" },
		{ "'kind': 'fault', 'signal': 'SIGSEGV'", "libjvm.so!Node::dump;libjvm.so!Compile",
		  "SIGSEGV in Node::dump (libjvm.so)" },
		{ "'kind': 'oom-kill'", "a!f", "killed by the kernel for lack of memory" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cleanup(json_decrefp) json_t *report = sample_crash(cases[i][0], cases[i][1]);
		cleanup(freep) char *headline = report_headline(report);
		cleanup(freep) char *expected = xasprintf("CRASH  checkout-api: %s", cases[i][2]);

		assert_string_equal(headline, expected);
	}
}

static void test_messages_and_cycles(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_crash(
		"'kind': 'stack-overflow', 'handler': 'hung', 'message': 'one\\r\\ntwo', "
		"'inner': [{'exception_type': 'E', 'message': 'deep'}]",
		"a!f;2x4000*a!g;a!h;gap;a!main");
	cleanup(freep) char *text = sample_text(report, plain);

	(void)state;
	assert_contains(text, "\nWhy    one\n       two\n       caused by E: deep\nWhen");
	assert_contains(text, "its crash handler hung");
	assert_contains(text, "frames #1 to #2 occur 4,000 times in a row");
	assert_contains(text, "Captured 6 of 6 threads; 1 stack incomplete.");
}

static void test_main_thread_leads_a_kill(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_crash("'kind': 'killed'", "a!f");

	(void)state;
	json_object_del(thread_at(report, 0), "crashed");

	cleanup(freep) char *text = sample_text(report, plain);
	assert_contains(text, "\n\nMain thread \"mono\", tid 48211");
	assert_lacks(text, "Crashed");
}

static void test_long_stack_shows_both_ends_on_the_first_screen(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_crash("'kind': 'abort'", "");

	(void)state;
	for (int i = 0; i < 1000; i++)
		json_array_append_new(
			json_object_get(thread_at(report, 0), "frames"),
			sample_parse("{'kind': 'native', 'name': 'f%d_%0*d', 'file': 'a.c'}", i,
				     i % 200, 0));

	cleanup(freep) char *text = sample_text(report, plain);
	cleanup(freep) char *all = sample_text(report, everything);
	assert_contains(text, "f999_");
	assert_in_range(count_lines(text, strstr(text, "f999_")), 0, PAGE_LINES - 1);
	assert_lacks(text, "f500_");
	assert_fits_page(text);
	assert_contains(all, "f500_");
}

static json_t *crowd_new(int stacks)
{
	json_t *report = sample_load();

	for (int i = 0; i < 4000; i++)
		json_array_append_new(
			json_object_get(report, "threads"),
			sample_parse("{'tid': %d, 'name': 'pool-1-thread-%d', 'frames': "
				     "[{'kind': 'native', 'address': '0x%x'}]}",
				     100000 + i, i, i % stacks));
	return report;
}

static void test_many_threads_stay_short(void **state)
{
	cleanup(json_decrefp) json_t *alike = crowd_new(3);
	cleanup(json_decrefp) json_t *unlike = crowd_new(4000);
	cleanup(freep) char *text = sample_text(alike, plain);
	cleanup(freep) char *all = sample_text(alike, everything);
	cleanup(freep) char *varied = sample_text(unlike, plain);

	(void)state;
	assert_contains(text, "1,334 threads: pool-1-thread-*\n");
	assert_in_range(count_lines(text, strchr(text, '\0')), 0, 60);
	assert_contains(all, "\"pool-1-thread-3999\", tid 103999");
	assert_contains(all, "rax 0x10");
	assert_contains(varied, "... 3,963 more threads");
}

static void test_losses_are_told(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_load();

	(void)state;
	json_object_update_new(
		report, sample_parse("{'complete': false, 'capture': {'threads_expected': 9, "
				     "'threads_captured': 6, 'lost_records': 2}, 'warnings': "
				     "[{'code': 'w', 'message': 'ring full'}]}"));
	json_object_set_new(thread_at(report, 1), "incomplete",
			    sample_parse("{'code': 'c', 'message': 'bad CFI'}"));

	cleanup(freep) char *text = sample_text(report, plain);
	assert_contains(text, "the rest is missing: bad CFI\n");
	assert_contains(text, "Warning: ring full\nCaptured 6 of 9 threads; 3 threads missing; "
			      "2 records lost; 1 stack incomplete.\n  1 stack: bad CFI\n");
}

static void test_wide_characters_are_fitted(void **state)
{
	(void)state;
	for (size_t width = 3; width < 20; width++) {
		cleanup(freep) char *fitted = page_fit("中文中文a中文中文中文中文", width);

		assert_in_range(page_width(fitted), width - 2, width);
	}
}

static void test_private_keeps_only_what_is_listed(void **state)
{
	static const char *const secrets[] = {
		"Shop",	  "shop",      "checkout", "csv",    "importer",
		"worker", "parse_row", "/",	   "secret", "\"line\"",
	};
	cleanup(json_decrefp) json_t *report = sample_load();

	(void)state;
	json_object_update_new(
		report,
		sample_parse(
			"{'later': 'secret', 'warnings': [{'code': 'kept', 'message': 'secret'}], "
			"'cause': {'kind': 'fault', 'address': 'secret', 'message': 'secret', "
			"'inner': [{'exception_type': "
			"'secret'}], 'sender': {'pid': {'a': 'secret'}, 'name': 'secret'}}}"));
	report_make_private(report);

	cleanup(freep) char *json = sample_print(report_print_json, report);
	cleanup(freep) char *text = sample_text(report, plain);
	for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
		assert_lacks(json, secrets[i]);
	assert_contains(json, "\"private\": true");
	assert_contains(json, "3f2a9c1b77d04e5a8b6c1d2e3f405162738495a6");
	assert_contains(text, "native  3f2a9c1b77d0+0x1139");
	assert_contains(text, "mono    method 0x6000003       IL_0050 (MVID 12855451)");
	assert_contains(text, "Warning: kept");
}

/* Takes `expected`. */
static void assert_json(const json_t *actual, json_t *expected)
{
	if (!json_equal(actual, expected))
		fail_msg("got %s", sample_print(report_print_json, actual));
	json_decref(expected);
}

static void test_mono_form(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_load();

	(void)state;
	json_object_set_new(report, "cause",
			    sample_parse("{'kind': 'assertion', 'message': 'a\\nb'}"));

	cleanup(freep) char *text = sample_print(report_print_mono, report);
	cleanup(json_decrefp) json_t *mono = json_loads(text, 0, NULL);
	const json_t *thread = thread_at(mono, 0);
	const json_t *managed = json_object_get(thread, "managed_frames");

	assert_string_equal(json_get_text(mono, "assertion_message"), "a");
	assert_string_equal(json_get_text(json_object_get(mono, "memory"), "major_gc_time"),
			    "4855");
	assert_json(
		json_object_get(thread, "ctx"),
		sample_parse("{'IP': '0x7f10a1e01139', 'SP': '0x7f10a0ffe6f0', 'BP': '(nil)'}"));
	assert_string_equal(json_get_text(json_array_get(managed, 0), "token"), "0x00000");
	assert_json(
		json_array_get(managed, 1),
		sample_parse(
			"{'is_managed': 'true', 'guid': '12855451-A958-4FA8-88F9-E2B8DEC357D2', "
			"'token': '0x6000003', 'native_offset': '0x50', 'method_name': 'Import', "
			"'assembly': 'Shop', 'filename': 'Shop.exe', 'il_offset': '0x00050'}"));
	assert_json(json_array_get(json_object_get(thread, "unmanaged_frames"), 0),
		    sample_parse("{'is_managed': 'false', 'native_address': '0x7f10a1e01139', "
				 "'native_offset': '0x0004c', 'native_module': 'libcsv.so', "
				 "'unmanaged_name': 'parse_row'}"));
	assert_json(json_object_get(thread_at(mono, 2), "is_managed"), json_false());
}

static void assert_harmless(char *text)
{
	assert_null(u8_check((const uint8_t *)text, strlen(text)));
	assert_lacks(text, "\xc2\x9b");
	for (const char *at = text; *at; at++)
		assert_true((uint8_t)*at >= ' ' || *at == '\n');
	free(text);
}

static void print_listing(FILE *out, const json_t *report)
{
	cleanup(json_decrefp) json_t *summaries = json_pack("[o]", report_summary(report));

	summaries_print_text(out, summaries, false);
}

static void assert_views_survive(json_t *report)
{
	assert_harmless(sample_text(report, plain));
	assert_harmless(sample_text(report, everything));
	assert_harmless(report_headline(report));
	assert_harmless(sample_print(report_print_mono, report));
	assert_harmless(sample_print(print_listing, report));
	report_add_fingerprint(report);
	report_make_private(report);
	assert_harmless(sample_text(report, plain));
}

static json_t *odd_value(struct fuzz *fuzz)
{
	static const char *const values[] = {
		"null",
		"true",
		"-1",
		"0",
		"9223372036854775807",
		"1.5",
		"''",
		"[]",
		"{}",
		"[1, {}]",
		"'0x'",
		"'\\u001b[2J\\u009b\\n%s'",
		"')'",
		"'()'",
		"'gap'",
		"'managed'",
		"'stack-overflow'",
		"'0000-01-01T00:00:00.99999999999999999999Z'",
		"'0xffffffffffffffff'",
	};
	size_t pick = fuzz_below(fuzz, ARRAY_SIZE(values) + 1);

	if (pick == ARRAY_SIZE(values))
		return json_sprintf("é%09000d", 0);
	return sample_parse("%s", values[pick]);
}

static void mutate(struct fuzz *fuzz, json_t *json, unsigned odds)
{
	const char *key;
	json_t *value;
	void *next;
	size_t i;

	json_array_foreach(json, i, value) {
		if (fuzz_below(fuzz, odds) == 0)
			json_array_set_new(json, i, odd_value(fuzz));
		else
			mutate(fuzz, value, odds);
	}
	json_object_foreach_safe(json, next, key, value) {
		uint64_t choice = fuzz_below(fuzz, odds);

		if (choice == 0)
			json_object_del(json, key);
		else if (choice == 1)
			json_object_set_new(json, key, odd_value(fuzz));
		else
			mutate(fuzz, value, odds);
	}
}

static void test_views_survive_any_json(void **state)
{
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (int round = 0; round < 300; round++) {
		cleanup(json_decrefp) json_t *odd = odd_value(&fuzz);
		cleanup(json_decrefp) json_t *report =
			round % 2 ? sample_load()
				  : sample_crash(
					    "'kind': 'stack-overflow', 'message': 'm', "
					    "'exception_type': 'E', 'sender': "
					    "{'pid': 48211, 'name': 's'}, 'inner': [{'message': "
					    "'m'}, {}, {}]",
					    "a+0x1;2x9*a!f(int);@A:F ();gap;%@(wrapper x) A:G ()");
		cleanup(json_decrefp) json_t *snapshot = sample_snapshot();

		mutate(&fuzz, report, 3 + round % 20);
		mutate(&fuzz, snapshot, 10 + round % 50);
		assert_views_survive(snapshot);
		assert_views_survive(report);
		assert_views_survive(odd);
	}
}

/* A report that a released jitscope wrote stays readable. */
static void test_fixtures_are_shown(void **state)
{
	glob_t found;

	(void)state;
	assert_int_equal(glob("tests/fixtures/report-*.json", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		cleanup(json_decrefp) json_t *report = NULL;

		assert_int_equal(report_load(found.gl_pathv[i], &report), 0);

		cleanup(freep) char *text = sample_text(report, plain);
		assert_contains(text, "\n  #0 ");
		assert_contains(text, "\nCaptured ");
	}
	globfree(&found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_first_screen),
		cmocka_unit_test(test_headlines),
		cmocka_unit_test(test_messages_and_cycles),
		cmocka_unit_test(test_main_thread_leads_a_kill),
		cmocka_unit_test(test_long_stack_shows_both_ends_on_the_first_screen),
		cmocka_unit_test(test_many_threads_stay_short),
		cmocka_unit_test(test_losses_are_told),
		cmocka_unit_test(test_wide_characters_are_fitted),
		cmocka_unit_test(test_private_keeps_only_what_is_listed),
		cmocka_unit_test(test_mono_form),
		cmocka_unit_test(test_views_survive_any_json),
		cmocka_unit_test(test_fixtures_are_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

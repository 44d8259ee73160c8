/* The views of snapshots, locks and Java frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/json.h"
#include "report/fingerprint.h"
#include "report/private.h"
#include "report/summary.h"
#include "report_samples.h"

static const struct text_options plain = { 0 }, everything = { .all = true };

static json_t *thread_at(const json_t *report, size_t index)
{
	return json_array_get(json_object_get(report, "threads"), index);
}

static void assert_in_order(const char *text, const char *first, const char *second)
{
	assert_contains(text, first);
	assert_contains(strstr(text, first), second);
}

static void test_deadlock_is_on_the_first_screen(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(freep) char *text = sample_text(report, plain);

	(void)state;
	assert_contains(
		text,
		"STATE  shop.jar: snapshot of 7 threads; 2 deadlocked\n"
		"When   2026-03-12 03:14:07 UTC, 4m12s after start\n"
		"What   /usr/bin/java, pid 100, HotSpot 21.0.6, on shop-web-3\n"
		"Motion 3 samples, 500 ms apart; 1 moved; 1 busy in one place; 5 stuck or idle\n"
		"Locks  1 deadlock; 2 threads wait for a lock\n"
		"\n"
		"Deadlock of 2 threads\n"
		"  \"payer\" (tid 105) in shop.Bank.pay, Bank.java:12\n"
		"      waits for monitor 0x7000a8 (shop.Account), held by \"refunder\" (tid 106)\n"
		"  \"refunder\" (tid 106) in shop.Bank.refund, Bank.java:31\n"
		"      waits for lock 0x7000c0 "
		"(java.util.concurrent.locks.ReentrantLock$NonfairSync),\n"
		"      held by \"payer\" (tid 105)\n"
		"\n"
		"1 thread: \"payer\", tid 105\n"
		"  BLOCKED (on object monitor), sleeping, in futex, 2.0 ms of CPU\n"
		"  stuck or idle: the same stack, no CPU between the samples\n"
		"  waits for monitor 0x7000a8 (shop.Account), held by \"refunder\" (tid 106)\n"
		"  holds what 1 thread waits for\n");
	assert_in_order(text, "\"refunder\", tid 106", "\"main\", the main thread");
	assert_in_order(text, "\"main\", the main thread", "\"spinner\"");
	assert_in_order(text, "\"spinner\"", "worker-*");
	assert_lacks(text, "Crashed");
}

static void test_java_frames(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(freep) char *text = sample_text(report, plain);
	cleanup(freep) char *all = sample_text(report, everything);

	(void)state;
	assert_contains(text, "  #1  java    java.lang.Thread.sleep0  native method\n"
			      "  #2  java    shop.img.Thumbs.forItem  Thumbs.java:77, inlined\n"
			      "  #4  java    java.lang.Thread.run     Thread.java:1583\n");
	assert_lacks(text, "$$Lambda");
	assert_contains(all, "  #3  java    shop.Main$$Lambda/0x00007f3c01000a00.run");
	assert_contains(text,
			"  carries virtual thread #31 \"request-7\", whose frames come first\n");
}

static void test_groups_agree_in_state(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(freep) char *text = sample_text(report, plain);

	(void)state;
	assert_contains(text,
			"\n2 threads: worker-*\n  tids 101 102\n"
			"  TIMED_WAITING (sleeping), sleeping, in futex, 30 ms of CPU together\n");
	assert_contains(text,
			"  busy in one place: the same stack, 990 ms CPU between the samples\n");
	assert_contains(text, "  moved: the stack changed, 400 ms CPU between the samples\n");

	json_set_int(thread_at(report, 2), "cpu_delta_ns", 300000);

	cleanup(freep) char *parted = sample_text(report, plain);
	assert_lacks(parted, "worker-*");
	assert_contains(parted, "  woke in one place: the same stack, 0.3 ms CPU");
}

static void test_nothing_of_a_snapshot_is_abridged(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(freep) char *name = xasprintf("a.B.c%0120d", 7);

	(void)state;
	for (int i = 0; i < 100; i++) {
		json_array_append_new(json_object_get(thread_at(report, 0), "frames"),
				      sample_parse("{'kind': 'managed', 'name': 'a.B.f%d_'}", i));
		json_array_append_new(
			json_object_get(report, "threads"),
			sample_parse("{'tid': %d, 'frames': [{'kind': 'managed', 'name': '%s', "
				     "'file': 'B.java', 'line': %d}]}",
				     1000 + i, name, 1 + i));
		json_array_append_new(json_object_get(report, "threads"),
				      sample_parse("{'tid': %d, 'name': 'idle-%c%c'}", 2000 + i,
						   'a' + i / 10, 'a' + i % 10));
	}

	cleanup(freep) char *text = sample_text(report, plain);
	assert_contains(text, "a.B.f50_");
	assert_contains(text, name);
	assert_contains(text, "B.java:100\n");
	assert_contains(text, "idle-jj");
	assert_lacks(text, "--all");
}

static void test_missing_analysis_is_told(void **state)
{
	cleanup(json_decrefp) json_t *snapshot = sample_snapshot();
	cleanup(json_decrefp) json_t *crash = sample_load();
	cleanup(json_decrefp) json_t *locks = sample_parse("{'analysed': false, 'reason': 'why'}");

	(void)state;
	json_object_set(snapshot, "locks", locks);
	json_object_set(crash, "locks", locks);
	json_object_del(snapshot, "time");
	json_object_del(snapshot, "host");

	cleanup(freep) char *text = sample_text(snapshot, plain);
	cleanup(freep) char *crash_text = sample_text(crash, plain);
	assert_contains(text,
			"\nWhen   time unknown\nWhat   /usr/bin/java, pid 100, HotSpot 21.0.6\n");
	assert_in_order(text, "\nLocks  not analysed: why\n", "\n1 thread: ");
	assert_lacks(text, "eadlock");
	assert_in_order(crash_text, "Crashed thread", "\nLocks  not analysed: why\n");
}

static json_t *signalled_new(const char *signal)
{
	json_t *report = sample_snapshot();

	json_object_set_new(report, "cause",
			    sample_parse("{'kind': 'snapshot', 'signal': '%s', 'sender': "
					 "{'pid': 1, 'name': 'systemd'}}",
					 signal));
	return report;
}

static void test_signal_and_sender(void **state)
{
	cleanup(json_decrefp) json_t *report = signalled_new("SIGTERM");
	cleanup(json_decrefp) json_t *summary = report_summary(report);
	cleanup(freep) char *headline = report_headline(report);

	(void)state;
	assert_string_equal(headline, "STATE  shop.jar: snapshot of 7 threads at SIGTERM from "
				      "systemd (pid 1); 2 deadlocked");
	assert_string_equal(json_get_text(summary, "where"),
			    "deadlock, SIGTERM from systemd (pid 1)");
}

static char *fingerprint_of(json_t *report)
{
	report_add_fingerprint(report);
	return xstrdup(json_get_text(report, "fingerprint"));
}

static void test_fingerprint_follows_the_deadlock(void **state)
{
	cleanup(json_decrefp) json_t *report = signalled_new("SIGTERM");
	cleanup(json_decrefp) json_t *other_signal = signalled_new("SIGQUIT");
	json_t *locks = json_object_get(report, "locks");
	cleanup(freep) char *first = fingerprint_of(report);
	cleanup(freep) char *quit = fingerprint_of(other_signal);

	(void)state;
	assert_string_not_equal(first, quit);

	json_object_set_new(locks, "deadlocks", sample_parse("[[106, 105]]"));
	json_object_set_new(thread_at(report, 0), "frames", sample_frames("@a.B.elsewhere"));
	cleanup(freep) char *turned = fingerprint_of(report);
	assert_string_equal(first, turned);

	json_object_set_new(thread_at(report, 5), "frames", sample_frames("@a.B.elsewhere"));
	cleanup(freep) char *other_place = fingerprint_of(report);
	assert_string_not_equal(first, other_place);

	json_object_del(locks, "deadlocks");
	cleanup(freep) char *calm = fingerprint_of(report);
	json_object_set_new(thread_at(report, 0), "frames", sample_frames("@a.B.again"));
	cleanup(freep) char *calm_again = fingerprint_of(report);
	assert_string_equal(calm, calm_again);
}

static void test_private_keeps_the_cycle_and_no_name(void **state)
{
	static const char *const secrets[] = {
		"shop", "payer", "refunder", "request", "Reentrant", ".java", "secret",
	};
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(json_decrefp) json_t *odd =
		sample_parse("{'locks': {'reason': 'secret', 'deadlocks': [[1, 'secret']]}}");

	(void)state;
	report_make_private(report);
	report_make_private(odd);

	cleanup(freep) char *json = sample_print(report_print_json, report);
	cleanup(freep) char *odd_json = sample_print(report_print_json, odd);
	cleanup(freep) char *text = sample_text(report, plain);
	for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
		assert_lacks(json, secrets[i]);
	assert_lacks(odd_json, "secret");
	assert_contains(json, "\"tls\"");
	assert_contains(text, "  tid 105\n      waits for monitor 0x7000a8, held by tid 106\n");
	assert_contains(text, "1 busy in one place");
	assert_contains(text, "carries virtual thread #31,");
	assert_contains(text, "bytecode 14, inlined");
}

static void test_mono_form_keeps_inlined_methods(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_snapshot();
	cleanup(freep) char *text = sample_print(report_print_mono, report);

	(void)state;
	assert_contains(text, "\"method_name\": \"shop.img.Thumbs.forItem\"");
	assert_contains(text, "\"crashed\": false");
	assert_lacks(text, "\"crashed\": true");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_deadlock_is_on_the_first_screen),
		cmocka_unit_test(test_java_frames),
		cmocka_unit_test(test_groups_agree_in_state),
		cmocka_unit_test(test_nothing_of_a_snapshot_is_abridged),
		cmocka_unit_test(test_missing_analysis_is_told),
		cmocka_unit_test(test_signal_and_sender),
		cmocka_unit_test(test_fingerprint_follows_the_deadlock),
		cmocka_unit_test(test_private_keeps_the_cycle_and_no_name),
		cmocka_unit_test(test_mono_form_keeps_inlined_methods),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

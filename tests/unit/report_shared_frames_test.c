/* Frames that many threads share: their way through text, and their printing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "report/file.h"
#include "report/shared_frames.h"
#include "report_samples.h"

/* The sample, with further threads whose frames are the very values of its first. */
static json_t *sample_with_twins(size_t count)
{
	json_t *report = sample_load(), *threads = json_object_get(report, "threads");
	json_t *frames = json_object_get(json_array_get(threads, 0), "frames");

	for (size_t i = 0; i < count; i++)
		json_array_append_new(threads,
				      json_pack("{s:I, s:o, s:s}", "tid", (json_int_t)i, "frames",
						json_copy(frames), "name", "a \"twin\"\n"));
	return report;
}

static void assert_dumped_as_by_jansson(json_t *report)
{
	cleanup(freep) char *expected = json_dumps(report, JSON_COMPACT);
	cleanup(freep) char *text = report_dump_shared(report);

	assert_string_equal(text, expected);
}

static void test_the_text_is_that_of_jansson(void **state)
{
	static const char *const bare[] = {
		"{}",
		"{'threads': []}",
		"{'threads': 1}",
		"{'a\\n': 1, 'threads': [{}, {'frames': []}, 7, {'frames': [{}], 'z': 2}]}",
	};
	cleanup(json_decrefp) json_t *twins = sample_with_twins(500);

	(void)state;
	assert_dumped_as_by_jansson(twins);
	for (size_t i = 0; i < ARRAY_SIZE(bare); i++) {
		cleanup(json_decrefp) json_t *report = sample_parse("%s", bare[i]);

		assert_dumped_as_by_jansson(report);
	}
}

static void test_a_pooled_report_is_short_and_comes_back_whole(void **state)
{
	cleanup(json_decrefp) json_t *report = sample_with_twins(500);
	cleanup(freep) char *whole = json_dumps(report, JSON_COMPACT);

	(void)state;
	report_pool_frames(report);

	cleanup(freep) char *pooled = json_dumps(report, JSON_COMPACT);
	cleanup(json_decrefp) json_t *parsed = json_loads(pooled, 0, NULL);
	assert_true(strlen(pooled) * 10 < strlen(whole));
	assert_true(report_unpool_frames(parsed));

	cleanup(freep) char *text = report_dump_shared(parsed);
	assert_string_equal(text, whole);
}

static void test_wrong_numbers_are_refused(void **state)
{
	static const char *const numbers[] = { "2", "-1", "1", "'0'", "0.0", "{}" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		cleanup(json_decrefp) json_t *report = sample_parse(
			"{'frame_pool': [{}, 5], 'threads': [{'frames': [0, %s]}]}", numbers[i]);

		assert_false(report_unpool_frames(report));
	}
}

static bool unpool_megabytes(size_t count)
{
	cleanup(json_decrefp) json_t *report = sample_parse(
		"{'frame_pool': [{'name': '%*s'}], 'threads': [{'frames': []}]}", 1 << 20, "");
	json_t *thread = json_array_get(json_object_get(report, "threads"), 0);

	for (size_t i = 0; i < count; i++)
		json_array_append_new(json_object_get(thread, "frames"), json_integer(0));
	return report_unpool_frames(report);
}

static void test_a_small_text_cannot_stand_for_a_huge_report(void **state)
{
	(void)state;
	assert_true(unpool_megabytes((REPORT_BYTES_MAX >> 20) - 1));
	assert_false(unpool_megabytes(REPORT_BYTES_MAX >> 20));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_text_is_that_of_jansson),
		cmocka_unit_test(test_a_pooled_report_is_short_and_comes_back_whole),
		cmocka_unit_test(test_wrong_numbers_are_refused),
		cmocka_unit_test(test_a_small_text_cannot_stand_for_a_huge_report),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

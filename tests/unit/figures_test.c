/* What is made of samples: histograms, a report's trail, and the rates of top. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "top/table.h"

static void a_bucket_holds_its_bound(void **state)
{
	(void)state;
	assert_int_equal(histogram_bucket(0), 0);
	assert_int_equal(histogram_bound_ns(HISTOGRAM_BUCKETS - 2), 10 * NS_PER_S);
	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS - 1; i++) {
		assert_int_equal(histogram_bucket(histogram_bound_ns(i)), i);
		assert_int_equal(histogram_bucket(histogram_bound_ns(i) + 1), i + 1);
	}
	assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

static void a_histogram_is_printed_cumulative(void **state)
{
	static const struct family family = { "pause_seconds", FAMILY_HISTOGRAM, "Pauses." };
	const struct histogram histogram = { 2500 * NS_PER_MS, { [0] = 2, [12] = 3 } };
	cleanup(series_deinit) struct series series = { .labels = LABELS("service", "a\"\\\n") };
	cleanup(freep) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	(void)state;
	series_add_histogram(&series, &family, LABELS("unknown", NULL), &histogram);
	series_print(&series, true, out);
	fclose(out);
	assert_non_null(strstr(text, "_bucket{service=\"a\\\"\\\\\\n\",le=\"0.5\"} 2\n"));
	assert_non_null(strstr(text, "le=\"1.0\"} 5\n"));
	assert_non_null(strstr(text, "le=\"+Inf\"} 5\n"));
	assert_non_null(strstr(text, "\"} 2.5\n# EOF\n"));
}

static void a_trail_keeps_a_thinned_minute(void **state)
{
	const uint64_t step_ns = 10 * NS_PER_MS, end_ns = 200 * NS_PER_S;
	vitals_list trail = { 0 };

	(void)state;
	for (uint64_t ns = step_ns; ns <= end_ns; ns += step_ns)
		vitals_trail_add(&trail, &(struct vitals){ .time_ns = ns });
	assert_in_range(trail.count, 120, 130);
	assert_in_range(end_ns - trail.items[0].time_ns, 59 * NS_PER_S, 60 * NS_PER_S);
	for (size_t i = 0; i < 8; i++)
		assert_int_equal(trail.items[trail.count - 1 - i].time_ns, end_ns - i * step_ns);
	vec_deinit(&trail);
}

static double cpu_share(uint64_t span_ns, int64_t earlier_ns, int64_t now_ns)
{
	struct vitals earlier = { .time_ns = 1 }, now = { .time_ns = 1 + span_ns };

	if (earlier_ns >= 0)
		vitals_set(&earlier, VITAL_CPU, earlier_ns);
	vitals_set(&now, VITAL_CPU, now_ns);
	return column_figure(COLUMN_CPU, &now, &earlier);
}

static void a_rate_needs_two_good_samples(void **state)
{
	(void)state;
	assert_true(cpu_share(2 * NS_PER_S, NS_PER_S, 4 * NS_PER_S) == 150);
	assert_true(isnan(cpu_share(2 * NS_PER_S, -1, NS_PER_S)));
	assert_true(isnan(cpu_share(2 * NS_PER_S, NS_PER_S, 0)));
	assert_true(isnan(cpu_share(NS_PER_MS, 0, 10 * NS_PER_MS)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bucket_holds_its_bound),
		cmocka_unit_test(a_histogram_is_printed_cumulative),
		cmocka_unit_test(a_trail_keeps_a_thinned_minute),
		cmocka_unit_test(a_rate_needs_two_good_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Retention, the rate limit, and the thinning of a trend. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <string.h>

#include "base/clock.h"
#include "counters/vitals.h"
#include "report/query.h"
#include "report/retention.h"
#include "report/throttle.h"

#define REPORT_BYTES UINT64_C(1000)
#define HOUR_NS (3600 * NS_PER_S)

struct shelf {
	char dir[32];
	struct store *store;
	struct retention *retention;
	unsigned count;
};

static int shelf_setup(void **state)
{
	struct shelf *shelf = xzalloc(sizeof(*shelf));

	*shelf = (struct shelf){ .dir = "/tmp/jitscope-unit-XXXXXX" };
	*state = shelf;
	if (!mkdtemp(shelf->dir) || store_open(shelf->dir, true, &shelf->store))
		return -1;
	shelf->retention = retention_new(shelf->store);
	return 0;
}

static int entry_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int shelf_teardown(void **state)
{
	cleanup(freep) struct shelf *shelf = *state;

	retention_free(shelf->retention);
	store_free(shelf->store);
	return nftw(shelf->dir, entry_remove, 4, FTW_DEPTH | FTW_PHYS);
}

/* A report of a little under REPORT_BYTES. `name` is its user, service and bug, a letter each. */
static json_t *report_make(unsigned number, const char *name, const char *kind)
{
	uint64_t time_ns = clock_read_ns(CLOCK_REALTIME) - (100 - number) * HOUR_NS;

	return json_pack("{si so ss ss% s{si ss%} s{ss} s[] so}", "format", 1, "id",
			 json_sprintf("%04x", number), "time", wall_time_text(time_ns).text,
			 "fingerprint", name + 2, (size_t)1, "process", "uid", name[0], "service",
			 name + 1, (size_t)1, "cause", "kind", kind, "threads", "padding",
			 json_sprintf("%830s", ""));
}

/* Each is an hour newer than the last. */
static void shelf_add(struct shelf *shelf, const char *names, const char *kind)
{
	for (; *names; names += 3 + !!names[3]) {
		cleanup(json_decrefp) json_t *report = report_make(shelf->count++, names, kind);

		assert_int_equal(store_write(shelf->store, report), 0);
	}
}

/* `numbers` are those that are left, a digit each. */
static void assert_kept(struct shelf *shelf, struct retention_limits limits, const char *numbers)
{
	cleanup(json_decrefp) json_t *summaries = NULL;
	char kept[32] = "";
	const json_t *summary;
	size_t i;

	retention_enforce(shelf->retention, limits);
	assert_int_equal(store_list(shelf->store, &summaries, &i), 0);
	json_array_foreach(summaries, i, summary)
		kept[i] = member_text(summary, "id", "")[3];
	assert_string_equal(kept, numbers);
}

static struct retention_limits room_for(uint64_t crashes)
{
	return (struct retention_limits){ .crash_bytes = crashes * REPORT_BYTES };
}

static void the_largest_service_pays_with_its_commonest_bug(void **state)
{
	shelf_add(*state, "uax ubx uby ubz uby uby uby ucx ucx", "fault");
	assert_kept(*state, room_for(9), "012345678");
	assert_kept(*state, room_for(6), "013678");
	assert_kept(*state, room_for(3), "068");
}

static void a_user_who_makes_up_services_pays_for_them(void **state)
{
	shelf_add(*state, "uax ubx vcx vdx vex vfx vgx", "fault");
	assert_kept(*state, room_for(4), "0156");
}

static void snapshots_have_a_quota_of_their_own(void **state)
{
	struct retention_limits limits = { 2 * REPORT_BYTES, REPORT_BYTES, 0 };

	shelf_add(*state, "uax uax", "fault");
	shelf_add(*state, "uax uax uax", "snapshot");
	assert_kept(*state, limits, "014");
}

static void age_spares_nobody_and_others_may_remove_too(void **state)
{
	struct shelf *shelf = *state;

	shelf_add(shelf, "uax ubx ubx ubx ubx", "fault");
	assert_kept(shelf, (struct retention_limits){ .age_ns = 99 * HOUR_NS + HOUR_NS / 2 },
		    "1234");
	store_remove(shelf->store, "0003");
	assert_kept(shelf, room_for(3), "124");
}

static void the_rate_limit_allows_a_burst_and_then_its_rate(void **state)
{
	struct shelf *shelf = *state;
	cleanup(throttle_deinit) struct throttle throttle = { 0 };
	cleanup(json_decrefp) json_t *report = report_make(0, "uax", "fault");
	cleanup(json_decrefp) json_t *other = report_make(0, "ubx", "fault");
	struct rate_limit limit;
	unsigned admitted = 0;

	assert_true(rate_limit_parse("6/h", &limit));
	for (uint64_t minute = 0; minute <= 120; minute++) {
		admitted += !throttle_charge(&throttle, limit, report,
					     HOUR_NS + minute * 60 * NS_PER_S);
		if (minute % 50 == 0)
			throttle_save(&throttle, shelf->store);
	}
	assert_int_equal(admitted, 6 + 12);
	assert_int_equal(throttle_charge(&throttle, limit, other, 3 * HOUR_NS), 0);
	throttle_save(&throttle, shelf->store);

	cleanup(json_decrefp) json_t *drops = drops_load(shelf->store);
	assert_int_equal(drops_take(drops, report), 121 - admitted);
	assert_int_equal(drops_take(drops, other), 0);
}

static void a_trend_covers_twelve_hours_evenly(void **state)
{
	vitals_list trend = { 0 };

	(void)state;
	for (uint64_t minute = 0; minute <= 2000; minute++)
		vitals_trend_add(&trend, &(struct vitals){ .time_ns = minute * 60 * NS_PER_S });
	assert_in_range(trend.count, 100, 127);
	assert_in_range(trend.items[trend.count - 1].time_ns - trend.items[0].time_ns, 11 * HOUR_NS,
			12 * HOUR_NS);
	for (size_t i = 1; i < trend.count; i++)
		assert_in_range(trend.items[i].time_ns - trend.items[i - 1].time_ns, 1,
				HOUR_NS / 4);
	vec_deinit(&trend);
}

#define WITH_SHELF(test) cmocka_unit_test_setup_teardown(test, shelf_setup, shelf_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SHELF(the_largest_service_pays_with_its_commonest_bug),
		WITH_SHELF(a_user_who_makes_up_services_pays_for_them),
		WITH_SHELF(snapshots_have_a_quota_of_their_own),
		WITH_SHELF(age_spares_nobody_and_others_may_remove_too),
		WITH_SHELF(the_rate_limit_allows_a_burst_and_then_its_rate),
		cmocka_unit_test(a_trend_covers_twelve_hours_evenly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

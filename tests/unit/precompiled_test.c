/* The ReadyToRun code of one of .NET's own assemblies, whole and damaged. */
#include "precompiled.h"

#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "fuzz.h"

#define ROUNDS 300

static void each_method_is_read(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, PRECOMPILED_SAMPLE);
	struct precompiled_tally tally =
		precompiled_read(file.data, file.size, strcmp(runtime, "dotnet-8") != 0);

	assert_in_range(tally.listed, 200, 999);
	assert_int_equal(tally.found_again, tally.listed);
	assert_int_equal(tally.named, tally.listed);
	assert_int_equal(tally.with_bounds, tally.listed);
	assert_int_equal(tally.with_rules, tally.listed);
	assert_int_equal(tally.unwound, tally.listed);
}

static void damage_costs_only_what_it_hits(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, PRECOMPILED_SAMPLE);
	struct fuzz fuzz = { .state = 8 };
	unsigned partial = 0;

	for (int round = 0; round < ROUNDS; round++) {
		cleanup(freep) uint8_t *data = xmemdup(file.data, file.size);

		fuzz_damage(&fuzz, data, file.size, 100);

		struct precompiled_tally tally = precompiled_read(data, file.size, round % 2);
		partial += tally.unwound && tally.unwound < tally.listed;
	}
	assert_true(partial > ROUNDS / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_method_is_read, "dotnet-8"),
		FIXTURE_TEST(each_method_is_read, "dotnet-10"),
		FIXTURE_TEST(damage_costs_only_what_it_hits, "dotnet-8"),
		FIXTURE_TEST(damage_costs_only_what_it_hits, "dotnet-10"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Folding of cycles in a list of frame addresses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "report/fold.h"

enum {
	KEY_COUNT = 200000
};

static bool fold_cycle(size_t period, size_t count, struct fold *ret)
{
	cleanup(freep) uint64_t *keys = xzalloc(count * sizeof(*keys));

	for (size_t i = 0; i < count; i++)
		keys[i] = i % period;
	return fold_find(keys, count, 0, ret);
}

static void test_each_period_is_found(void **state)
{
	struct fold fold;

	(void)state;
	for (size_t period = 1; period <= FOLD_PERIOD_MAX; period++) {
		assert_true(fold_cycle(period, 1000, &fold));
		assert_int_equal(fold.period, period);
		assert_int_equal(fold.repeats, 1000 / period);
	}
	assert_false(fold_cycle(FOLD_PERIOD_MAX + 1, 1000, &fold));
}

static void test_short_recursions_stay_literal(void **state)
{
	struct fold fold;

	(void)state;
	assert_false(fold_cycle(1, 0, &fold));
	assert_false(fold_cycle(1, 15, &fold));
	assert_true(fold_cycle(1, 16, &fold));
	assert_false(fold_cycle(10, 39, &fold));
	assert_true(fold_cycle(10, 40, &fold));
}

static void test_outer_cycle_wins_over_a_run_inside_it(void **state)
{
	uint64_t keys[210];
	struct fold fold;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		keys[i] = i % 21 == 20;
	assert_true(fold_find(keys, ARRAY_SIZE(keys), 0, &fold));
	assert_int_equal(fold.period, 21);
}

static void test_folds_lose_nothing(void **state)
{
	cleanup(freep) uint64_t *keys = xzalloc(KEY_COUNT * sizeof(*keys));
	struct fuzz fuzz = { .state = 1 };
	size_t period = 1, folds = 0, at = 0;

	(void)state;
	for (size_t i = 0; i < KEY_COUNT; i++) {
		if (fuzz_below(&fuzz, 200) == 0)
			period = 1 + fuzz_below(&fuzz, 80);
		keys[i] = i < period || fuzz_below(&fuzz, 100) == 0 ? i : keys[i - period];
	}
	while (at < KEY_COUNT) {
		struct fold fold = { .period = 1, .repeats = 1 };

		folds += fold_find(keys, KEY_COUNT, at, &fold);
		for (size_t i = 0; i < fold.period * fold.repeats; i++)
			assert_int_equal(keys[at + i], keys[at + i % fold.period]);
		at += fold.period * fold.repeats;
	}
	assert_int_equal(at, KEY_COUNT);
	assert_true(folds > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_period_is_found),
		cmocka_unit_test(test_short_recursions_stay_literal),
		cmocka_unit_test(test_outer_cycle_wins_over_a_run_inside_it),
		cmocka_unit_test(test_folds_lose_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The corners of sequence points. aot_test.c compares ordinary ones with Mono's stack traces. */
#include "fixture.h"
#include "fuzz.h"
#include "runtime/mono/code.h"

#define UNKNOWN (-1)

static int64_t il_offset(uint8_t *points, size_t size, bool debug_data, uint32_t native_offset)
{
	struct mono_code code = { .seq_points = points,
				  .seq_points_size = size,
				  .seq_points_have_debug_data = debug_data };
	uint32_t found;

	return mono_code_il_offset(&code, native_offset, &found) ? (int64_t)found : UNKNOWN;
}

static void last_point_at_or_before(void **state)
{
	/* (IL, native): (0, 8), (70, 20), (5, 200) */
	uint8_t points[] = { 0, 16, 0x8c, 0x01, 24, 0x81, 0x01, 0xe8, 0x02 };

	(void)state;
	assert_int_equal(il_offset(points, sizeof(points), false, 7), UNKNOWN);
	assert_int_equal(il_offset(points, sizeof(points), false, 8), 0);
	assert_int_equal(il_offset(points, sizeof(points), false, 199), 70);
	assert_int_equal(il_offset(points, sizeof(points), false, UINT32_MAX), 5);
	assert_int_equal(il_offset(points, sizeof(points) - 1, false, 300), UNKNOWN);
	assert_int_equal(il_offset(NULL, 0, false, 0), UNKNOWN);
}

static void search_ends_at_first_later_point(void **state)
{
	/* (1, 10), dead code (2, -1), (3, 50), (4, 20) */
	uint8_t points[] = { 2, 20, 2, 21, 2, 102, 2, 59 };

	(void)state;
	assert_int_equal(il_offset(points, sizeof(points), false, 30), 2);
	assert_int_equal(il_offset(points, sizeof(points), false, 50), 4);
}

static void entry_and_exit_are_unknown(void **state)
{
	/* Entry at 4; (6, 10) with two successors; exit at 30. */
	uint8_t points[] = { 1, 8, 0, 0, 14, 12, 0, 2, 5, 6, 0, 40, 2, 0 };

	(void)state;
	assert_int_equal(il_offset(points, sizeof(points), true, 9), UNKNOWN);
	assert_int_equal(il_offset(points, sizeof(points), true, 29), 6);
	assert_int_equal(il_offset(points, sizeof(points), true, 30), UNKNOWN);
}

static void damaged_points(void **state)
{
	const uint8_t points[] = { 1, 8, 0, 0, 14, 12, 0, 2, 5, 6, 0, 40, 2, 0, 2, 2, 0, 0 };
	struct fuzz fuzz = { .state = 5 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, points, sizeof(points), &size);

		assert_true(il_offset(data, size, round % 2, fuzz_below(&fuzz, 64)) < 0xffffff);
	}
}

static void listed_points_are_in_order_and_in_the_code(void **state)
{
	/* (1, 10), dead code (2, -1), (3, 50), (4, 20), and (5, 60) past the end */
	uint8_t points[] = { 2, 20, 2, 21, 2, 102, 2, 59, 2, 80 };
	const struct seq_point expected[] = { { 1, 10 }, { 4, 20 }, { 3, 50 } };
	seq_point_list list = { 0 };

	(void)state;
	mono_code_list_points(&(struct mono_code){ .size = 60,
						   .seq_points = points,
						   .seq_points_size = sizeof(points) },
			      &list);
	assert_int_equal(list.count, ARRAY_SIZE(expected));
	assert_memory_equal(list.items, expected, sizeof(expected));
	vec_deinit(&list);
}

static void wrapper_kinds(void **state)
{
	(void)state;
	assert_null(mono_wrapper_kind_name(0));
	assert_string_equal(mono_wrapper_kind_name(6), "managed-to-native");
	assert_string_equal(mono_wrapper_kind_name(15), "dynamic-method");
	assert_string_equal(mono_wrapper_kind_name(25), "alloc");
	assert_null(mono_wrapper_kind_name(26));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(last_point_at_or_before),
		cmocka_unit_test(search_ends_at_first_later_point),
		cmocka_unit_test(entry_and_exit_are_unknown),
		cmocka_unit_test(damaged_points),
		cmocka_unit_test(listed_points_are_in_order_and_in_the_code),
		cmocka_unit_test(wrapper_kinds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

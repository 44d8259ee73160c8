/* The map of generated code, against an array that names the owner of each address. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "runtime/code_map.h"

#define SPAN 128

static void add(struct code_map *map, struct code_range range)
{
	code_map_add(map, xmemdup(&range, sizeof(range)));
}

/* The model holds each range at each of its addresses; `end` is 0 where there is none. */
static void model_evict(struct code_range *model, uint64_t address)
{
	struct code_range old = model[address];

	for (uint64_t i = old.start; i < old.end; i++)
		model[i] = (struct code_range){ 0 };
}

static void model_check(const struct code_range *model, const struct code_map *map)
{
	size_t count = 0;

	for (uint64_t i = 0; i < SPAN; i++) {
		const struct code_range *found = code_map_find(map, i) ?: &(struct code_range){ 0 };

		assert_memory_equal(found, &model[i], sizeof(*found));
		count += model[i].end == i + 1;
	}
	assert_int_equal(map->count, count);
}

static void test_changes_match_a_flat_model(void **state)
{
	cleanup(code_map_deinit) struct code_map map = { .free_entry = free };
	struct code_range model[SPAN] = { 0 };
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (int round = 0; round < 3000; round++) {
		uint64_t at = fuzz_below(&fuzz, SPAN - 16), action = fuzz_below(&fuzz, 20);
		struct code_range range = { at, at + 1 + fuzz_below(&fuzz, 16), round % 4, 0 };

		if (action == 0) {
			code_map_remove_group(&map, range.group);
			for (uint64_t i = 0; i < SPAN; i++)
				if (model[i].group == range.group)
					model_evict(model, i);
		} else if (action < 5) {
			code_map_remove(&map, at);
			model_evict(model, at);
		} else {
			add(&map, range);
			for (uint64_t i = range.start; i < range.end; i++)
				model_evict(model, i);
			for (uint64_t i = range.start; i < range.end; i++)
				model[i] = range;
		}
		model_check(model, &map);
	}
}

static void test_the_last_address_is_in_no_range(void **state)
{
	cleanup(code_map_deinit) struct code_map map = { .free_entry = free };

	(void)state;
	add(&map, (struct code_range){ 0, UINT64_MAX, 0, 0 });
	assert_non_null(code_map_find(&map, UINT64_MAX - 1));
	assert_null(code_map_find(&map, UINT64_MAX));
}

static void test_a_full_map_refuses_more_but_still_replaces(void **state)
{
	cleanup(code_map_deinit) struct code_map map = { .count = CODE_MAP_MAX - 1,
							 .free_entry = free };

	(void)state;
	add(&map, (struct code_range){ 10, 20, 0, 0 });
	add(&map, (struct code_range){ 30, 40, 0, 0 });
	assert_null(code_map_find(&map, 30));
	add(&map, (struct code_range){ 15, 25, 0, 0 });
	assert_non_null(code_map_find(&map, 24));
	assert_int_equal(map.refused, 1);
}

static void test_bytes_are_capped_and_given_back(void **state)
{
	cleanup(code_map_deinit) struct code_map map = { .free_entry = free };

	(void)state;
	add(&map, (struct code_range){ 10, 20, 0, CODE_MAP_BYTES_MAX });
	add(&map, (struct code_range){ 30, 40, 0, 1 });
	assert_null(code_map_find(&map, 30));
	code_map_remove(&map, 10);
	add(&map, (struct code_range){ 30, 40, 0, 1 });
	assert_non_null(code_map_find(&map, 30));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_changes_match_a_flat_model),
		cmocka_unit_test(test_the_last_address_is_in_no_range),
		cmocka_unit_test(test_a_full_map_refuses_more_but_still_replaces),
		cmocka_unit_test(test_bytes_are_capped_and_given_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

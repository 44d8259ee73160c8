/* Decoding of REC_MAPPING records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "fuzz.h"
#include "target/mapping.h"

#define PAGE 0x1000
#define PARTS "libc.so.6\0lib\0usr"

/* Adds one page of the file `inode`, and returns the path of the list's last mapping. */
static const char *add(mapping_list *list, uint64_t page, uint64_t inode, uint32_t flags,
		       const void *parts, size_t size)
{
	cleanup(freep) struct rec_mapping *record = xzalloc(sizeof(*record) + size);

	*record = (struct rec_mapping){ .start = page * PAGE,
					.end = (page + 1) * PAGE,
					.offset = 5 * PAGE,
					.file.inode = inode,
					.flags = flags };
	memcpy(record + 1, parts, size);
	mapping_list_add(list, record, sizeof(*record) + size);
	return list->items[list->count - 1].path;
}

static void test_a_record_is_decoded(void **state)
{
	cleanup(mapping_list_deinit) mapping_list list = { 0 };

	(void)state;
	assert_string_equal(add(&list, 1, 7, MAPPING_FILE, PARTS, sizeof(PARTS)),
			    "/usr/lib/libc.so.6");
	assert_int_equal(list.items[0].start, PAGE);
	assert_int_equal(list.items[0].end, 2 * PAGE);
	assert_int_equal(list.items[0].offset, 5 * PAGE);
	assert_int_equal(list.items[0].file.inode, 7);
	assert_int_equal(list.items[0].flags, MAPPING_FILE);
}

static void test_only_a_repeated_file_inherits_the_path(void **state)
{
	cleanup(mapping_list_deinit) mapping_list list = { 0 };

	(void)state;
	add(&list, 1, 7, MAPPING_FILE, "app", 4);
	for (uint64_t page = 2; page < 40; page++)
		assert_string_equal(add(&list, page, 7, MAPPING_FILE, "", 0), "/app");
	assert_null(add(&list, 40, 8, MAPPING_FILE, "", 0));
}

static void test_a_partial_path_is_unknown(void **state)
{
	cleanup(mapping_list_deinit) mapping_list list = { 0 };

	(void)state;
	assert_null(add(&list, 1, 7, MAPPING_FILE | MAPPING_PATH_CUT, PARTS, sizeof(PARTS)));
	assert_null(add(&list, 2, 8, MAPPING_FILE, PARTS, sizeof(PARTS) - 1));
	assert_int_equal(list.count, 2);
}

static void test_a_mapping_out_of_order_is_dropped(void **state)
{
	cleanup(mapping_list_deinit) mapping_list list = { 0 };

	(void)state;
	add(&list, 2, 7, MAPPING_FILE, "a", 2);
	assert_string_equal(add(&list, 2, 8, MAPPING_FILE, "b", 2), "/a");
	assert_string_equal(add(&list, 1, 8, MAPPING_FILE, "b", 2), "/a");
	assert_int_equal(list.count, 1);
}

static void test_damaged_parts_are_used_whole_or_not_at_all(void **state)
{
	cleanup(mapping_list_deinit) mapping_list list = { 0 };
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (uint64_t round = 1; round < 5000; round++) {
		size_t size;
		cleanup(freep) uint8_t *parts = fuzz_mutate(&fuzz, PARTS, sizeof(PARTS), &size);
		const char *path = add(&list, round, round, MAPPING_FILE, parts, size);

		assert_int_equal(path ? strlen(path) : 0, parts[size - 1] ? 0 : size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_record_is_decoded),
		cmocka_unit_test(test_only_a_repeated_file_inherits_the_path),
		cmocka_unit_test(test_a_partial_path_is_unknown),
		cmocka_unit_test(test_a_mapping_out_of_order_is_dropped),
		cmocka_unit_test(test_damaged_parts_are_used_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

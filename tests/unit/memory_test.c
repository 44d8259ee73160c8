/* Strings, layers, caching and field reads on top of any source of memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/shared.h"
#include "fuzz.h"
#include "memory/cached.h"
#include "memory/pieces.h"

#define SPAN 64

static void check_string(struct pieces *pieces, uint64_t address, size_t max, const char *expected)
{
	cleanup(freep) char *text = memory_string(&pieces->memory, address, max);

	assert_string_equal(text ?: "(unreadable)", expected);
}

static size_t read_anything(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	(void)memory, (void)address;
	memset(buffer, 'x', size);
	return size;
}

static void test_a_read_does_not_wrap_around(void **state)
{
	struct memory everything = { .read = read_anything };
	cleanup(freep) char *copy = memory_dup(&everything, UINT64_MAX - 4, 4);

	(void)state;
	assert_memory_equal(copy, "xxxx", 4);
	assert_null(memory_dup(&everything, UINT64_MAX - 4, 8));
}

static void test_a_string_is_whole_cut_or_unreadable(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();

	(void)state;
	pieces_add(pieces, 100, "abc", 3);
	pieces_add(pieces, 103, "de", 3);
	pieces_add(pieces, 200, "open", 4);
	check_string(pieces, 100, 6, "abcde");
	check_string(pieces, 100, 5, "abcde\u2026");
	check_string(pieces, 100, 2, "ab\u2026");
	check_string(pieces, 105, 9, "");
	check_string(pieces, 106, 9, "(unreadable)");
	check_string(pieces, 200, 9, "(unreadable)");
}

static void test_a_string_of_any_length_may_end_with_its_memory(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	char text[600] = { 0 };

	(void)state;
	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = 'a' + i % 26;
	pieces_add(pieces, 1000, text, sizeof(text));
	for (size_t skip = 0; skip < sizeof(text); skip++)
		check_string(pieces, 1000 + skip, sizeof(text), text + skip);
}

static void test_each_byte_comes_from_the_first_layer_that_has_it(void **state)
{
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		cleanup(pieces_freep) struct pieces *upper = pieces_new(), *lower = pieces_new();
		struct memory_layers layers = memory_layers_make(&upper->memory, &lower->memory);
		char model[2 * SPAN] = { 0 }, got[SPAN];

		for (int i = 0; i < 6; i++) {
			size_t at = fuzz_below(&fuzz, SPAN), size = fuzz_below(&fuzz, SPAN / 2);

			memset(model + at, i < 3 ? 'l' : 'u', size);
			pieces_add(i < 3 ? lower : upper, at, model + at, size);
		}

		size_t at = fuzz_below(&fuzz, SPAN), size = fuzz_below(&fuzz, SPAN / 2);
		bool whole = !memchr(model + at, 0, size);
		assert_int_equal(memory_read(&layers.memory, at, got, size), whole);
		assert_memory_equal(got, model + at, whole ? size : 0);
	}
}

static void test_a_skip_leads_to_the_next_piece_of_any_layer(void **state)
{
	cleanup(pieces_freep) struct pieces *upper = pieces_new(), *lower = pieces_new();
	cleanup(cached_memory_deinit) struct cached_memory cached =
		cached_memory_make(&lower->memory);
	struct memory_layers layers = memory_layers_make(&upper->memory, &cached.memory);
	struct memory paged = { .read = read_anything };
	struct memory_layers with_paged = memory_layers_make(&upper->memory, &paged);

	(void)state;
	pieces_add(upper, 300, "u", 1);
	pieces_add(upper, 100, "u", 1);
	pieces_add(lower, 200, "l", 1);
	assert_int_equal(memory_skip(&layers.memory, 0), 100);
	assert_int_equal(memory_skip(&layers.memory, 101), 200);
	assert_int_equal(memory_skip(&layers.memory, 201), 300);
	assert_int_equal(memory_skip(&layers.memory, 301), UINT64_MAX);
	assert_int_equal(memory_skip(&with_paged.memory, 301), MEMORY_PAGE);
	assert_int_equal(memory_skip(&with_paged.memory, MEMORY_PAGE), 2 * MEMORY_PAGE);
	/* The page after the last is at 0, which is no nearer. */
	assert_int_equal(memory_skip(&with_paged.memory, UINT64_MAX - 9), UINT64_MAX);
}

/* Each read gives its own number in every byte. */
static size_t read_counting(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	static uint8_t count;

	(void)memory, (void)address;
	memset(buffer, ++count, size);
	return size;
}

static void test_a_cache_reads_each_page_once(void **state)
{
	struct memory source = { .read = read_counting };
	cleanup(cached_memory_deinit) struct cached_memory cached = cached_memory_make(&source);
	struct peek peek = { &cached.memory, false };

	(void)state;
	assert_int_equal(peek_u32(&peek, MEMORY_PAGE + 8), 0x01010101);
	assert_int_equal(peek_u32(&peek, MEMORY_PAGE - 2), 0x01010202);
	assert_int_equal(peek_u32(&peek, 0), 0x02020202);
	assert_int_equal(peek_u32(&peek, 2 * MEMORY_PAGE - 1), 0x03030301);
}

static void test_a_cache_has_just_what_its_source_has(void **state)
{
	struct fuzz fuzz = { .state = 2 };
	uint8_t bytes[6 * MEMORY_PAGE], got[MEMORY_PAGE], expected[MEMORY_PAGE];

	(void)state;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = fuzz_next(&fuzz);
	for (int round = 0; round < 100; round++) {
		cleanup(pieces_freep) struct pieces *pieces = pieces_new();
		cleanup(cached_memory_deinit) struct cached_memory cached =
			cached_memory_make(&pieces->memory);

		for (int i = 0; i < 3; i++) {
			size_t at = fuzz_below(&fuzz, 4 * MEMORY_PAGE);

			pieces_add(pieces, at, bytes + at, fuzz_below(&fuzz, 2 * MEMORY_PAGE));
		}
		for (int i = 0; i < 50; i++) {
			size_t at = fuzz_below(&fuzz, sizeof(bytes));
			size_t size = fuzz_below(&fuzz, sizeof(got));
			bool whole = memory_read(&pieces->memory, at, expected, size);

			assert_int_equal(memory_read(&cached.memory, at, got, size), whole);
			assert_memory_equal(got, expected, whole ? size : 0);
		}
	}
}

static void test_a_full_cache_still_reads(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	cleanup(cached_memory_deinit) struct cached_memory cached =
		cached_memory_make(&pieces->memory);
	static uint8_t page[MEMORY_PAGE];
	uint8_t byte;

	(void)state;
	pieces_add(pieces, 0, page, sizeof(page));
	for (uint64_t i = 1; i <= 40000; i++)
		assert_false(memory_read(&cached.memory, i * MEMORY_PAGE, &byte, 1));
	for (uint8_t i = 1; i <= 2; i++) {
		pieces->bytes[0] = i;
		assert_true(memory_read(&cached.memory, 0, &byte, 1));
		assert_int_equal(byte, i);
	}
}

static void test_a_failed_peek_fails_all_later_ones(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	struct peek peek = { &pieces->memory, false };

	(void)state;
	pieces_add(pieces, 100, "\x01\x02\x03\x04\x05\x06\x07\x08", 8);
	assert_int_equal(peek_u64(&peek, 100), 0x0807060504030201);
	assert_int_equal(peek_u32(&peek, 104), 0x08070605);
	assert_false(peek.failed);
	assert_int_equal(peek_u32(&peek, 105), 0);
	assert_int_equal(peek_u32(&peek, 100), 0);
	assert_true(peek.failed);
}

static void test_a_null_string_is_no_failure_but_a_wild_one_is(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	struct peek peek = { &pieces->memory, false };
	const uint64_t pointers[] = { 200, 0, 300 };

	(void)state;
	pieces_add(pieces, 100, pointers, sizeof(pointers));
	pieces_add(pieces, 200, "name", 5);

	cleanup(freep) char *name = peek_string(&peek, 100);
	assert_string_equal(name, "name");
	assert_null(peek_string(&peek, 108));
	assert_false(peek.failed);
	assert_null(peek_string(&peek, 116));
	assert_true(peek.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_read_does_not_wrap_around),
		cmocka_unit_test(test_a_string_is_whole_cut_or_unreadable),
		cmocka_unit_test(test_a_string_of_any_length_may_end_with_its_memory),
		cmocka_unit_test(test_each_byte_comes_from_the_first_layer_that_has_it),
		cmocka_unit_test(test_a_skip_leads_to_the_next_piece_of_any_layer),
		cmocka_unit_test(test_a_cache_reads_each_page_once),
		cmocka_unit_test(test_a_cache_has_just_what_its_source_has),
		cmocka_unit_test(test_a_full_cache_still_reads),
		cmocka_unit_test(test_a_failed_peek_fails_all_later_ones),
		cmocka_unit_test(test_a_null_string_is_no_failure_but_a_wild_one_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

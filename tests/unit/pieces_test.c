/* Scattered pieces of copied memory, against a flat array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/shared.h"
#include "fuzz.h"
#include "memory/pieces.h"

#define SPAN 512

/* Any address will do, but ones that end at the top of the address space are the hardest. */
#define BASE (UINT64_MAX - SPAN)

static void test_reads_match_a_flat_model(void **state)
{
	struct fuzz fuzz = { .state = 1 };
	uint8_t truth[SPAN], got[SPAN];
	unsigned reads[2] = { 0 };

	(void)state;
	for (int round = 0; round < 200; round++) {
		cleanup(pieces_freep) struct pieces *pieces = pieces_new();
		bool present[SPAN] = { false };

		for (size_t i = 0; i < SPAN; i++)
			truth[i] = fuzz_next(&fuzz);
		for (int i = 0; i < 300; i++) {
			size_t at = fuzz_below(&fuzz, SPAN), room = SPAN - at;
			size_t size = fuzz_below(&fuzz, 1 + (room < 64 ? room : 64));

			if (fuzz_below(&fuzz, 10) == 0) {
				pieces_add(pieces, BASE + at, truth + at, size);
				memset(present + at, true, size);
				continue;
			}

			bool whole = !memchr(present + at, false, size);
			assert_int_equal(memory_read(&pieces->memory, BASE + at, got, size), whole);
			assert_memory_equal(got, truth + at, whole ? size : 0);
			reads[whole]++;
		}
	}
	assert_true(reads[false] > 10000 && reads[true] > 10000);
}

static void test_adjacent_pieces_join_and_a_gap_does_not(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	char got[7];

	(void)state;
	pieces_add(pieces, 7, "h", 1);
	pieces_add(pieces, 3, "def", 3);
	pieces_add(pieces, 0, "abc", 3);
	assert_true(memory_read(&pieces->memory, 0, got, 6));
	assert_memory_equal(got, "abcdef", 6);
	assert_false(memory_read(&pieces->memory, 1, got, 7));
}

static void test_nothing_wraps_around(void **state)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	char got[8];

	(void)state;
	pieces_add(pieces, UINT64_MAX - 3, "abcdefgh", 8);
	assert_false(memory_read(&pieces->memory, UINT64_MAX - 3, got, 1));
	assert_false(memory_read(&pieces->memory, 0, got, 1));
}

struct __attribute__((packed)) payload {
	struct piece_head first;
	char first_bytes[3];
	struct piece_head empty;
	struct piece_head last;
	char last_bytes[5];
};

static const struct payload payload = { { 100, 3 }, "abc", { 50, 0 }, { 200, 5 }, "vwxyz" };

static void test_a_cut_record_keeps_its_whole_pieces(void **state)
{
	(void)state;
	for (size_t size = 1; size <= sizeof(payload); size++) {
		cleanup(pieces_freep) struct pieces *pieces = pieces_new();
		cleanup(freep) void *cut = xmemdup(&payload, size);
		char got[8] = { 0 };

		pieces_add_record(pieces, cut, size);
		assert_int_equal(memory_read(&pieces->memory, 100, got, 3),
				 size >= offsetof(struct payload, empty));
		assert_int_equal(memory_read(&pieces->memory, 200, got + 3, 5),
				 size == sizeof(payload));
		if (size == sizeof(payload))
			assert_memory_equal(got, "abcvwxyz", 8);
	}
}

static void test_a_damaged_record_yields_only_its_own_bytes(void **state)
{
	struct fuzz fuzz = { .state = 2 };
	unsigned found = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		cleanup(pieces_freep) struct pieces *pieces = pieces_new();
		size_t size;
		cleanup(freep) uint8_t *damaged =
			fuzz_mutate(&fuzz, &payload, sizeof(payload), &size);

		pieces_add_record(pieces, damaged, size);
		assert_true(pieces->size < size);
		vec_foreach(piece, &pieces->index) {
			assert_non_null(
				memmem(damaged, size, pieces->bytes + piece->offset, piece->size));
			assert_true(piece->address + piece->size > piece->address);
			found++;
		}
	}
	assert_true(found > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_reads_match_a_flat_model),
		cmocka_unit_test(test_adjacent_pieces_join_and_a_gap_does_not),
		cmocka_unit_test(test_nothing_wraps_around),
		cmocka_unit_test(test_a_cut_record_keeps_its_whole_pieces),
		cmocka_unit_test(test_a_damaged_record_yields_only_its_own_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

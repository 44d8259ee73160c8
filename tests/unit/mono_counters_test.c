/* Mono's list of counters, and the reading of their values. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "counters/sheet.h"
#include "counters/vitals.h"
#include "heap.h"
#include "runtime/mono/build.h"
#include "runtime/mono/counters.h"

/* From mono-counters.h. */
enum {
	INT = 0,
	ULONG = 4,
	STRING = 6,
	CALLBACK = 0x80,
	JIT = 1 << 8,
	SYSTEM = 1 << 14,
};

struct fake {
	struct heap *heap;
	uint64_t head, link;
};

static void fake_deinit(struct fake *fake)
{
	heap_free(fake->heap);
}

/* Returns the counter's node. */
static uint64_t fake_register(struct fake *fake, const char *name, uint32_t type, uint64_t value)
{
	uint64_t text = heap_text(fake->heap, name), address = heap_words(fake->heap, 0, &value, 1);
	uint64_t node = heap_words(fake->heap, 0, WORDS(0, text, address, type, sizeof(value)));

	heap_put_u64(fake->heap, fake->link, node);
	fake->link = node + COUNTER_NEXT;
	return node;
}

static struct fake fake_make(void)
{
	struct fake fake = { .heap = heap_new() };

	fake.head = fake.link = heap_alloc(fake.heap, sizeof(uint64_t));
	fake_register(&fake, "Compiled methods", INT | JIT, 0x7700000007);
	fake_register(&fake, "Signed", INT, UINT32_MAX);
	fake_register(&fake, "Signed", ULONG, INT64_MAX);
	fake_register(&fake, "Text", STRING, 0x4847464544434241);
	fake_register(&fake, "Page Faults", ULONG | CALLBACK | SYSTEM, 0);
	return fake;
}

static struct counter_set *fake_list(const struct fake *fake, struct memory *memory)
{
	struct mono_build build = { .counter_list = fake->head };
	struct runtime runtime = { .build = &build.common };
	struct counter_set *set = counter_set_new();

	mono_list_counters(&runtime, memory, set);
	return set;
}

static struct reading *set_read(struct counter_set *set, struct memory *memory)
{
	const struct system_figures figures = { .known = 1 << FIGURE_PAGE_FAULTS,
						.value = { [FIGURE_PAGE_FAULTS] = 12 } };
	cleanup(reader_freep) struct reader *reader = reader_new(set);

	reader_copy(reader, memory);
	return reader_decode(reader, &figures, 1, 1);
}

/* As a client parses it, which may have only doubles for numbers. */
static json_t *reading_to_json(struct reading *reading, size_t flags)
{
	cleanup(sheet_freep) struct sheet *sheet =
		sheet_new(reading->set, &(pattern_list){ 0 }, false);
	cleanup(freep) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	sheet_print_json(sheet, reading, out);
	fclose(out);
	return json_loads(text, flags | JSON_REJECT_DUPLICATES, NULL);
}

static void values_have_their_width_and_sign(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	cleanup(reading_unrefp) struct reading *reading = set_read(set, fake.heap->memory);
	cleanup(json_decrefp) json_t *json = reading_to_json(reading, 0);
	cleanup(json_decrefp) json_t *expected =
		json_pack("{si si sI ss si}", "Compiled methods", 7, "Signed", -1, "Signed (2)",
			  (json_int_t)INT64_MAX, "Text", "ABCDEFGH", "Page Faults", 12);

	(void)state;
	assert_true(json_equal(json_object_get(json, "counters"), expected));
	assert_non_null(json_get_text(json_object_get(json, "unavailable"), "Exceptions thrown"));
	assert_int_equal(reading->vitals.known, 1 << VITAL_COMPILATIONS);
	assert_int_equal(reading->vitals.value[VITAL_COMPILATIONS], 7);
}

static void an_unreadable_value_costs_no_neighbour(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	const struct counter *lost = counter_set_find(set, "Compiled methods");
	cleanup(pieces_freep) struct pieces *copy = heap_without(fake.heap, lost->address, 1);
	cleanup(reading_unrefp) struct reading *reading = set_read(set, &copy->memory);

	(void)state;
	assert_null(reading_value(reading, lost));
	assert_false(vitals_have(&reading->vitals, VITAL_COMPILATIONS));
	assert_non_null(reading_value(reading, counter_set_find(set, "Signed")));
}

static void a_registration_trips_the_guard(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	cleanup(reader_freep) struct reader *reader = reader_new(set);

	(void)state;
	assert_true(reader_copy(reader, fake.heap->memory));
	fake_register(&fake, "Late", INT, 0);
	assert_false(reader_copy(reader, fake.heap->memory));
}

static void a_list_that_was_read_in_part_is_not_final(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();

	(void)state;
	fake_register(&fake, "Major GC time concurrent", ULONG, 0);

	uint64_t node = fake_register(&fake, "Late", INT, 0);
	cleanup(pieces_freep) struct pieces *copy = heap_without(fake.heap, node + COUNTER_NAME, 1);
	cleanup(counter_set_unrefp) struct counter_set *torn = fake_list(&fake, &copy->memory);
	cleanup(counter_set_unrefp) struct counter_set *whole = fake_list(&fake, fake.heap->memory);
	assert_false(torn->is_started);
	assert_true(whole->is_started);
}

/* Clears the list's head when `address` is read, as Mono does before it frees the nodes. */
struct ending {
	struct memory memory;
	const struct fake *fake;
	uint64_t address;
};

static size_t ending_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct ending *ending = (const struct ending *)memory;
	struct heap *heap = ending->fake->heap;

	if (address == ending->address)
		heap_put_u64(heap, ending->fake->head, 0);
	return heap->memory->read(heap->memory, address, buffer, size);
}

static void a_list_that_was_freed_under_the_reader_is_not_final(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	uint64_t node = fake_register(&fake, "Major GC time concurrent", ULONG, 0);
	struct ending ending = { { .read = ending_read }, &fake, node + COUNTER_NAME };
	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, &ending.memory);

	(void)state;
	assert_false(set->is_started);
	assert_non_null(set->lack);
}

static void a_long_name_hides_no_later_counter(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	cleanup(freep) char *name = xasprintf("%0*d", 2 * COUNTER_NAME_MAX, 0);

	(void)state;
	fake_register(&fake, name, INT, 0);
	fake_register(&fake, "Last", INT, 0);

	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	assert_null(set->lack);
	assert_non_null(counter_set_find(set, "Last"));
}

static void texts_past_the_limit_are_unavailable(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	const size_t count = COUNTER_TEXTS_MAX / COUNTER_TEXT_MAX;

	(void)state;
	for (size_t i = 0; i < count; i++)
		heap_put_u64(fake.heap,
			     fake_register(&fake, "Long", STRING, 0) + COUNTER_VALUE_SIZE,
			     UINT32_MAX);
	fake_register(&fake, "Last", INT, 1);

	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	cleanup(reading_unrefp) struct reading *reading = set_read(set, fake.heap->memory);
	const struct counter *refused = counter_set_find(set, "Long (%zu)", count);
	assert_null(counter_set_find(set, "Long (%zu)", count - 1)->lack);
	assert_non_null(strstr(reading->values[counter_index(refused)].lack, "256 KB"));
	assert_non_null(reading_value(reading, counter_set_find(set, "Last")));
}

static void a_circular_list_is_named(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	uint64_t node = fake_register(&fake, "Loop", INT, 0);

	(void)state;
	fake_register(&fake, "Back", INT, 0);
	heap_put_u64(fake.heap, fake.link, node);

	cleanup(counter_set_unrefp) struct counter_set *set = fake_list(&fake, fake.heap->memory);
	assert_non_null(set->lack);
	assert_in_range(set->all.count, 7, 32);
}

static void a_damaged_list_still_gives_json(void **state)
{
	cleanup(fake_deinit) struct fake fake = fake_make();
	struct fuzz fuzz = { .state = 5 };
	unsigned whole = 0, rounds = 2000;

	(void)state;
	for (unsigned round = 0; round < rounds; round++) {
		cleanup(pieces_freep) struct pieces *copy = heap_damaged(fake.heap, &fuzz);
		cleanup(counter_set_unrefp) struct counter_set *set =
			fake_list(&fake, &copy->memory);
		cleanup(reading_unrefp) struct reading *reading = set_read(set, &copy->memory);
		cleanup(json_decrefp) json_t *json =
			reading_to_json(reading, JSON_DECODE_INT_AS_REAL);

		assert_non_null(json);
		assert_int_equal(json_object_size(json_object_get(json, "meta")), set->all.count);
		whole += !set->lack;
	}
	assert_in_range(whole, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_have_their_width_and_sign),
		cmocka_unit_test(an_unreadable_value_costs_no_neighbour),
		cmocka_unit_test(a_registration_trips_the_guard),
		cmocka_unit_test(a_list_that_was_read_in_part_is_not_final),
		cmocka_unit_test(a_list_that_was_freed_under_the_reader_is_not_final),
		cmocka_unit_test(a_long_name_hides_no_later_counter),
		cmocka_unit_test(texts_past_the_limit_are_unavailable),
		cmocka_unit_test(a_circular_list_is_named),
		cmocka_unit_test(a_damaged_list_still_gives_json),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

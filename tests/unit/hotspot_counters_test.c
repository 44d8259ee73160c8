/* A JVM's performance counters, in its memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "heap.h"
#include "runtime/hotspot/counters.h"

#define PROLOGUE_SIZE 32
#define ENTRY_SIZE 64
#define NAME_OFFSET 20
#define DATA_OFFSET 56

enum {
	AT_ACCESSIBLE = 7,
	AT_OVERFLOW = 12,
	AT_FIRST_ENTRY = 24,
	AT_ENTRY_COUNT = 28,
};

static void entry_add(struct bytes *area, const char *name, char type, uint32_t vector_length)
{
	const uint32_t head[] = { ENTRY_SIZE, NAME_OFFSET, vector_length, type, DATA_OFFSET };

	bytes_add(area, head, sizeof(head));
	bytes_add_string(area, name);
	bytes_pad(area, PROLOGUE_SIZE, ENTRY_SIZE);
}

/* Returns where the counters start. */
static uint64_t counters_make(struct heap *heap, struct jvm *ret)
{
	cleanup(bytes_deinit) struct bytes area = { 0 };

	bytes_add(&area, NULL, PROLOGUE_SIZE);
	bytes_set_u32(&area, AT_FIRST_ENTRY, PROLOGUE_SIZE);
	bytes_set_u32(&area, AT_ENTRY_COUNT, 3);
	entry_add(&area, "sun.text", 'B', 8);
	entry_add(&area, "sun.count", 'J', 0);
	entry_add(&area, "sun.rt.internalVersion", 'B', 8);

	uint64_t start = heap_copy(heap, area.data, area.size);
	uint64_t ends = heap_words(heap, 0, WORDS(start, start + area.size));
	*ret = (struct jvm){ .layout = { .counters = { .offset = ends, .width = 8 },
					 .counters_end = { .offset = ends + 8, .width = 8 } } };
	return start;
}

static void only_numbers_are_found(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	struct jvm jvm;
	uint64_t start = counters_make(heap, &jvm);

	(void)state;
	assert_int_equal(counter_find(&jvm, heap->memory, "sun.count"),
			 start + PROLOGUE_SIZE + ENTRY_SIZE + DATA_OFFSET);
	assert_int_equal(counter_find(&jvm, heap->memory, "sun.text"), 0);
	assert_int_equal(counter_find(&jvm, heap->memory, "sun"), 0);
}

static bool has_started(const struct jvm *jvm, struct heap *heap)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();

	jvm_list_counters(jvm, heap->memory, set);
	return set->is_started;
}

static void a_jvm_has_started_with_its_last_counter(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	struct jvm jvm;
	uint64_t start = counters_make(heap, &jvm);

	(void)state;
	assert_false(has_started(&jvm, heap));
	heap_put(heap, start + AT_ACCESSIBLE, 1, 1);
	assert_true(has_started(&jvm, heap));
	heap_put_u32(heap, start + AT_ENTRY_COUNT, 2);
	assert_false(has_started(&jvm, heap));
	heap_put_u32(heap, start + AT_OVERFLOW, ENTRY_SIZE);
	assert_true(has_started(&jvm, heap));
}

static void damaged_counters(void **state)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	struct fuzz fuzz = { .state = 16 };
	unsigned found = 0, rounds = 2000;
	struct jvm jvm;

	(void)state;
	counters_make(heap, &jvm);
	for (unsigned round = 0; round < rounds; round++) {
		cleanup(pieces_freep) struct pieces *copy = heap_damaged(heap, &fuzz);

		found += counter_find(&jvm, &copy->memory, "sun.count") != 0;
	}
	assert_in_range(found, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_numbers_are_found),
		cmocka_unit_test(a_jvm_has_started_with_its_last_counter),
		cmocka_unit_test(damaged_counters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

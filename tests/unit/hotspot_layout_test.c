/* HotSpot's tables of its own structures, and the recipes that are written from them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_jvm.h"
#include "runtime/hotspot/recipes.h"

static const char *layout_lack(struct fake_jvm *fake, struct memory *memory)
{
	return layout_read(&fake->tables.build, HEAP_BASE, memory, &fake->jvm.layout) ?: "nothing";
}

static void column_set(struct fake_jvm *fake, const char *name, unsigned column, uint64_t value)
{
	heap_put_u64(fake->heap, jvm_tables_find(&fake->tables, name).address + column, value);
}

static void test_fields_are_found_by_each_name_that_they_had(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		const struct layout *layout = &fake->jvm.layout;

		assert_string_equal(layout_lack(fake, fake->heap->memory), "nothing");
		assert_int_equal(layout->nmethod.method.offset, fake_offset(fake, "::_method"));
		assert_int_equal(layout->nmethod.method.width, 8);
		assert_int_equal(layout->blob.header_size.width, fake->major == 25 ? 2 : 4);
		assert_int_equal(layout->thread.count.offset,
				 fake_offset(fake, "::_number_of_threads"));
		assert_int_equal(layout->thread.count.width, 4);
		assert_int_equal(layout->thread.size.offset, fake_offset(fake, "JavaThread"));
		assert_int_equal(layout->thread.virtual_object.width, fake->major >= 21 ? 8 : 0);
	}
}

static void test_tables_are_refused_with_the_name_of_what_they_lack(void **state)
{
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(17);
	cleanup(pieces_freep) struct pieces *nothing = pieces_new();

	(void)state;
	assert_string_equal(layout_lack(fake, &nothing->memory), "its tables");
	column_set(fake, "Symbol::_body", COLUMN_NAME, heap_text(fake->heap, "_renamed"));
	assert_string_equal(layout_lack(fake, fake->heap->memory), "Symbol::_body");

	/* A table that never ends. */
	heap_put_u64(fake->heap, HEAP_BASE + fake->tables.build.exports[EXPORT_FIELD_STRIDE], 0);
	assert_string_equal(layout_lack(fake, fake->heap->memory), "GrowableArrayBase::_len");
}

static void test_no_field_is_wider_than_a_word(void **state)
{
	static const uint64_t sizes[][2] = {
		{ 3, 3 },	   { 0, 8 }, { 9, 8 }, { 200, 8 }, { (1ULL << 32) + 2, 8 },
		{ UINT64_MAX, 8 },
	};
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(21);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		column_set(fake, "u2", COLUMN_OFFSET, sizes[i][0]);
		assert_string_equal(layout_lack(fake, fake->heap->memory), "nothing");
		assert_int_equal(fake->jvm.layout.symbol.length.width, sizes[i][1]);
	}
}

static void test_the_heap_and_java_fields_are_learnt(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		const struct jvm *jvm = &fake->jvm;

		assert_true(jvm->knows_code && jvm->knows_objects);
		assert_int_equal(jvm->heap.shifted_colours, fake->major == 21);
		assert_int_equal(jvm->heap.compact_headers, fake->major == 25);
		/* A static field of that name comes first. */
		assert_int_equal(jvm->fields.thread.name, JAVA_NAME);
		assert_int_equal(jvm->fields.thread.blocker, JAVA_BLOCKER);
		assert_int_equal(jvm->fields.string.array_items, JAVA_ITEMS);
		assert_int_equal(jvm->fields.chunk.stack, fake->major >= 21 ? JAVA_CHUNK_STACK : 0);
	}
}

static void test_the_service_is_the_jar_or_the_main_class(void **state)
{
	static const char *const commands[][2] = {
		{ "shop.Main --port 80 /x/y.jar", "shop.Main" },
		{ "/srv/my shop/shop.jar /etc/shop", "shop.jar" },
		{ "/srv/shop.war secret x.jar", "shop.war" },
		{ "/srv/shop --key=secret --plugin /x/y.jar", "shop" },
		{ "shop/shop.Main", "shop.Main" },
		{ "jdk.compiler/com.sun.tools.javac.launcher.Main src/Shop.java 1", "Shop.java" },
		{ "", "" },
	};
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(11);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		fake_set(fake, 0, "::_java_command", heap_text(fake->heap, commands[i][0]));
		jvm_learn_service(&fake->jvm, fake->heap->memory);
		assert_string_equal(fake->jvm.service, commands[i][1]);
	}
}

static bool take_bit(unsigned *bits)
{
	bool bit = *bits & 1;

	*bits >>= 1;
	return bit;
}

/* The writer aborts if a book overflows or lacks a label. Every part of a blob is at its longest.
 */
static void test_the_recipes_fit_their_book_in_every_mode(void **state)
{
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(25);
	struct jvm *jvm = &fake->jvm;
	struct layout *layout = &jvm->layout;

	(void)state;
	layout->blob.code.base.width = layout->nmethod.metadata_end.base.width = 8;
	layout->nmethod.metadata_end.offset.width = layout->nmethod.side_size.width = 4;
	layout->class.flags.width = 2;
	((struct hotspot_build *)jvm->build)->major = 11;
	for (unsigned mode = 0; mode < CODE_HEAPS_MAX << 11; mode++) {
		struct recipe_book book = { 0 };
		unsigned bits = mode;

		jvm->knows_objects = take_bit(&bits);
		jvm->heap.narrow_oops = take_bit(&bits);
		jvm->heap.narrow_classes = take_bit(&bits);
		jvm->heap.compact_headers = take_bit(&bits);
		jvm->heap.shifted_colours = take_bit(&bits);
		jvm->fields.thread.status = take_bit(&bits);
		layout->heap.handle.width = take_bit(&bits);
		layout->thread.virtual_object.width = take_bit(&bits);
		layout->thread.owner_id.width = take_bit(&bits);
		layout->thread.lock_stack.width = take_bit(&bits);
		layout->pool.source_file.width = take_bit(&bits);
		jvm->heap_count = 1 + bits;
		hotspot_write_recipes(jvm, (struct record_key){ 8, 32 }, &book);

		assert_in_range(book.at_thread, 1, RECIPE_STEPS_MAX - 1);
		for (size_t i = 0; i < RECIPE_STEPS_MAX; i++)
			assert_true(book.steps[i].op < OP_COUNT &&
				    book.steps[i].reg < RECIPE_REGISTERS &&
				    book.steps[i].target < RECIPE_STEPS_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_fields_are_found_by_each_name_that_they_had),
		cmocka_unit_test(test_tables_are_refused_with_the_name_of_what_they_lack),
		cmocka_unit_test(test_no_field_is_wider_than_a_word),
		cmocka_unit_test(test_the_heap_and_java_fields_are_learnt),
		cmocka_unit_test(test_the_service_is_the_jar_or_the_main_class),
		cmocka_unit_test(test_the_recipes_fit_their_book_in_every_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

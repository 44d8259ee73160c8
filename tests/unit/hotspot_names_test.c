/* HotSpot's numbers, symbols, strings and line tables. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "fake_jvm.h"
#include "runtime/hotspot/classes.h"
#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/methods.h"

static void check_text(char *text, const char *expected)
{
	assert_string_equal(text ?: "(none)", expected);
	free(text);
}

static void check_number(struct fake_jvm *fake, const void *bytes, size_t size, uint32_t expected)
{
	struct peek peek = { fake->heap->memory, false };
	uint64_t start = heap_copy(fake->heap, bytes, size), at = start;

	assert_int_equal(peek_compressed(&fake->jvm, &peek, &at), expected);
	assert_int_equal(at - start, size);
}

static void test_compressed_numbers_with_and_without_their_bias(void **state)
{
	cleanup(fake_jvm_freep) struct fake_jvm *old = fake_jvm_new(17), *new = fake_jvm_new(21);
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	check_number(old, "\xbf", 1, 191);
	check_number(new, "\xbf", 1, 190);
	check_number(old, "\xc0\x01", 2, 256);
	check_number(new, "\xc0\x01", 2, 191);
	/* The fifth byte is the last, whatever it is. */
	check_number(old, "\xc0\xc0\xc0\xc0\xc0", 5, 0xc30c30c0);
	for (int round = 0; round < 2000; round++) {
		struct fake_jvm *fake = round % 2 ? old : new;
		uint32_t value = (uint32_t)fuzz_next(&fuzz) >> fuzz_below(&fuzz, 32);
		uint8_t bytes[5];

		check_number(fake, bytes, fake_compress(fake, bytes, value) - bytes, value);
	}
}

static void test_symbols_become_real_utf8(void **state)
{
	static const char *const symbols[][2] = {
		{ "gr\u00f6\u00dfe\u20ac", "gr\u00f6\u00dfe\u20ac" },
		{ "\xed\xa0\xbd\xed\xb8\x80", "\U0001f600" },
		{ "x\xed\xa0\xbd", "x\ufffd" },
		{ "x\xc0\x80y", "x\ufffdy" },
		{ "", "(none)" },
	};
	cleanup(fake_jvm_freep) struct fake_jvm *fake = fake_jvm_new(17);
	struct memory *memory = fake->heap->memory;
	char longest[SYMBOL_BYTES_MAX + 2] = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		check_text(symbol_read(&fake->jvm, memory, fake_symbol(fake, symbols[i][0])),
			   symbols[i][1]);
	memset(longest, 'x', SYMBOL_BYTES_MAX + 1);
	check_text(symbol_read(&fake->jvm, memory, fake_symbol(fake, longest)), "(none)");
	check_text(symbol_read(&fake->jvm, memory, fake_symbol(fake, longest + 1)), longest + 1);
	check_text(class_read_name(&fake->jvm, memory, fake_class(fake, "a/B$$Lambda+0x07f", 0)),
		   "a.B$$Lambda/0x07f");
}

static void test_strings_in_each_coding_and_heap(void **state)
{
	uint16_t longest[2 * STRING_BYTES_MAX] = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(longest) - 1; i++)
		longest[i] = 'x';
	foreach_jdk(fake) {
		const struct jvm *jvm = &fake->jvm;
		struct memory *memory = fake->heap->memory;
		uint64_t string = fake_string(fake, u"");
		cleanup(freep) char *cut = heap_string(jvm, memory, fake_string(fake, longest));

		assert_int_equal(strspn(cut, "x"), STRING_BYTES_MAX / (fake->major == 8 ? 2 : 1));
		check_text(heap_string(jvm, memory, fake_string(fake, u"caf\u00e9")), "caf\u00e9");
		check_text(heap_string(jvm, memory, fake_string(fake, u"\u20ac\U0001f600")),
			   "\u20ac\U0001f600");
		check_text(heap_string(jvm, memory, string), "");

		/* A collector has put other objects there. */
		check_text(heap_string(jvm, memory, fake->threads[0].object), "(none)");
		fake_set_reference(fake, string + JAVA_VALUE, fake->threads[0].object);
		check_text(heap_string(jvm, memory, string), "(none)");
	}
}

static json_t *describe(struct fake_jvm *fake, struct memory *memory, uint64_t method,
			int32_t index)
{
	json_t *json = json_object();
	bool is_described = method_describe(&fake->jvm, memory, method, index, json);

	assert_int_equal(is_described, json_object_size(json) > 0);
	return json;
}

/* 0 if it has none. */
static int64_t line_at(struct fake_jvm *fake, struct memory *memory, uint64_t method, int32_t index)
{
	cleanup(json_decrefp) json_t *json = describe(fake, memory, method, index);

	return json_integer_value(json_object_get(json, "line"));
}

static void test_a_line_is_that_of_the_nearest_entry_before(void **state)
{
	static const int32_t lines[][2] = {
		{ -1, 1000 }, { 0, 1000 },	  { 2, 1000 },		 { 3, 1001 },
		{ 99, 1001 }, { 100, 60000 },	  { 249, 60000 },	 { 250, 5 },
		{ 299, 5 },   { NO_BYTECODE, 0 }, { FAKE_BYTECODES, 0 },
	};

	(void)state;
	foreach_jdk(fake) {
		struct memory *memory = fake->heap->memory;
		uint64_t method = fake_method(fake, fake->shop_class, "loop",
					      WORDS(0, 1000, 3, 1001, 250, 5, 100, 60000));

		for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
			assert_int_equal(line_at(fake, memory, method, lines[i][0]), lines[i][1]);
		assert_int_equal(line_at(fake, memory,
					 fake_method(fake, fake->shop_class, "bare", NULL, 0), 3),
				 0);
	}
}

static void test_a_line_table_with_a_hole_gives_no_wrong_line(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		uint64_t method = fake_method(fake, fake->shop_class, "loop",
					      WORDS(0, 1000, 3, 1001, 100, 7, 250, 5));
		unsigned lost = 0;

		for (uint64_t hole = method; hole < HEAP_BASE + fake->heap->used; hole++) {
			cleanup(pieces_freep) struct pieces *rest =
				heap_without(fake->heap, hole, 1);
			int64_t line = line_at(fake, &rest->memory, method, 120);

			assert_true(line == 7 || !line);
			lost += !line;
		}
		assert_true(lost > 0);
	}
}

static void test_a_method_has_its_names_and_marks(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct memory *memory = fake->heap->memory;
		uint64_t glue =
			fake_method(fake, fake_class(fake, "a/B$$Lambda", 0), "run", NULL, 0);

		fake_set(fake, fake->leaf, "::_access_flags", 0x100);

		cleanup(json_decrefp)
			json_t *work = describe(fake, memory, fake->work, 0),
			       *native = describe(fake, memory, fake->leaf, 0),
			       *hidden = describe(fake, memory, glue, 0),
			       *none = describe(fake, memory, fake->threads[0].object, 0);
		assert_string_equal(json_get_text(work, "name"), "shop.Cart.work");
		assert_string_equal(json_get_text(work, "signature"), "()V");
		assert_string_equal(json_get_text(work, "file"), "Cart.java");
		assert_null(json_object_get(work, "hidden"));
		assert_true(json_is_true(json_object_get(hidden, "hidden")));
		assert_true(json_is_true(json_object_get(native, "native_method")));
		assert_null(json_object_get(native, "line"));
		assert_int_equal(json_object_size(none), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_compressed_numbers_with_and_without_their_bias),
		cmocka_unit_test(test_symbols_become_real_utf8),
		cmocka_unit_test(test_strings_in_each_coding_and_heap),
		cmocka_unit_test(test_a_line_is_that_of_the_nearest_entry_before),
		cmocka_unit_test(test_a_line_table_with_a_hole_gives_no_wrong_line),
		cmocka_unit_test(test_a_method_has_its_names_and_marks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A target's bytes as text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/text.h"
#include "fuzz.h"

#define REPLACEMENT "\xef\xbf\xbd"

static void assert_text(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

static void test_valid_text_is_kept(void **state)
{
	(void)state;
	assert_text(text_from_bytes("a\n\"é中😀"), "a\n\"é中😀");
	assert_text(text_for_terminal("a \\ é中😀"), "a \\ é中😀");
}

static void test_malformed_bytes_are_replaced(void **state)
{
	(void)state;
	assert_text(text_from_bytes("a\xffz"), "a" REPLACEMENT "z");
	assert_text(text_from_bytes("a\xe4\xb8"), "a" REPLACEMENT);
}

static void test_terminal_controls_are_spelt_out(void **state)
{
	static const char override[] = { (char)0xe2, (char)0x80, (char)0xae, 0 };

	(void)state;
	assert_text(text_for_terminal("\033[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
	assert_text(text_for_terminal("\xc2\x9b\xe2\x80\xa8"), "\\x9b\\u2028");
	assert_text(text_for_terminal(override), "\\u202e");
}

static void test_utf16(void **state)
{
	static const uint16_t units[] = { 'a', 0xd83d, 0xde00, 0, 0xd83d };

	(void)state;
	assert_text(text_from_utf16(units, ARRAY_SIZE(units)), "a😀" REPLACEMENT REPLACEMENT);
}

static void test_basename(void **state)
{
	(void)state;
	assert_string_equal(text_basename("/a/b.c"), "b.c");
	assert_string_equal(text_basename("b.c"), "b.c");
}

static void test_any_bytes_give_valid_and_stable_text(void **state)
{
	struct fuzz fuzz = { .state = 1 };

	(void)state;
	for (int round = 0; round < 5000; round++) {
		char bytes[17] = "";

		for (size_t i = 0; i + 1 < sizeof(bytes); i++)
			bytes[i] = (char)(1 + fuzz_below(&fuzz, 255));

		cleanup(freep) char *stored = text_from_bytes(bytes);
		cleanup(freep) char *shown = text_for_terminal(bytes);
		assert_null(u8_check((const uint8_t *)stored, strlen(stored)));
		assert_null(u8_check((const uint8_t *)shown, strlen(shown)));
		for (const char *at = shown; *at; at++)
			assert_true((uint8_t)*at >= ' ' && *at != 0x7f);
		assert_text(text_for_terminal(shown), shown);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_valid_text_is_kept),
		cmocka_unit_test(test_malformed_bytes_are_replaced),
		cmocka_unit_test(test_terminal_controls_are_spelt_out),
		cmocka_unit_test(test_utf16),
		cmocka_unit_test(test_basename),
		cmocka_unit_test(test_any_bytes_give_valid_and_stable_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

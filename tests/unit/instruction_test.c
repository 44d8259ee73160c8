/* The place for a frequent probe. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/instruction.h"

#define SITE(code) instruction_find_quick_site((const uint8_t *)(code), sizeof(code) - 1)

#define PUSH_BP "\x55"
#define TEST_DI "\x85\xff"
#define CLEAR_DI "\x31\xff"
#define CALL_NEXT "\xe8\0\0\0\0"
#define JUMP_IF_ZERO "\x74"
#define JUMP_TO_AX "\xff\xe0"
#define RETURN "\xc3"

static void first_push_or_jump_is_taken(void **state)
{
	(void)state;
	assert_int_equal(SITE(PUSH_BP TEST_DI PUSH_BP RETURN), 0);
	assert_int_equal(SITE(TEST_DI PUSH_BP CLEAR_DI RETURN), 2);
	assert_int_equal(SITE(TEST_DI JUMP_IF_ZERO "\x01" PUSH_BP RETURN), 2);
	assert_int_equal(SITE(TEST_DI PUSH_BP TEST_DI JUMP_IF_ZERO "\xfc" RETURN), 2);
}

static void any_doubt_keeps_the_entry(void **state)
{
	(void)state;
	assert_int_equal(SITE(CLEAR_DI PUSH_BP RETURN), 0);
	assert_int_equal(SITE(CALL_NEXT PUSH_BP RETURN), 0);
	assert_int_equal(SITE(RETURN PUSH_BP RETURN), 0);
	assert_int_equal(SITE(TEST_DI PUSH_BP JUMP_IF_ZERO "\xfd" RETURN), 0);
	assert_int_equal(SITE(TEST_DI PUSH_BP JUMP_TO_AX), 0);
	assert_int_equal(SITE(TEST_DI PUSH_BP JUMP_IF_ZERO), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(first_push_or_jump_is_taken),
		cmocka_unit_test(any_doubt_keeps_the_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

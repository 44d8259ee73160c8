/* The names of signals. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>

#include "base/alloc.h"
#include "base/signals.h"

static void test_names_and_numbers(void **state)
{
	const struct {
		const char *word;
		int number;
	} cases[] = {
		{ "SIGTERM", SIGTERM },
		{ "TERM", SIGTERM },
		{ "term", SIGTERM },
		{ "15", SIGTERM },
		{ "sigusr1", SIGUSR1 },
		{ "IO", SIGIO },
		{ "POLL", SIGIO },
		{ "SIG40", 40 },
		{ "64", 64 },
		{ "RTMIN", SIGRTMIN },
		{ "SIGRTMIN+3", SIGRTMIN + 3 },
		{ "rtmax", SIGRTMAX },
		{ "RTMAX-30", SIGRTMIN },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(signal_parse(cases[i].word), cases[i].number);
}

static void test_other_words(void **state)
{
	static const char *const words[] = {
		"",	  "SIG",     "0",	   "65",	"-15",
		"15x",	  " 15",     "4294967311", "TERMINATE", "SIGSIGTERM",
		"RTMIN+", "RTMIN-1", "RTMAX+1",	   "RTMIN+31",	"RTMINX",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (signal_parse(words[i]))
			fail_msg("'%s' was taken for a signal", words[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_and_numbers),
		cmocka_unit_test(test_other_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

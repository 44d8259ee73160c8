/* Finding jitscope's business in a command line for `perf record`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fuzz.h"
#include "perf/arguments.h"

#define READ(ret, ...) arguments_read(HELP, (char *[]){ "record", __VA_ARGS__, NULL }, ret)

#define HELP                                                 \
	" Usage: perf record [<options>] [<command>]\n"      \
	"    -a, --all-cpus        all\n"                    \
	"    -e, --event <event>   which\n"                  \
	"    -g                    callers\n"                \
	"    -k, --clockid <clockid>\n"                      \
	"                          - a line that goes on\n"  \
	"    -o, --output <file>   where\n"                  \
	"    -p, --pid <pid>       whom\n"                   \
	"    -z, --compression-level[=<n>]\n"                \
	"        --call-graph <record_mode[,record_size]>\n" \
	"        --switch-output[=<signal or size>]\n"

static void arguments_read(const char *help, char **words, struct record_arguments *ret)
{
	cleanup(freep) char *copy = xstrdup(help);
	int count = 0;

	while (words[count])
		count++;
	record_arguments_init(count, words, copy, ret);
}

static void values_are_not_the_command(void **state)
{
	cleanup(record_arguments_deinit) struct record_arguments arguments;

	(void)state;
	READ(&arguments, "-e", "-a", "--call-graph", "dwarf", "-gop.data", "--pi=5,6", "-z");
	assert_string_equal(arguments.output, "p.data");
	assert_string_equal(arguments.pids, "5,6");
	assert_false(arguments.has_command || arguments.is_system_wide || arguments.unsupported);
	assert_int_equal(arguments.for_perf.count, 7);
}

static void command_keeps_its_options(void **state)
{
	cleanup(record_arguments_deinit) struct record_arguments arguments;

	(void)state;
	READ(&arguments, "-ga", "-z", "mono", "-o", "x", "--jitdump", "y");
	assert_true(arguments.has_command && arguments.is_system_wide);
	assert_false(arguments.output || arguments.dump_dir);
	assert_int_equal(arguments.for_perf.count, 7);
}

static void own_options_are_not_passed_on(void **state)
{
	cleanup(record_arguments_deinit) struct record_arguments arguments;

	(void)state;
	READ(&arguments, "--jitdump", "d", "--switch-output=1s", "--jitdump-limit=1M", "--",
	     "java");
	assert_string_equal(arguments.dump_dir, "d");
	assert_string_equal(arguments.dump_limit, "1M");
	assert_string_equal(arguments.unsupported, "switch-output");
	assert_int_equal(arguments.for_perf.count, 3);
	assert_string_equal(arguments.for_perf.items[1], "--");
}

static void any_help_loses_no_word(void **state)
{
	struct fuzz fuzz = { .state = 13 };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		cleanup(record_arguments_deinit) struct record_arguments arguments;
		char *words[] = { "record", "-ga", "-o", "x", "--pid=1", "--", "java", NULL };
		char help[] = HELP;

		fuzz_damage(&fuzz, (uint8_t *)help, sizeof(help) - 1, 8);
		arguments_read(help, words, &arguments);
		assert_int_equal(arguments.for_perf.count, 6);
		assert_memory_equal(arguments.for_perf.items, words + 1, 6 * sizeof(*words));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_not_the_command),
		cmocka_unit_test(command_keeps_its_options),
		cmocka_unit_test(own_options_are_not_passed_on),
		cmocka_unit_test(any_help_loses_no_word),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The settings of --agent, and the addresses that it shares with --listen. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "board/agent_settings.h"
#include "fuzz.h"

static void addresses(void **state)
{
	static const char *const good[][2] = {
		{ "9400", "127.0.0.1:9400" },	 { ":0", "127.0.0.1:0" },
		{ "0.0.0.0:80", "0.0.0.0:80" },	 { "[::1]:65535", "[::1]:65535" },
		{ "[]:9400", "127.0.0.1:9400" },
	};
	static const char *const bad[] = { "",	  ":",	      "65536", "127.0.0.1",
					   "-80", "::1:9400", "80 ",   "99999999999999999999" };
	struct endpoint endpoint;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_null(endpoint_parse(good[i][0], &endpoint));
		assert_string_equal(endpoint_text(&endpoint).text, good[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_non_null(endpoint_parse(bad[i], &endpoint));
}

static void defaults_are_monos(void **state)
{
	cleanup(agent_settings_deinit) struct agent_settings settings = { 0 };

	(void)state;
	assert_null(agent_settings_parse("", &settings));
	assert_string_equal(endpoint_text(&settings.address).text, "127.0.0.1:8888");
	assert_int_equal(settings.hz, 1);
	assert_int_equal(settings.choices.count, 0);
}

/* It has no address, since a damaged one would be looked up as a host's name. */
static const char sample[] = " Frequency = 20 ,, counters=mono jit/JIT/codegen; Mono IO / a=b;\r\n";

static void settings_as_people_type_them(void **state)
{
	cleanup(agent_settings_deinit) struct agent_settings settings = { 0 };

	(void)state;
	assert_null(agent_settings_parse(sample, &settings));
	assert_int_equal(settings.hz, 20);
	assert_int_equal(settings.choices.count, 2);
	assert_int_equal(settings.choices.items[0].topic, TOPIC_JIT);
	assert_string_equal(settings.choices.items[0].name, "JIT/codegen");
	assert_int_equal(settings.choices.items[1].topic, TOPIC_IO);
	assert_string_equal(settings.choices.items[1].name, "a=b");
}

static void damaged_settings_are_refused_or_valid(void **state)
{
	cleanup(agent_settings_deinit) struct agent_settings settings = { 0 };
	struct fuzz fuzz = { .state = 8888 };
	unsigned taken = 0, rounds = 2000;

	(void)state;
	for (unsigned round = 0; round < rounds; round++) {
		size_t size;
		cleanup(freep) uint8_t *bytes = fuzz_mutate(&fuzz, sample, strlen(sample), &size);
		cleanup(freep) char *text = strndup((char *)bytes, size);
		cleanup(freep) char *problem = agent_settings_parse(text, &settings);

		if (problem)
			continue;
		taken++;
		assert_in_range(settings.hz, 1, AGENT_HZ_MAX);
		vec_foreach(choice, &settings.choices)
			assert_true(choice->topic < TOPIC_COUNT && *choice->name);
	}
	assert_in_range(taken, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses),
		cmocka_unit_test(defaults_are_monos),
		cmocka_unit_test(settings_as_people_type_them),
		cmocka_unit_test(damaged_settings_are_refused_or_valid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

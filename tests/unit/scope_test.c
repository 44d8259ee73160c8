/* What a cgroup's path tells, exclusions, and the lines of a config file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "cmd/watch_request.h"
#include "fuzz.h"
#include "scope/cgroup.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

/* Takes over `actual`. */
static void assert_text(char *actual, const char *expected)
{
	assert_string_equal(actual ?: "(none)", expected ?: "(none)");
	free(actual);
}

static void paths_name_units_and_containers(void **state)
{
	static const char *const cases[][3] = {
		{ "/system.slice/shop.service/workers", "shop.service", NULL },
		{ "/user.slice/user-0.slice/user@0.service/app.slice/a.service", "user@0.service" },
		{ "/system.slice/docker-" ID ".scope/docker/" OTHER_ID, "docker-" ID ".scope", ID },
		{ "/kubepods/burstable/pod1b2c/" ID, NULL, ID },
		{ "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
		  "containerd.service", ID },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", NULL },
		{ "/docker/" ID "0", NULL, NULL },
		{ "/", NULL, NULL },
		{ NULL, NULL, NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_text(cgroup_unit(cases[i][0]), cases[i][1]);
		assert_text(cgroup_container_id(cases[i][0]), cases[i][2]);
	}
}

static void a_path_counts_only_if_it_reached_the_root(void **state)
{
	(void)state;
	assert_text(cgroup_from_parts("b\0a\0", 5), "/a/b");
	assert_text(cgroup_from_parts("", 1), "/");
	assert_text(cgroup_from_parts("b\0a", 4), NULL);
	assert_text(cgroup_from_parts("", 0), NULL);
}

static void a_pattern_excludes_by_program_cgroup_unit_or_container(void **state)
{
	static const char *const excluding[] = { "java", "/opt/*", "/a.slice", "docker-*",
						 "0123*" };
	static const char *const others[] = { "jav", "/a", "bin", "0123" };
	const struct applicant applicant = { NULL, "/opt/bin/java", "/a.slice/docker-" ID ".scope",
					     -1 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(excluding) + ARRAY_SIZE(others); i++) {
		bool excludes = i < ARRAY_SIZE(excluding);
		cleanup(policy_deinit) struct policy policy = { 0 };

		vec_push(&policy.excludes,
			 xstrdup(excludes ? excluding[i] : others[i - ARRAY_SIZE(excluding)]));

		cleanup(freep) char *reason = policy_find_exclusion(&policy, &applicant);
		assert_int_equal(!!reason, excludes);
	}
}

static void damaged_lines_are_refused_or_have_their_values(void **state)
{
	static const char sample[] =
		"all\r\ndir = '/a b' # c\nKeep_Size 1G\n\nprivate=no\nexclude=x";
	struct fuzz fuzz = { .state = 7 };
	unsigned taken = 0, rounds = 300;

	(void)state;
	for (unsigned round = 0; round < rounds; round++) {
		size_t size;
		cleanup(freep) uint8_t *bytes = fuzz_mutate(&fuzz, sample, strlen(sample), &size);
		cleanup(settings_deinit) struct settings settings = {
			.text = round ? xasprintf("%.*s", (int)size, (char *)bytes)
				      : xstrdup(sample)
		};

		if (settings_add_lines(&watch_syntax, settings.text, &settings))
			continue;
		taken++;
		vec_foreach(setting, &settings.list)
			assert_true(setting->line && (!setting->value || *setting->value));
		if (!round)
			assert_string_equal(settings.list.items[1].value, "/a b");
	}
	assert_in_range(taken, 2, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_name_units_and_containers),
		cmocka_unit_test(a_path_counts_only_if_it_reached_the_root),
		cmocka_unit_test(a_pattern_excludes_by_program_cgroup_unit_or_container),
		cmocka_unit_test(damaged_lines_are_refused_or_have_their_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

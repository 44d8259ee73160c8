/* The names of containers, from files in the shapes that their runtimes write. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "fuzz.h"
#include "report/selection.h"
#include "scope/container.h"
#include "scope/home.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define IN_POD "{'container_name':'api','image':'shop/api:7','namespace':'prod','pod':'api-x2k'}"
#define ALONE "{'container_name':'api','image':'shop/api:7'}"
#define POD_LABELS                                                                 \
	"'io.kubernetes.container.name':'api','io.kubernetes.pod.name':'api-x2k'," \
	"'io.kubernetes.pod.namespace':'prod'"
#define PODMAN_LIST                                                   \
	"[{'id':'ff','names':['db']},{'id':'" ID "','names':['api']," \
	"'metadata':'{\\'image-name\\':\\'shop/api:7\\'}'}]"

/* Each has single quotes for double ones. */
static const struct {
	const char *path, *text, *expected;
} samples[] = {
	{ "run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
	  "{'process':{'rlimits':[{'hard':18446744073709551615}]},'annotations':{"
	  "'io.kubernetes.cri.container-name':'api','io.kubernetes.cri.image-name':'shop/api:7',"
	  "'io.kubernetes.cri.sandbox-name':'api-x2k','io.kubernetes.cri.sandbox-namespace':'prod'}"
	  "}",
	  IN_POD },
	{ "run/containers/storage/overlay-containers/" ID "/userdata/config.json",
	  "{'annotations':{" POD_LABELS ",'io.kubernetes.cri-o.ImageName':'shop/api:7'}}", IN_POD },
	{ "var/lib/docker/containers/" ID "/config.v2.json",
	  "{'Name':'/api','Config':{'Image':'shop/api:7','Labels':null}}", ALONE },
	{ "var/lib/docker/containers/" ID "/config.v2.json",
	  "{'Name':'/k8s_api_x','Config':{'Image':'shop/api:7','Labels':{" POD_LABELS "}}}",
	  IN_POD },
	{ "var/lib/containers/storage/overlay-containers/containers.json", PODMAN_LIST, ALONE },
	{ "var/lib/containers/storage/vfs-containers/volatile-containers.json", PODMAN_LIST,
	  ALONE },
	{ "var/lib/docker/containers/" ID "/config.v2.json", "{'Name':7,'Config':{'Image':''}}",
	  "{}" },
	{ "var/lib/docker/containers/" ID "/config.v2.json", "{'Name':'/api','Con", "{}" },
	{ "var/lib/docker/elsewhere", "{'Name':'/api'}", "{}" },
};

static char *requote(const char *text)
{
	char *copy = xstrdup(text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	return copy;
}

static json_t *json_of(const char *text)
{
	cleanup(freep) char *quoted = requote(text);

	return json_loads(quoted, 0, NULL);
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

/* On a host that has only that file. */
static json_t *describe(const char *path, const void *data, size_t size)
{
	char root[] = "/tmp/jitscope-container-XXXXXX";
	cleanup(freep) char *folder = xasprintf("%s/%s", mkdtemp(root), path);
	char *name = strrchr(folder, '/');
	json_t *json = json_object();

	*name++ = '\0';

	cleanup(closep) int folder_fd = folder_make(folder, 0700);
	cleanup(closep) int fd = openat(folder_fd, name, O_CREAT | O_WRONLY, 0600);
	cleanup(closep) int root_fd = open(root, O_PATH);
	assert_int_equal(file_write(fd, data, size), 0);
	container_describe(root_fd, ID, json);
	assert_int_equal(nftw(root, entry_remove, 16, FTW_DEPTH | FTW_PHYS), 0);
	return json;
}

static void each_runtimes_file_gives_what_it_has(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		cleanup(freep) char *text = requote(samples[i].text);
		cleanup(json_decrefp) json_t *found = describe(samples[i].path, text, strlen(text));
		cleanup(freep) char *actual = json_dumps(found, JSON_COMPACT | JSON_SORT_KEYS);
		cleanup(freep) char *expected = requote(samples[i].expected);

		assert_string_equal(actual, expected);
	}
}

static void damage_leaves_only_texts(void **state)
{
	struct fuzz fuzz = { .state = 9 };
	size_t named = 0, rounds = 300, size;

	(void)state;
	for (size_t round = 0; round < rounds; round++) {
		cleanup(freep) char *text = requote(samples[round % 6].text);
		cleanup(freep) uint8_t *data = xmemdup(text, size = strlen(text));

		data[fuzz_below(&fuzz, size)] = fuzz_next(&fuzz);

		cleanup(json_decrefp) json_t *found = describe(samples[round % 6].path, data, size);
		const json_t *value;
		const char *key;

		json_object_foreach(found, key, value)
			assert_true(json_string_length(value));
		named += json_object_size(found) != 0;
	}
	assert_in_range(named, 1, rounds - 1);
}

static void a_unit_names_its_service_unless_it_starts_others(void **state)
{
	static const char *const cases[][2] = {
		{ "/system.slice/shop.service", "shop" },
		{ "/system.slice/system-shop.slice/shop@eu.service/inner", "shop@eu" },
		{ "/system.slice/cron.service", "" },
		{ "/user.slice/user-7.slice/user@7.service/app.slice/x.service", "" },
		{ "/user.slice/user-7.slice/session-3.scope", "" },
		{ NULL, "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cleanup(json_decrefp) json_t *home = home_of_cgroup(cases[i][0]);

		assert_string_equal(json_string_value(json_object_get(home, "service")) ?: "",
				    cases[i][1]);
	}
}

static void a_pattern_selects_by_any_name(void **state)
{
	static const char *const taken[] = { "api",    "prod/api",   "api-x*",
					     "prod/*", "shop/api:*", "01234" };
	static const char *const others[] = { "ap", "prod", "test/api", "01" };
	cleanup(json_decrefp) json_t *home = json_of(IN_POD);

	(void)state;
	json_object_set_new(home, "container_id", json_string(ID));
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		assert_true(service_matches(taken[i], "api", home));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(service_matches(others[i], "api", home));
	assert_false(service_matches("*/api", "api", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtimes_file_gives_what_it_has),
		cmocka_unit_test(damage_leaves_only_texts),
		cmocka_unit_test(a_unit_names_its_service_unless_it_starts_others),
		cmocka_unit_test(a_pattern_selects_by_any_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

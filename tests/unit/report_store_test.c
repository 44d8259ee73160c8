/* The store, and `jitscope crashes` on top of it. Each test has a folder of its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/json.h"
#include "cmd/commands.h"
#include "fuzz.h"
#include "report/file.h"
#include "report/store.h"
#include "report_samples.h"

#define ID "9c1f0e7a52b3d846"
#define STORED "a/b/crashes/" ID ".json"

struct folder {
	char path[32];
	int home_fd;
	struct store *store;
	json_t *report;
	char out[1 << 16], err[1 << 12]; /* of the last command */
};

static int enter_folder(void **state)
{
	struct folder *folder = *state = xzalloc(sizeof(struct folder));

	snprintf(folder->path, sizeof(folder->path), "/tmp/jitscope-store-XXXXXX");
	folder->report = sample_load();
	folder->home_fd = open(".", O_PATH);
	return !mkdtemp(folder->path) || chdir(folder->path) ||
	       store_open("a/b", true, &folder->store);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int leave_folder(void **state)
{
	cleanup(freep) struct folder *folder = *state;
	cleanup(closep) int home_fd = folder->home_fd;

	store_free(folder->store);
	json_decref(folder->report);
	return fchdir(home_fd) || nftw(folder->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *path, const void *data, size_t size)
{
	cleanup(fclosep) FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, size, file), size);
}

static void read_file(const char *path, char *text, size_t size)
{
	cleanup(fclosep) FILE *file = fopen(path, "r");

	assert_non_null(file);
	text[fread(text, 1, size - 1, file)] = '\0';
}

static size_t count_files(void)
{
	glob_t found;

	glob("a/b/crashes/*", GLOB_PERIOD, NULL, &found);

	size_t count = found.gl_pathc - 2; /* . and .. */
	globfree(&found);
	return count;
}

static int wait_for(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int crashes_to(struct folder *folder, const char *out_path, const char *arguments)
{
	cleanup(freep) char *line = xasprintf("crashes --dir a/b %s", arguments);
	char *argv[16] = { 0 }, *rest = line;
	int argc = 0;

	while (rest && *rest)
		argv[argc++] = strsep(&rest, " ");
	fflush(NULL);

	pid_t child = fork();
	if (child == 0) {
		bool ready = freopen(out_path, "w", stdout) && freopen("err", "w", stderr);
		int status = ready ? cmd_crashes(argc, argv) : 99;

		fflush(stderr);
		_exit(status);
	}

	int status = wait_for(child);
	read_file("err", folder->err, sizeof(folder->err));
	return status;
}

static int crashes(struct folder *folder, const char *arguments)
{
	int status = crashes_to(folder, "out", arguments);

	read_file("out", folder->out, sizeof(folder->out));
	return status;
}

static void assert_refused(struct folder *folder, const char *arguments, int status,
			   const char *word)
{
	assert_int_equal(crashes(folder, arguments), status);
	assert_string_equal(folder->out, "");
	assert_contains(folder->err, word);
	assert_string_equal(strchr(folder->err, '\n'), "\n");
}

static void put(struct folder *folder, const char *id, const char *time)
{
	json_set_text(folder->report, "id", id);
	json_set_text(folder->report, "time", time);
	assert_int_equal(store_write(folder->store, folder->report), 0);
}

static void test_write_replaces_and_read_returns_it(void **state)
{
	struct folder *folder = *state;
	cleanup(freep) char *path = store_path(folder->store, ID);
	cleanup(json_decrefp) json_t *read = NULL;
	struct stat status;

	put(folder, ID, "2026-01-01T00:00:00Z");
	put(folder, ID, "2026-01-02T00:00:00Z");
	assert_string_equal(path, STORED);
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(count_files(), 1);
	assert_int_equal(store_read(folder->store, ID, &read), 0);
	assert_true(json_equal(read, folder->report));
}

static void test_links_and_paths_in_ids_are_not_followed(void **state)
{
	struct folder *folder = *state;
	struct store *linked = NULL;

	write_file("other", "kept", 4);
	assert_int_equal(symlink("../../../other", STORED), 0);
	assert_refused(folder, "show " ID, 1, "symbolic link");
	put(folder, ID, NULL);
	read_file("other", folder->out, sizeof(folder->out));
	assert_string_equal(folder->out, "kept");

	assert_int_equal(symlink("b", "a/crashes"), 0);
	assert_int_equal(store_open("a", true, &linked), -ELOOP);
	assert_int_equal(store_open("other", true, &linked), -ENOTDIR);
	json_set_text(folder->report, "id", "../x");
	assert_int_equal(store_write(folder->store, folder->report), -EINVAL);
}

static void test_writer_that_dies_midway_leaves_the_old_report(void **state)
{
	struct folder *folder = *state;

	put(folder, ID, NULL);

	pid_t child = fork();
	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, 100 });
		signal(SIGXFSZ, SIG_DFL);
		_exit(store_write(folder->store, folder->report));
	}
	assert_int_equal(wait_for(child), 128 + SIGXFSZ);
	assert_int_equal(count_files(), 1);
	assert_int_equal(crashes(folder, "show"), 0);
}

static void test_order_prefixes_and_history(void **state)
{
	struct folder *folder = *state;

	put(folder, "aa02", "2026-03-12T02:51:00.000001Z");
	put(folder, "aa01", "2026-03-12T04:00:00.5+01:00");
	put(folder, "bb", "2026-03-12T03:00:00.25Z");
	json_set_text(folder->report, "fingerprint", "1:other");
	put(folder, "cc", "2026-03-11T00:00:00Z");

	assert_int_equal(crashes(folder, ""), 0);
	assert_string_equal(
		folder->out,
		"ID    TIME (UTC)           SERVICE       PID    CAUSE    WHERE\n"
		"cc    2026-03-11 00:00:00  checkout-api  48211  SIGSEGV  read_field\n"
		"aa02  2026-03-12 02:51:00  checkout-api  48211  SIGSEGV  read_field\n"
		"bb    2026-03-12 03:00:00  checkout-api  48211  SIGSEGV  read_field\n"
		"aa01  2026-03-12 03:00:00  checkout-api  48211  SIGSEGV  read_field\n");
	assert_int_equal(crashes(folder, "show"), 0);
	assert_contains(folder->out, "Report aa01");
	assert_contains(folder->out, "seen 3 times since 02:51");
	assert_int_equal(crashes(folder, "show c"), 0);
	assert_contains(folder->out, "first time seen");
	assert_refused(folder, "show aa", 1, "2 reports");
	assert_refused(folder, "show dd", 1, "no report 'dd'");
}

static void test_empty_store_and_usage(void **state)
{
	struct folder *folder = *state;

	assert_int_equal(crashes(folder, "list --format json"), 0);
	assert_string_equal(folder->out, "[]\n");
	assert_refused(folder, "show", 1, "no crash reports");
	assert_refused(folder, "list --dir missing", 1, "--dir");
	assert_refused(folder, "list --format mono", 2, "text or json");
	assert_refused(folder, "list --private", 2, "--private");
	assert_refused(folder, "show --format", 2, "needs a value");
	assert_refused(folder, "show a b", 2, "'b'");
	assert_refused(folder, "shwo", 2, "'shwo'");
	assert_int_equal(crashes_to(folder, "/dev/full", "show --help"), 1);
	assert_contains(folder->err, "No space");
}

static void test_files_that_are_no_reports(void **state)
{
	static const char *const cases[][2] = {
		{ "", "damaged" },
		{ "{\"format\":1,", "damaged" },
		{ "{\"format\":1}", "damaged" },
		{ "[]", "no report format" },
		{ "{\"format\":2}", "format 2" },
	};
	struct folder *folder = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_file("x.json", cases[i][0], strlen(cases[i][0]));
		assert_refused(folder, "show x.json", 1, cases[i][1]);
	}
	assert_int_equal(truncate("x.json", REPORT_BYTES_MAX + 1), 0);
	assert_refused(folder, "show x.json", 1, "256 MiB");
	assert_int_equal(mkfifo("pipe", 0600), 0);
	assert_refused(folder, "show pipe", 1, "not a regular file");
	assert_refused(folder, "show a/b", 1, "not a regular file");
}

static void test_report_saved_by_an_editor(void **state)
{
	struct folder *folder = *state;
	cleanup(freep) char *pretty = json_dumps(folder->report, JSON_INDENT(4) | JSON_SORT_KEYS);

	put(folder, ID, NULL);
	assert_int_equal(crashes(folder, "show"), 0);

	cleanup(freep) char *clean = xstrdup(folder->out);
	FILE *file = must_alloc(fopen(STORED, "w"));
	fputs("\xef\xbb\xbf", file);
	for (const char *at = pretty; *at; at++)
		fprintf(file, "%s%c", *at == '\n' ? "\r" : "", *at);
	fclose(file);
	assert_int_equal(crashes(folder, "show"), 0);
	assert_string_equal(folder->out, clean);
}

static off_t put_large(struct folder *folder)
{
	json_t *threads = json_object_get(folder->report, "threads");
	struct stat status;

	for (int i = 0; i < 100; i++)
		json_array_append(threads, json_array_get(threads, 1));
	json_set_text(json_object_get(folder->report, "cause"), "message", "\\\"}]{[\\");
	put(folder, ID, NULL);
	assert_int_equal(stat(STORED, &status), 0);
	return status.st_size;
}

static void test_list_reads_only_the_head_and_show_reads_all(void **state)
{
	struct folder *folder = *state;
	off_t size = put_large(folder);
	cleanup(closep) int fd = open(STORED, O_WRONLY);

	assert_int_equal(pwrite(fd, "", 1, size / 2), 1);
	assert_int_equal(crashes(folder, "list"), 0);
	assert_contains(folder->out, "read_field");
	assert_refused(folder, "show", 1, "damaged");
}

static void test_list_names_a_cut_report_and_goes_on(void **state)
{
	struct folder *folder = *state;

	assert_int_equal(truncate(STORED, put_large(folder) - 30), 0);
	assert_refused(folder, "list", 1, ID ".json: it is damaged");
	put(folder, "aa", NULL);
	assert_int_equal(crashes(folder, "list"), 0);
	assert_contains(folder->out, "\naa ");
	assert_lacks(folder->out, ID);
	assert_contains(folder->err, ID ".json: it is damaged");
}

static void test_damaged_files_load_or_give_a_reason(void **state)
{
	struct folder *folder = *state;
	struct fuzz fuzz = { .state = 1 };

	put(folder, ID, NULL);
	read_file(STORED, folder->out, sizeof(folder->out));
	for (int round = 0; round < 500; round++) {
		size_t size;
		cleanup(freep) uint8_t *data =
			fuzz_mutate(&fuzz, folder->out, strlen(folder->out), &size);
		cleanup(json_decrefp) json_t *report = NULL;
		struct report_problem problem = { 0 };

		write_file("x.json", data, size);
		if (report_load_at(AT_FDCWD, "x.json", 0, REPORT_HEAD, &report, &problem) == 0)
			assert_non_null(json_object_get(report, "cause"));
		else
			assert_contains(problem.text, "; ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_write_replaces_and_read_returns_it,
						enter_folder, leave_folder),
		cmocka_unit_test_setup_teardown(test_links_and_paths_in_ids_are_not_followed,
						enter_folder, leave_folder),
		cmocka_unit_test_setup_teardown(test_writer_that_dies_midway_leaves_the_old_report,
						enter_folder, leave_folder),
		cmocka_unit_test_setup_teardown(test_order_prefixes_and_history, enter_folder,
						leave_folder),
		cmocka_unit_test_setup_teardown(test_empty_store_and_usage, enter_folder,
						leave_folder),
		cmocka_unit_test_setup_teardown(test_files_that_are_no_reports, enter_folder,
						leave_folder),
		cmocka_unit_test_setup_teardown(test_report_saved_by_an_editor, enter_folder,
						leave_folder),
		cmocka_unit_test_setup_teardown(test_list_reads_only_the_head_and_show_reads_all,
						enter_folder, leave_folder),
		cmocka_unit_test_setup_teardown(test_list_names_a_cut_report_and_goes_on,
						enter_folder, leave_folder),
		cmocka_unit_test_setup_teardown(test_damaged_files_load_or_give_a_reason,
						enter_folder, leave_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

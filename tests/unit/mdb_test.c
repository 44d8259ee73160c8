/* The symbol files of mcs, against the lines that Mono finds under --debug. */
#include <errno.h>

#include "ecma/mdb.h"
#include "fixture.h"
#include "fuzz.h"

static int find_line(const void *mdb, uint32_t token, uint32_t il_offset, char **ret_file,
		     uint32_t *ret_line)
{
	return mdb_find_line(mdb, token, il_offset, ret_file, ret_line);
}

static void lines_are_monos(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.exe");
	cleanup(fixture_unload) struct fixture symbols = fixture_load(runtime, "Sample.exe.mdb");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	cleanup(mdb_freep) struct mdb *mdb = NULL;

	assert_int_equal(mdb_open(symbols.data, symbols.size, assembly_mvid(assembly), &mdb), 0);
	fixture_check_lines(runtime, "Sample.exe.lines", find_line, mdb);
}

static void another_builds_mdb_is_refused(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.exe");
	cleanup(fixture_unload) struct fixture symbols = fixture_load(runtime, "Sample.exe.mdb");
	const char *mvid = "00000000-0000-0000-0000-000000000000";
	struct mdb *mdb;

	assert_int_equal(mdb_open(symbols.data, symbols.size, mvid, &mdb), -ESTALE);
	assert_int_equal(mdb_open(file.data, file.size, mvid, &mdb), -ENOEXEC);
}

static void damaged_mdbs(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.exe");
	cleanup(fixture_unload) struct fixture symbols = fixture_load(runtime, "Sample.exe.mdb");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	struct fuzz fuzz = { .state = 4 };
	unsigned refused = 0;
	unsigned found = 0;

	for (int round = 0; round < 2000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data =
			fuzz_mutate(&fuzz, symbols.data, symbols.size, &size);
		cleanup(mdb_freep) struct mdb *mdb = NULL;

		if (mdb_open(data, size, assembly_mvid(assembly), &mdb))
			refused++;
		else
			found += fixture_probe_lines(find_line, mdb);
	}
	assert_true(refused && found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TESTS(lines_are_monos),
		FIXTURE_TESTS(another_builds_mdb_is_refused),
		FIXTURE_TESTS(damaged_mdbs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Portable PDBs, which only csc writes, against the lines that Mono finds under --debug. */
#include <errno.h>

#include "ecma/pdb.h"
#include "fixture.h"
#include "fuzz.h"

static int find_line(const void *pdb, uint32_t token, uint32_t il_offset, char **ret_file,
		     uint32_t *ret_line)
{
	return pdb_find_line(pdb, token, il_offset, ret_file, ret_line);
}

static void check_pair(const char *runtime, const char *assembly_name, const char *pdb_name,
		       const char *listing)
{
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, assembly_name);
	cleanup(fixture_unload) struct fixture symbols = fixture_load(runtime, pdb_name);
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	cleanup(pdb_freep) struct pdb *pdb = NULL;

	assert_int_equal(pdb_open_embedded(assembly, &pdb), -ENOENT);
	assert_int_equal(pdb_open(symbols.data, symbols.size, assembly, &pdb), 0);
	fixture_check_lines(runtime, listing, find_line, pdb);
}

static void sample_lines_are_monos(void **state)
{
	check_pair(fixture_require(state), "portable/Sample.exe", "portable/Sample.pdb",
		   "portable/Sample.exe.lines");
}

static void mscorlib_lines_are_monos(void **state)
{
	check_pair(fixture_require(state), "framework/mscorlib.dll", "framework/mscorlib.pdb",
		   "mscorlib.dll.lines");
}

static void embedded_lines_equal_separate_ones(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "embedded/Sample.exe");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	cleanup(pdb_freep) struct pdb *pdb = NULL;

	assert_int_equal(pdb_open_embedded(assembly, &pdb), 0);
	fixture_check_lines(runtime, "portable/Sample.exe.lines", find_line, pdb);
}

static void another_builds_pdb_is_refused(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "embedded/Sample.exe");
	cleanup(fixture_unload) struct fixture symbols =
		fixture_load(runtime, "framework/mscorlib.pdb");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	struct pdb *pdb;

	assert_int_equal(pdb_open(symbols.data, symbols.size, assembly, &pdb), -ESTALE);
	assert_int_equal(pdb_open(file.data, file.size, assembly, &pdb), -ENOEXEC);
}

static void damaged_pdbs(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "portable/Sample.exe");
	cleanup(fixture_unload) struct fixture symbols =
		fixture_load(runtime, "portable/Sample.pdb");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	struct fuzz fuzz = { .state = 2 };
	unsigned refused = 0;
	unsigned found = 0;

	for (int round = 0; round < 1000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data =
			fuzz_mutate(&fuzz, symbols.data, symbols.size, &size);
		cleanup(pdb_freep) struct pdb *pdb = NULL;

		if (pdb_open(data, size, assembly, &pdb))
			refused++;
		else
			found += fixture_probe_lines(find_line, pdb);
	}
	assert_true(refused && found);
}

static void damaged_embedded_pdbs(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "embedded/Sample.exe");
	struct fuzz fuzz = { .state = 3 };
	unsigned refused = 0;
	unsigned found = 0;

	for (int round = 0; round < 500; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, file.data, file.size, &size);
		cleanup(assembly_freep) struct assembly *assembly = NULL;
		cleanup(pdb_freep) struct pdb *pdb = NULL;

		if (assembly_open(data, size, &assembly))
			continue;
		if (pdb_open_embedded(assembly, &pdb))
			refused++;
		else
			found += fixture_probe_lines(find_line, pdb);
	}
	assert_true(refused && found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(sample_lines_are_monos, "mono-6.12"),
		FIXTURE_TEST(mscorlib_lines_are_monos, "mono-6.12"),
		FIXTURE_TEST(embedded_lines_equal_separate_ones, "mono-6.12"),
		FIXTURE_TEST(another_builds_pdb_is_refused, "mono-6.12"),
		FIXTURE_TEST(damaged_pdbs, "mono-6.12"),
		FIXTURE_TEST(damaged_embedded_pdbs, "mono-6.12"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

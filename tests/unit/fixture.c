/* Loads fixtures, and compares line look-ups with the listings that Oracle.cs prints. */
#include "fixture.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static char *fixture_path(const char *runtime, const char *name)
{
	return xasprintf("%s/%s/%s", getenv("JITSCOPE_FIXTURES") ?: "build/fixtures", runtime,
			 name);
}

void fixture_require_file(const char *runtime, const char *name)
{
	const char *ci = getenv("CI");
	char *path = fixture_path(runtime, name);
	bool present = access(path, F_OK) == 0;

	if (!present)
		print_message("%s is missing: (re)install %s and run `make fixtures`\n", path,
			      runtime);
	free(path);
	if (!present && ci && !strcmp(ci, "true"))
		fail();
	if (!present)
		skip();
}

const char *fixture_require(void **state)
{
	fixture_require_file(*state, "");
	return *state;
}

FILE *fixture_open(const char *runtime, const char *name)
{
	cleanup(freep) char *path = fixture_path(runtime, name);
	FILE *file = fopen(path, "re");

	if (!file)
		fail_msg("cannot open %s: %s", path, strerror(errno));
	return file;
}

struct fixture fixture_load(const char *runtime, const char *name)
{
	cleanup(fclosep) FILE *file = fixture_open(runtime, name);
	struct stat status;

	assert_int_equal(fstat(fileno(file), &status), 0);

	void *data =
		mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);

	assert_ptr_not_equal(data, MAP_FAILED);
	return (struct fixture){ data, status.st_size };
}

void fixture_unload(struct fixture *fixture)
{
	munmap(fixture->data, fixture->size);
}

struct assembly *fixture_assembly(const struct fixture *fixture)
{
	struct assembly *assembly = NULL;

	assert_int_equal(assembly_open(fixture->data, fixture->size, &assembly), 0);
	return assembly;
}

/*
 * In a method that spans files, Mono's PDB reader gives the last line of one file with the name of
 * the next. This finds the file that it means.
 */
static char *next_file(line_finder *find, const void *symbols, uint32_t token, uint32_t il_offset,
		       uint32_t line)
{
	for (uint32_t later = il_offset; later < il_offset + 4096; later++) {
		cleanup(freep) char *file = NULL;
		uint32_t later_line;

		if (!find(symbols, token, later, &file, &later_line) && later_line != line)
			return take_ptr(file);
	}
	return NULL;
}

void fixture_check_lines(const char *runtime, const char *name, line_finder *find,
			 const void *symbols)
{
	cleanup(fclosep) FILE *listing = fixture_open(runtime, name);
	cleanup(freep) char *expected = NULL;
	size_t capacity = 0;
	unsigned ahead = 0;
	unsigned found = 0;

	while (getline(&expected, &capacity, listing) > 0) {
		char *rest;
		uint32_t token = strtoul(expected, &rest, 16);
		uint32_t il_offset = strtoul(rest, NULL, 16);
		cleanup(freep) char *file = NULL;
		uint32_t line = 0;
		int err = find(symbols, token, il_offset, &file, &line);

		/* Sample.cs has two lines that claim to be in another file. */
		if (line == 70000 || (line == 3 && strstr(expected, "Sample.cs")))
			assert_non_null(strstr(file, "Elsewhere.cs"));
		if (file && !strstr(expected, file)) {
			free(file);
			file = next_file(find, symbols, token, il_offset, line);
			ahead++;
		}

		cleanup(freep) char *actual =
			xasprintf("%x\t%x\t%x\t%s\n", token, il_offset, line, file ?: "-");

		assert_true(err == 0 || err == -ENOENT);
		assert_string_equal(actual, expected);
		found += !err;
	}
	print_message(
		"%u IL offsets have the line that Mono gives; it names the next file for %u\n",
		found, ahead);
	assert_true(found > 100);
}

unsigned fixture_probe_lines(line_finder *find, const void *symbols)
{
	unsigned found = 0;

	for (uint32_t token = 0x06000000; token < 0x06000040; token++) {
		for (uint32_t il_offset = 0; il_offset < 1000; il_offset += 333) {
			cleanup(freep) char *file = NULL;
			uint32_t line = 0;
			int err = find(symbols, token, il_offset, &file, &line);

			assert_int_equal(err == 0, file != NULL);
			assert_int_equal(err == 0, line != 0);
			found += !err;
		}
	}
	return found;
}

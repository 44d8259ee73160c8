/* The files that fixtures.mk builds, in the folder that JITSCOPE_FIXTURES names. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ecma/assembly.h"

/* Lists a test once for each Mono. Its state is the name of that Mono's folder. */
#define FIXTURE_TEST(test, runtime)                               \
	{                                                         \
#test " (" runtime ")", test, NULL, NULL, runtime \
	}
#define FIXTURE_TESTS(test) FIXTURE_TEST(test, "mono-6.8"), FIXTURE_TEST(test, "mono-6.12")

/* A private, writable mapping of a file. */
struct fixture {
	uint8_t *data;
	size_t size;
};

/* Skips the test if that runtime was not installed, or fails it with CI=true. Call it first. */
const char *fixture_require(void **state);

/* The same for a file that an installed Mono may lack. */
void fixture_require_file(const char *runtime, const char *name);

/* The rest fail the test if a file is missing. */
struct fixture fixture_load(const char *runtime, const char *name);
void fixture_unload(struct fixture *fixture);
FILE *fixture_open(const char *runtime, const char *name);
struct assembly *fixture_assembly(const struct fixture *fixture);

typedef int line_finder(const void *symbols, uint32_t token, uint32_t il_offset, char **ret_file,
			uint32_t *ret_line);

/* Requires the file and line that Mono gave for every IL offset in the listing `name`. */
void fixture_check_lines(const char *runtime, const char *name, line_finder *find,
			 const void *symbols);

/* Looks up some offsets of the first methods, whatever comes of it. Returns how many had a line. */
unsigned fixture_probe_lines(line_finder *find, const void *symbols);

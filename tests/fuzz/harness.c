/* libFuzzer's entry points. */
#include "harness.h"

#include <ftw.h>
#include <libelf.h>
#include <sanitizer/common_interface_defs.h>
#include <string.h>
#include <sys/param.h>

#include "../unit/fuzz.h"
#include "base/bytes.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	/* The unit tests' helpers assert through cmocka, which has no test to fail here. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	elf_version(EV_CURRENT);
	harness_prepare();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	harness_run(data, size);
	return 0;
}

void harness_seed(const void *data, size_t size)
{
	static unsigned count;
	const char *folder = getenv("JITSCOPE_SEEDS");

	if (!folder)
		return;

	cleanup(freep) char *path = xasprintf("%s/seed-%u", folder, count++);
	cleanup(fclosep) FILE *file = fopen(path, "we");

	require(file && fwrite(data, 1, size, file) == size);
}

void harness_seed_kind(uint8_t kind, const void *data, size_t size)
{
	cleanup(bytes_deinit) struct bytes seed = { 0 };

	bytes_add_uint(&seed, kind, 1);
	bytes_add(&seed, data, size);
	harness_seed(seed.data, seed.size);
}

void harness_seed_fixture(const char *runtime, const char *name)
{
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, name);

	harness_seed(file.data, file.size);
}

size_t harness_mutate_in_place(uint8_t *data, size_t size, unsigned seed, uint64_t base)
{
	struct fuzz fuzz = { .state = seed };
	size_t words = size / 8, at = 8 * fuzz_below(&fuzz, words);
	uint64_t address = base + 8 * fuzz_below(&fuzz, words);

	if (!words)
		return LLVMFuzzerMutate(data, size, size);

	size_t window = 8 << fuzz_below(&fuzz, 6);
	window = MIN(window, size - at);
	switch (fuzz_below(&fuzz, 6)) {
	case 0:
		memcpy(data + at, &address, 8);
		break;
	case 1:
		memmove(data + at, data + (address - base), 8);
		break;
	case 2:
		fuzz_damage(&fuzz, data + at, window, 1);
		break;
	default:
		LLVMFuzzerMutate(data + at, window, window);
	}
	return size;
}

static int remove_below_top(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind;
	return walk->level ? remove(path) : 0;
}

void harness_empty_folder(void)
{
	require(nftw(harness_folder(), remove_below_top, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_folder(void)
{
	harness_empty_folder();
	rmdir(harness_folder());
}

const char *harness_folder(void)
{
	/* In memory, since what writes a file there also syncs it. */
	static char path[] = "/dev/shm/jitscope-fuzz-XXXXXX";
	static bool is_made;

	if (!is_made)
		require(mkdtemp(path) && atexit(remove_folder) == 0);
	is_made = true;
	return path;
}

FILE *harness_sink(void)
{
	static FILE *sink;

	if (!sink)
		sink = must_alloc(fopen("/dev/null", "we"));
	return sink;
}

void harness_fail(const char *file, int line, const char *condition)
{
	__sanitizer_report_error_summary(xasprintf("%s:%d: not true: %s", file, line, condition));
	abort();
}

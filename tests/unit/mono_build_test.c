/* Finding the hidden functions and globals of the installed Monos, and refusing damaged copies. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/text.h"
#include "fixture.h"
#include "fuzz.h"
#include "runtime/mono/build.h"

DEFINE_CLEANUP(struct runtime_build *, runtime_build_free)

/* A file in memory; writing to `data` changes it. */
struct copy {
	int fd;
	uint8_t *data;
	size_t size;
};

static struct copy copy_make(const char *path)
{
	cleanup(closep) int source = open(path, O_RDONLY | O_CLOEXEC);
	struct copy copy = { .fd = memfd_create("copy", MFD_CLOEXEC) };
	struct stat status;

	assert_int_equal(fstat(source, &status), 0);
	copy.size = status.st_size;
	assert_int_equal(sendfile(copy.fd, source, NULL, copy.size), copy.size);
	copy.data = mmap(NULL, copy.size, PROT_READ | PROT_WRITE, MAP_SHARED, copy.fd, 0);
	assert_ptr_not_equal(copy.data, MAP_FAILED);
	return copy;
}

static void copy_deinit(struct copy *copy)
{
	munmap(copy->data, copy->size);
	close(copy->fd);
}

/* Skips the test if that Mono is not installed, or fails it with CI=true. */
static struct copy copy_mono(const char *runtime)
{
	const char *ci = getenv("CI");
	char path[PATH_MAX] = "/usr/bin/mono-sgen";

	if (strcmp(runtime, "mono-6.8") != 0)
		snprintf(path, sizeof(path), "%s/%s/bin/mono-sgen",
			 getenv("JITSCOPE_RUNTIMES") ?: "/opt/jitscope-runtimes", runtime);
	if (access(path, F_OK) != 0) {
		print_message("%s is missing: run `make deps`\n", path);
		if (ci && !strcmp(ci, "true"))
			fail();
		skip();
	}
	return copy_make(path);
}

/* NULL if the file is no ELF file, or no runtime. */
static struct runtime_build *inspect(const struct copy *copy)
{
	cleanup(binary_freep) struct binary *binary = NULL;

	return binary_open(copy->fd, &binary) ? NULL : runtime_build_new(binary);
}

static const struct mono_build *accepted(const struct runtime_build *build)
{
	assert_non_null(build);
	assert_string_equal(build->refusal ?: "", "");
	return (const struct mono_build *)build;
}

static void check_refusal(const struct copy *copy, const char *expected)
{
	cleanup(runtime_build_freep) struct runtime_build *build = inspect(copy);

	assert_non_null(build);
	assert_string_equal(build->refusal ?: "", expected);
	assert_int_equal(build->sites.count, 0);
}

/* Flips a bit in the first character of each occurrence. */
static void spoil_text(struct copy *copy, const char *text)
{
	uint8_t *at = copy->data, *end = at + copy->size;

	while ((at = memmem(at, end - at, text, strlen(text))))
		*at ^= 1;
}

static void test_an_installed_mono_is_accepted(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);
	cleanup(runtime_build_freep) struct runtime_build *build = inspect(&copy);
	const struct mono_build *mono = accepted(build);
	unsigned purposes = 0;

	assert_string_equal(build->ops->name, "mono");
	assert_true(text_starts_with(build->version, (const char *)*state + strlen("mono-")));
	assert_true(text_starts_with(mono->full_version + 1, build->version));
	assert_true(mono->gc_stats && mono->heap_bytes);
	vec_foreach(site, &build->sites) {
		assert_int_equal(site->address, mono->site[site->purpose]);
		purposes |= 1U << site->purpose;
	}
	assert_int_equal(purposes, (1U << MONO_SITE_COUNT) - 1);
}

static void test_what_is_found_equals_the_symbols(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);
	cleanup(runtime_build_freep) struct runtime_build *build = inspect(&copy);
	cleanup(image_freep) struct image *image = NULL;
	const struct mono_build *mono = accepted(build);
	const struct {
		uint64_t address;
		const char *name;
	} found[] = {
		{ mono->site[MONO_SITE_NATIVE_CRASH], "mono_handle_native_crash" },
		{ mono->site[MONO_SITE_UNHANDLED_EXCEPTION],
		  "mono_invoke_unhandled_exception_hook" },
		{ mono->site[MONO_SITE_LAST_CHANCE], "mono_unhandled_exception_internal" },
		{ mono->site[MONO_SITE_CODE_ADDED], "mono_jit_info_table_add" },
		{ mono->site[MONO_SITE_STACK_OVERFLOW], "mono_handle_hard_stack_ovf" },
		{ mono->site[MONO_SITE_CODE_REMOVED], "mono_jit_info_table_remove" },
		{ mono->site[MONO_SITE_DOMAIN_FREED], "mono_domain_free" },
		{ mono->domain_list, "appdomains_list" },
		{ mono->domain_count, "appdomain_list_size" },
		{ mono->unwind_table, "cached_info" },
		{ mono->thread_table, "threads" },
		{ mono->gc_stats, "mono_gc_stats" },
		{ mono->heap_bytes, "total_alloc" },
	};
	uint64_t start;

	assert_int_equal(image_open(copy.fd, &(struct image_origin){ .root_fd = -1 }, &image), 0);
	for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
		assert_string_equal(image_symbol(image, found[i].address, &start) ?: "",
				    found[i].name);
		assert_int_equal(start, found[i].address);
	}
	assert_string_equal(image_symbol(image, mono->site[MONO_SITE_LOG], &start) ?: "",
			    "monoeg_g_logv_nofree");
}

static void test_other_files_are_no_runtime(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_make("/proc/self/exe");
	cleanup(binary_freep) struct binary *binary = NULL;

	(void)state;
	assert_int_equal(binary_open(copy.fd, &binary), 0);
	assert_null(runtime_build_new(binary));
	((Elf64_Ehdr *)copy.data)->e_machine = EM_AARCH64;
	assert_int_equal(binary_open(copy.fd, &binary), -ENOEXEC);
	memset(copy.data, '#', SELFMAG);
	assert_int_equal(binary_open(copy.fd, &binary), -ENOEXEC);
}

static void test_a_refusal_says_what_differs(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);
	cleanup(runtime_build_freep) struct runtime_build *build = inspect(&copy);
	cleanup(binary_freep) struct binary *binary = NULL;

	/* Each change is one that is noticed before those made earlier. */
	spoil_text(&copy, "Thread Table");
	check_refusal(&copy, "the table of threads was not found in it");
	spoil_text(&copy, "Stack overflow: IP");
	check_refusal(&copy, "a function to probe was not found in it");

	assert_int_equal(binary_open(copy.fd, &binary), 0);

	struct code_walk walk =
		code_walk_from(binary, binary_export(binary, "mono_method_get_token"));
	assert_true(code_walk_find(&walk, INSN_ACCESS_FIELD, 2));
	copy.data[walk.next - 1 - binary_text_shift(binary)] += 4;
	check_refusal(&copy, "its mono_method_get_token() shows an unknown layout");

	spoil_text(&copy, accepted(build)->common.version);
	check_refusal(&copy, "only Mono 6.8 and 6.12 are supported");
	spoil_text(&copy, "mono_jit_init_version");
	assert_null(inspect(&copy));
}

static void test_a_cut_copy_is_not_recognised(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);

	for (size_t size = copy.size - 1; size; size /= 2) {
		assert_int_equal(ftruncate(copy.fd, size), 0);
		assert_null(inspect(&copy));
	}
}

/* A probe in the wrong place would break the process that it is meant to watch. */
static void test_damaged_headers_never_move_a_site(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);
	cleanup(runtime_build_freep) struct runtime_build *sound = inspect(&copy);
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)copy.data;
	uint8_t *sections = copy.data + header->e_shoff;
	size_t size = header->e_shnum * sizeof(Elf64_Shdr);
	struct fuzz fuzz = { .state = 1 };
	unsigned rejected = 0;

	for (int round = 0; round < 60; round++) {
		uint8_t *part = round % 4 ? sections : copy.data;
		size_t part_size = round % 4 ? size : sizeof(*header);
		cleanup(freep) void *original = xmemdup(part, part_size);

		fuzz_damage(&fuzz, part, part_size, part_size / 48 + 1);

		cleanup(runtime_build_freep) struct runtime_build *build = inspect(&copy);
		memcpy(part, original, part_size);
		if (!build || build->refusal) {
			rejected++;
			continue;
		}
		assert_memory_equal(accepted(build)->site, accepted(sound)->site,
				    sizeof(accepted(sound)->site));
		assert_int_equal(build->book.text_shift, sound->book.text_shift);
	}
	assert_true(rejected > 20);
}

static void test_damaged_code_gets_all_sites_or_none(void **state)
{
	cleanup(copy_deinit) struct copy copy = copy_mono(*state);
	const size_t size = 4500000; /* about to the end of the unwind tables */
	cleanup(freep) void *original = xmemdup(copy.data, size);
	struct fuzz fuzz = { .state = 2 };
	unsigned refused = 0;

	for (int round = 0; round < 16; round++) {
		fuzz_damage(&fuzz, copy.data + sizeof(Elf64_Ehdr), size - sizeof(Elf64_Ehdr), 8000);

		cleanup(runtime_build_freep) struct runtime_build *build = inspect(&copy);
		memcpy(copy.data, original, size);
		if (build)
			assert_int_equal(build->sites.count, build->refusal ? 0 : MONO_SITE_COUNT);
		refused += build && build->refusal;
	}
	assert_true(refused > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TESTS(test_an_installed_mono_is_accepted),
		/* Debian's 6.8 is stripped. */
		FIXTURE_TEST(test_what_is_found_equals_the_symbols, "mono-6.12"),
		cmocka_unit_test(test_other_files_are_no_runtime),
		FIXTURE_TESTS(test_a_refusal_says_what_differs),
		FIXTURE_TESTS(test_a_cut_copy_is_not_recognised),
		FIXTURE_TESTS(test_damaged_headers_never_move_a_site),
		FIXTURE_TESTS(test_damaged_code_gets_all_sites_or_none),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

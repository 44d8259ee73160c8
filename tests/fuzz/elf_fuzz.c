/* ELF files: Mono's AOT images, and the search of a runtime's binary for its hidden parts. */
#include <string.h>

#include "harness.h"
#include "runtime/mono/aot.h"
#include "runtime/runtime.h"

/* An image has hundreds; each input chooses among them by its last byte, which nothing reads. */
#define METHODS_MAX 40

static const char *const monos[] = { "mono-6.8", "mono-6.12" };
static const char *const files[] = { "Sample.exe", "framework/mscorlib.dll", "framework/System.dll",
				     "framework/System.Core.dll" };
static struct assembly *assemblies[ARRAY_SIZE(monos) * ARRAY_SIZE(files)];

static struct assembly *resolve(void *context, const char *name, const char *mvid)
{
	(void)context;
	(void)name;
	for (size_t i = 0; i < ARRAY_SIZE(assemblies); i++)
		if (strcmp(assembly_mvid(assemblies[i]), mvid) == 0)
			return assemblies[i];
	return NULL;
}

static void find_code(struct aot_image *image, uint64_t address)
{
	cleanup(mono_code_freep) struct mono_code *code = NULL;
	seq_point_list points = { 0 };
	uint32_t il_offset;

	if (aot_image_find(image, address, &code))
		return;
	require(address - code->start < code->size && code->epilog_size <= code->size);
	mono_code_il_offset(code, address - code->start, &il_offset);
	mono_code_list_points(code, &points);
	vec_deinit(&points);
}

static void read_aot_image(const uint8_t *data, size_t size)
{
	/* libelf may write to what it is given. */
	cleanup(freep) uint8_t *copy = xmemdup(data, size);
	Elf *elf = elf_memory((char *)copy, size);
	struct aot_image *image;
	uint32_t version;

	if (!elf)
		return;
	aot_file_version(elf, copy, size, &version);
	if (!aot_image_open(elf, copy, size, resolve, NULL, &image)) {
		size_t first = data[size - 1] * METHODS_MAX;

		for (size_t i = 0; i < METHODS_MAX; i++) {
			uint64_t address = aot_image_method_address(image, first + i);

			find_code(image, address);
			/* Between and after the methods lie stubs and the PLT. */
			find_code(image, address - 1);
			find_code(image, (first + i) * 251);
		}
		aot_image_free(image);
	}
	elf_end(elf);
}

/* Returns how many runtimes accept the file. */
static unsigned inspect(const uint8_t *data, size_t size)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(binary_freep) struct binary *binary = NULL;
	unsigned accepted = 0;

	if (binary_open(fd, &binary))
		return 0;
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++) {
		struct runtime_build *build = (*ops)->inspect(binary);

		if (build && !build->refusal) {
			if ((*ops)->find_sites)
				(*ops)->find_sites(binary, build);
			(*ops)->follow_code(binary, build);
			(*ops)->follow_events(binary, build);
			(*ops)->follow_compilations(binary, build);
			accepted++;
		}
		runtime_build_free(build);
	}
	return accepted;
}

void harness_prepare(void)
{
	cleanup(fixture_unload) struct fixture runtime = fixture_load("fuzz", "runtime.so");

	require(inspect(runtime.data, runtime.size) == 2);
	harness_seed(runtime.data, runtime.size);
	for (size_t i = 0; i < ARRAY_SIZE(assemblies); i++) {
		struct fixture file =
			fixture_load(monos[i / ARRAY_SIZE(files)], files[i % ARRAY_SIZE(files)]);

		assemblies[i] = fixture_assembly(&file);
	}
	for (size_t i = 0; i < ARRAY_SIZE(monos); i++) {
		cleanup(fixture_unload) struct fixture full =
			fixture_load(monos[i], "Sample.small.so");

		harness_seed_fixture(monos[i], "Sample.stripped.so");
		for (uint8_t *part = &full.data[full.size - 1]; *part < 12; ++*part)
			harness_seed(full.data, full.size);
	}
}

void harness_run(const uint8_t *data, size_t size)
{
	read_aot_image(data, size);
	inspect(data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	return seed % 16 ? harness_mutate_in_place(data, size, seed, 0)
			 : LLVMFuzzerMutate(data, size, size_max);
}

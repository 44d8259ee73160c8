/* A model recording and its dump: which code each sample meets, and the images, as libdw reads
 * them. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include "fake_recording.h"
#include "fuzz.h"
#include "perf/image.h"
#include "perf/inject.h"

DEFINE_CLEANUP(Dwarf *, dwarf_end)

struct replayed {
	struct recording recording;
	struct replay replay;
};

static void replayed_init(const struct dump_folder *folder, bool is_packed, struct replayed *ret)
{
	cleanup(bytes_deinit) struct bytes file = recording_make(is_packed);
	cleanup(closep) int fd = file_from_bytes(file.data, file.size);
	struct progress progress = progress_make();

	dump_make(folder);
	assert_int_equal(recording_init(fd, "model", &progress, &ret->recording), 0);
	replay_init(&ret->recording, folder->fd, folder->path, &progress, &ret->replay);
}

static void replayed_deinit(struct replayed *replayed)
{
	replay_deinit(&replayed->replay);
	recording_deinit(&replayed->recording);
}

static void assert_hit(const struct hit *hit, const char *name, uint64_t time_ns)
{
	assert_string_equal(hit->load->name, name);
	assert_int_equal(hit->sample->time_ns, time_ns);
}

static void samples_meet_the_code_of_their_time(void **state)
{
	for (int is_packed = 0; is_packed < 2; is_packed++) {
		cleanup(replayed_deinit) struct replayed replayed;

		replayed_init(*state, is_packed, &replayed);

		const struct profiled *process = replayed.replay.processes;
		assert_int_equal(process->hits.count, 3);
		assert_hit(&process->hits.items[0], "first", 150);
		assert_hit(&process->hits.items[1], "caller", 150);
		assert_hit(&process->hits.items[2], "second", 250);
		assert_int_equal(process->named, 3);
		assert_int_equal(process->unnamed, 1);
		assert_int_equal(process->late, 1);
	}
}

static void assert_image_has(Dwarf *dwarf, uint64_t address, const char *file, int line,
			     uint64_t frame_size)
{
	Dwarf_CFI *rules = dwarf_getcfi_elf(dwarf_getelf(dwarf));
	Dwarf_Frame *frame;
	Dwarf_Die unit;
	Dwarf_Op *cfa;
	size_t count;
	int number;

	assert_non_null(dwarf_addrdie(dwarf, address, &unit));
	assert_int_equal(dwarf_lineno(dwarf_getsrc_die(&unit, address), &number), 0);
	assert_int_equal(number, line);
	assert_string_equal(dwarf_linesrc(dwarf_getsrc_die(&unit, address), NULL, NULL), file);
	assert_int_equal(dwarf_cfi_addrframe(rules, address, &frame), 0);
	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	assert_int_equal(cfa->number2, frame_size);
	free(frame);
	dwarf_cfi_end(rules);
}

static void images_have_lines_and_rules_at_free_addresses(void **state)
{
	cleanup(replayed_deinit) struct replayed replayed;
	cleanup(image_list_deinit) image_list images = { 0 };
	uint64_t lowest_used = LIBRARY;

	replayed_init(*state, false, &replayed);
	assert_true(images_plan(replayed.replay.processes, true, &images));
	assert_int_equal(images.count, 2);
	vec_foreach(image, &images) {
		cleanup(closep) int fd = file_open_scratch();

		assert_in_range(image->base + image->head_size, image->base + 1, lowest_used);
		lowest_used = image->base;
		assert_int_equal(image_write(image, fd), 0);

		cleanup(dwarf_endp) Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
		for (size_t i = 0; i < image->loads.count; i++) {
			const struct code_range *range = &image->loads.items[i]->range;

			assert_image_has(dwarf, range->start - image->base, "/src/A.cs", 10, 8);
			assert_image_has(dwarf, range->end - 1 - image->base, "/src/B.cs", 7, 16);
		}
	}
	assert_memory_not_equal(images.items[0].build_id, images.items[1].build_id, BUILD_ID_BYTES);
}

/* Its messages are not shown. */
static int inject(const struct dump_folder *folder, const void *data, size_t size,
		  struct recording *ret)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(closep) int log_fd = dup(STDERR_FILENO);
	cleanup(closep) int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	cleanup(freep) char *output = xasprintf("%s/output", folder->path);
	struct progress progress = progress_make();

	dup2(null_fd, STDERR_FILENO);

	int err = injection_run(&(struct injection){ fd, "model", output, -1, folder->path, NULL });
	dup2(log_fd, STDERR_FILENO);
	*ret = (struct recording){ 0 };
	if (err)
		return err;

	cleanup(closep) int output_fd = open(output, O_RDONLY | O_CLOEXEC);
	assert_int_equal(recording_init(output_fd, output, &progress, ret), 0);
	return 0;
}

static void output_has_each_mapping_before_its_sample(void **state)
{
	cleanup(bytes_deinit) struct bytes file = recording_make(false);
	cleanup(recording_deinit) struct recording output;
	struct mapping_record mapping;
	struct sample_record sample;
	uint64_t end = 0, ends[6] = { 0 };
	size_t count = 0;

	dump_make(*state);
	assert_int_equal(inject(*state, file.data, file.size, &output), 0);
	vec_foreach(event, &output.events) {
		if (event_read_mapping(&output, event, &mapping) && mapping.start == CODE)
			end = mapping.end - CODE;
		else if (event_read_sample(&output, event, &sample) && count < ARRAY_SIZE(ends))
			ends[count++] = end;
	}
	assert_memory_equal(ends, ((uint64_t[]){ 0x3000, 32, 32, 32, 16, 0x3000 }), sizeof(ends));

	struct cursor features = cursor_make(output.view.data, output.view.size);
	cursor_seek(&features, output.data_end);
	cursor_seek(&features, cursor_u64(&features));
	assert_string_equal(cursor_string(&features) ?: "", FEATURE_TEXT);
}

static void damaged_recordings(void **state)
{
	struct fuzz fuzz = { .state = 14 };
	unsigned refused = 0, rounds = 1000;

	dump_make(*state);
	for (unsigned round = 0; round < rounds; round++) {
		cleanup(bytes_deinit) struct bytes file = recording_make(round % 4 == 0);
		cleanup(recording_deinit) struct recording output;
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, file.data, file.size, &size);

		refused += inject(*state, data, size, &output) != 0;
	}
	assert_in_range(refused, 1, rounds - 1);
}

static void damaged_dumps(void **state)
{
	const struct dump_folder *folder = *state;
	cleanup(bytes_deinit) struct bytes file = recording_make(false);
	struct fuzz fuzz = { .state = 15 };
	unsigned refused = 0, rounds = 500;

	dump_make(folder);

	cleanup(file_view_deinit) struct file_view whole = fake_dump_view(folder);
	for (unsigned round = 0; round < rounds; round++) {
		cleanup(recording_deinit) struct recording output;
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, whole.data, whole.size, &size);

		unlinkat(folder->fd, "jit-77.dump", 0);

		cleanup(closep) int fd =
			openat(folder->fd, "jit-77.dump", O_WRONLY | O_CREAT, 0600);
		assert_int_equal(file_write(fd, data, size), 0);
		refused += inject(folder, file.data, file.size, &output) != 0;
	}
	assert_in_range(refused, 1, rounds - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DUMP_TEST(samples_meet_the_code_of_their_time),
		DUMP_TEST(images_have_lines_and_rules_at_free_addresses),
		DUMP_TEST(output_has_each_mapping_before_its_sample),
		DUMP_TEST(damaged_recordings),
		DUMP_TEST(damaged_dumps),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The parser of cores, and what is built on it, on a small made-up core and damaged copies. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <zstd.h>

#include "compose/compose.h"
#include "core/binaries.h"
#include "core/core.h"
#include "core/records.h"
#include "core/signal_frame.h"
#include "core/unpack.h"
#include "fake_core.h"
#include "fuzz.h"

static void test_threads_and_signal(void **state)
{
	cleanup(dump_deinit) struct dump dump;
	cleanup(capture_deinit) struct capture capture = { 0 };

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));
	assert_false(dump.is_damaged || dump.notes_are_cut);
	core_capture_init(&dump, &capture);
	assert_int_equal(capture.death.crashed_tid, PID);
	assert_int_equal(capture.death.signal.address, 0x10);

	const struct rec_thread *first = &capture_find_thread(&capture, PID)->record;
	assert_int_equal(first->regs[DWARF_DX], 3);
	assert_int_equal(first->stack_start, STACK);
	assert_int_equal(first->stack_top, STACK + 0x800);
	assert_int_equal(first->cpu_ns, 0);

	const struct rec_thread *second = &capture_find_thread(&capture, PID + 1)->record;
	assert_int_equal(second->stack_start, 0);
	assert_int_equal(second->cpu_ns, 2000000000);
}

static void test_mapped_files(void **state)
{
	cleanup(dump_deinit) struct dump dump;

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));

	struct binaries *binaries = binaries_new(&dump, -1);
	const mapping_list *mappings = binaries_mappings(binaries);
	assert_int_equal(mappings->count, 1);
	assert_string_equal(mappings->items[0].path, "/absent/program");
	assert_int_equal(mappings->items[0].offset, 2 * PAGE);
	assert_int_equal(mappings->items[0].flags,
			 MAPPING_FILE | MAPPING_EXECUTABLE | MAPPING_PRISTINE | MAPPING_MAIN);
	binaries_free(binaries);
}

static void test_a_copy_of_a_signal_frame_is_none(void **state)
{
	cleanup(dump_deinit) struct dump dump;
	struct signal_frame frame;
	uint64_t at = ALTERNATE + 1;

	(void)state;
	assert_null(dump_init((const uint8_t *)&sample, sizeof(sample), &dump));
	assert_true(signal_frame_next(&dump, &at, ALTERNATE + PAGE, &frame));
	assert_in_range(at, FRAME, FRAME + sizeof(frame));
	assert_false(signal_frame_next(&dump, &at, ALTERNATE + PAGE, &frame));
}

static void test_a_segment_at_zero_is_not_the_first_stack(void **state)
{
	cleanup(freep) struct sample *copy = xmemdup(&sample, sizeof(sample));
	cleanup(capture_deinit) struct capture capture = { 0 };
	cleanup(dump_deinit) struct dump dump;

	(void)state;
	/* With the notes of the first thread and the process alone, there is no auxiliary vector.
	 */
	copy->segments[NOTES].p_filesz = 2 * (sizeof(Elf64_Nhdr) + 8) +
					 sizeof(struct elf_prstatus) + sizeof(struct elf_prpsinfo);
	copy->segments[CODE_SEGMENT] = copy->segments[STACK_SEGMENT];
	copy->segments[CODE_SEGMENT].p_vaddr = 0;
	assert_null(dump_init((const uint8_t *)copy, sizeof(*copy), &dump));
	assert_null(dump.auxv);
	assert_non_null(dump_segment(&dump, 0));
	core_capture_init(&dump, &capture);
	assert_int_equal(capture_find_thread(&capture, PID)->record.stack_start, 0);
}

static void test_every_cut_is_called_truncated(void **state)
{
	(void)state;
	for (size_t size = SELFMAG; size < sizeof(sample); size++) {
		cleanup(freep) uint8_t *part = xmemdup(&sample, size);
		cleanup(dump_deinit) struct dump dump;
		cleanup(freep) char *problem = dump_init(part, size, &dump);

		if (problem)
			assert_non_null(strstr(problem, "truncated"));
		else
			assert_true(dump.whole_size == sizeof(sample) && !dump.is_damaged);
		assert_true(!problem || size < offsetof(struct sample, alternate));
	}
}

static void assert_in_order_and_in_bounds(const struct dump *dump, const uint8_t *data, size_t size)
{
	uint64_t last = 0;

	vec_foreach(segment, &dump->segments) {
		struct cursor bytes = dump_bytes(dump, segment->start);

		assert_true(last <= segment->start && segment->start < segment->end);
		assert_true(bytes.size <= segment->end - segment->start);
		assert_true(!bytes.size ||
			    (bytes.data >= data && bytes.size <= size - (bytes.data - data)));
		last = segment->end;
	}
	last = 0;
	vec_foreach(file, &dump->files) {
		assert_true(last <= file->start && file->start < file->end);
		last = file->end;
	}
}

static void path_of(int fd, char ret[32])
{
	assert_true(fd >= 0);
	snprintf(ret, 32, "/proc/self/fd/%d", fd);
}

static void assert_gives_a_report(const uint8_t *data, size_t size)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	cleanup(core_freep) struct core *core = NULL;
	char path[32];

	path_of(fd, path);
	assert_int_equal(core_open(path, NULL, &core), 0);

	struct summary_source source = core_source(core, NULL);
	cleanup(json_decrefp) json_t *report = compose_report(&source.input);
	source.amend(source.context, report);
	assert_true(json_array_size(json_object_get(report, "threads")) > 0);
}

static void test_damage_gives_a_report_or_a_reason(void **state)
{
	struct fuzz fuzz = { .state = 1 };
	unsigned outcomes[2] = { 0 };

	(void)state;
	for (int round = 0; round < 10000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, &sample, sizeof(sample), &size);
		cleanup(dump_deinit) struct dump dump;

		if (size == sizeof(sample))
			fuzz_damage(&fuzz, data, offsetof(struct sample, alternate), 8);

		cleanup(freep) char *problem = dump_init(data, size, &dump);
		outcomes[!problem]++;
		if (problem)
			continue;
		assert_in_order_and_in_bounds(&dump, data, size);
		assert_gives_a_report(data, size);
	}
	assert_true(outcomes[0] > 500 && outcomes[1] > 500);
}

/* Runs of zeros and of noise, of any length, in two frames. */
static void test_unpacking_restores_every_byte(void **state)
{
	enum {
		SIZE = 1 << 20
	};
	struct fuzz fuzz = { .state = 2 };
	cleanup(freep) uint8_t *packed = xzalloc(2 * SIZE);

	(void)state;
	for (int round = 0; round < 20; round++) {
		cleanup(freep) uint8_t *plain = xzalloc(SIZE);
		cleanup(file_view_deinit) struct file_view view = { 0 };
		size_t size = SIZE - fuzz_below(&fuzz, 3 * PAGE), first = size / 3;
		char path[32];

		memcpy(plain, (const uint8_t[]){ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3 }, SELFMAG);
		for (int run = 0; run < 20; run++) {
			uint8_t *at = plain + PAGE + fuzz_below(&fuzz, size - 6 * PAGE);

			for (size_t left = fuzz_below(&fuzz, 5 * PAGE); left; left--)
				*at++ = fuzz_next(&fuzz);
		}

		size_t used = ZSTD_compress(packed, SIZE, plain, first, 1);
		used += ZSTD_compress(packed + used, SIZE, plain + first, size - first, 1);

		cleanup(closep) int fd = file_from_bytes(packed, used);
		path_of(fd, path);
		assert_int_equal(core_file_map(path, &view), 0);
		assert_int_equal(view.size, size);
		assert_memory_equal(view.data, plain, size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_threads_and_signal),
		cmocka_unit_test(test_mapped_files),
		cmocka_unit_test(test_a_copy_of_a_signal_frame_is_none),
		cmocka_unit_test(test_a_segment_at_zero_is_not_the_first_stack),
		cmocka_unit_test(test_every_cut_is_called_truncated),
		cmocka_unit_test(test_damage_gives_a_report_or_a_reason),
		cmocka_unit_test(test_unpacking_restores_every_byte),
	};

	return cmocka_run_group_tests(tests, make_sample, NULL);
}

/* What the writer of dumps writes, the reader reads; also when it is cut or damaged. */
#include <fcntl.h>

#include "fake_dump.h"
#include "fuzz.h"
#include "perf/jitdump.h"

static struct file_view view_of(const void *data, size_t size)
{
	cleanup(closep) int fd = file_from_bytes(data, size);
	struct file_view view = { 0 };

	file_view_init(fd, &view);
	return view;
}

static struct file_view write_two(const struct dump_folder *folder)
{
	struct dump_writer writer = fake_dump_begin(folder, UINT32_MAX);

	fake_dump_add(&writer, "late\n\x1b", 0x2000, 32, 20);
	fake_dump_add(&writer, "backdated", 0x1000, 16, 10);
	fake_dump_end(&writer, 30);
	return fake_dump_view(folder);
}

static void assert_line(struct cursor *lines, uint64_t address, const char *file, uint32_t line)
{
	struct line_entry entry = { 0 };

	assert_true(lines_next(lines, &entry));
	assert_int_equal(entry.address, address);
	assert_string_equal(entry.file, file);
	assert_int_equal(entry.line, line);
}

static void round_trip(void **state)
{
	cleanup(jitdump_deinit) struct jitdump dump = { 0 };

	assert_null(jitdump_init(write_two(*state), &dump));
	assert_int_equal(dump.loads.count, 2);
	assert_int_equal(dump.closed_ns, 30);
	assert_false(dump.is_cut);
	assert_string_equal(dump.loads.items[1].name, "late\\x0a\\x1b");

	struct load *load = dump.loads.items;
	assert_string_equal(load->name, "backdated");
	assert_int_equal(load->range.end, 0x1010);
	assert_int_equal(load->bytes[15], 15);
	assert_memory_equal(load->rules.data, FAKE_RULES, strlen(FAKE_RULES));
	assert_line(&load->lines, 0x1000, "/src/A.cs", 10);
	assert_line(&load->lines, 0x1008, "/src/B.cs", 7);
	assert_line(&load->lines, 0x1010, "/src/B.cs", 7);
	assert_false(cursor_left(&load->lines));
}

static void any_cut_keeps_the_whole_records(void **state)
{
	cleanup(file_view_deinit) struct file_view whole = write_two(*state);
	size_t loads = 0, clean_ends = 0;

	for (size_t size = 1; size < whole.size; size++) {
		cleanup(jitdump_deinit) struct jitdump dump = { 0 };
		const char *problem = jitdump_init(view_of(whole.data, size), &dump);

		assert_int_equal(!problem, size >= sizeof(struct jitdump_header));
		assert_in_range(dump.loads.count, loads, loads + 1);
		assert_int_equal(dump.closed_ns, UINT64_MAX);
		loads = dump.loads.count;
		clean_ends += !problem && !dump.is_cut;
	}
	assert_int_equal(loads, 2);
	assert_int_equal(clean_ends, 1 + 2 * 3);
}

static void limit_leaves_room_to_close(void **state)
{
	for (uint64_t limit = 1000; limit < 1400; limit += 7) {
		struct dump_writer writer = fake_dump_begin(*state, limit);
		cleanup(jitdump_deinit) struct jitdump dump = { 0 };

		for (uint64_t i = 1; i < 10; i++)
			fake_dump_add(&writer, "method", i << 12, 16, i);
		assert_int_equal(writer.error, DUMP_AT_LIMIT);
		fake_dump_end(&writer, 10);
		assert_null(jitdump_init(fake_dump_view(*state), &dump));
		assert_in_range(dump.view.size, limit - 400, limit);
		assert_int_equal(dump.loads.count, writer.counts[CODE_COMPILED]);
		assert_int_equal(dump.closed_ns, 10);
	}
}

static void older_dump_is_kept(void **state)
{
	const struct dump_folder *folder = *state;
	struct dump_writer first = fake_dump_begin(folder, UINT32_MAX), second;

	assert_int_equal(dump_writer_init(folder->fd, FAKE_PID, 1, UINT32_MAX, &second), -EBUSY);
	dump_writer_deinit(&first);
	second = fake_dump_begin(folder, UINT32_MAX);
	dump_writer_deinit(&second);
	assert_int_equal(faccessat(folder->fd, "jit-77.dump.1", F_OK, 0), 0);
}

static void damaged_dumps(void **state)
{
	cleanup(file_view_deinit) struct file_view whole = write_two(*state);
	struct fuzz fuzz = { .state = 11 };
	unsigned refused = 0, lines = 0;

	for (int round = 0; round < 3000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, whole.data, whole.size, &size);
		struct jitdump dump;

		refused += !!jitdump_init((struct file_view){ data, size }, &dump);
		vec_foreach(load, &dump.loads) {
			struct line_entry entry = { 0 };

			assert_true(load->range.start < load->range.end);
			assert_in_range(load->bytes - data, load->name - (char *)data + 1,
					size - (load->range.end - load->range.start));
			while (lines_next(&load->lines, &entry))
				lines += strlen(entry.file) > 0;
		}
		vec_deinit(&dump.loads);
	}
	assert_true(refused && lines);
}

static void leb128_round_trip(void **state)
{
	struct fuzz fuzz = { .state = 12 };

	(void)state;
	for (int round = 0; round < 1000; round++) {
		cleanup(bytes_deinit) struct bytes bytes = { 0 };
		int64_t value = (int64_t)fuzz_next(&fuzz) >> fuzz_below(&fuzz, 64);

		bytes_add_uleb128(&bytes, value);
		bytes_add_sleb128(&bytes, value);

		struct cursor cursor = cursor_make(bytes.data, bytes.size);
		assert_int_equal(cursor_uleb128(&cursor), value);
		assert_int_equal(cursor_leb128(&cursor, true), value);
		assert_false(cursor.failed || cursor_left(&cursor));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DUMP_TEST(round_trip),
		DUMP_TEST(any_cut_keeps_the_whole_records),
		DUMP_TEST(limit_leaves_room_to_close),
		DUMP_TEST(older_dump_is_kept),
		DUMP_TEST(damaged_dumps),
		cmocka_unit_test(leb128_round_trip),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

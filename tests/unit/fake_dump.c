#include "fake_dump.h"

#include <fcntl.h>
#include <ftw.h>

#include "perf/jitdump.h"

int dump_folder_make(void **state)
{
	struct dump_folder *folder = xzalloc(sizeof(*folder));

	*state = folder;
	folder->path = xasprintf("%s/jitscope-test-XXXXXX", file_scratch_folder());
	folder->fd = mkdtemp(folder->path) ? open(folder->path, O_RDONLY | O_DIRECTORY) : -1;
	return folder->fd < 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

int dump_folder_remove(void **state)
{
	cleanup(freep) struct dump_folder *folder = *state;
	cleanup(freep) char *path = folder->path;

	close(folder->fd);
	return nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

struct dump_writer fake_dump_begin(const struct dump_folder *folder, uint64_t limit)
{
	struct dump_writer writer;

	assert_int_equal(dump_writer_init(folder->fd, FAKE_PID, 1, limit, &writer), 0);
	return writer;
}

void fake_dump_add(struct dump_writer *writer, const char *name, uint64_t start, uint32_t size,
		   uint64_t time_ns)
{
	uint8_t bytes[FAKE_CODE_MAX];
	struct code_record code = { .start = start,
				    .size = size,
				    .name = name,
				    .bytes = bytes,
				    .rules = (const uint8_t *)FAKE_RULES,
				    .rules_size = strlen(FAKE_RULES) };

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i;
	line_list_add(&code.lines, 1, "/src/A.cs", 10);
	line_list_add(&code.lines, size / 2, "/src/B.cs", 7);
	dump_writer_add(writer, &code, time_ns);
	line_list_deinit(&code.lines);
}

void fake_dump_end(struct dump_writer *writer, uint64_t time_ns)
{
	dump_writer_close(writer, time_ns);
	dump_writer_deinit(writer);
}

struct file_view fake_dump_view(const struct dump_folder *folder)
{
	cleanup(freep) char *name = xasprintf(JITDUMP_NAME, FAKE_PID);
	cleanup(closep) int fd = file_open_regular(folder->fd, name);
	struct file_view view;

	assert_int_equal(file_view_init(fd, &view), 0);
	return view;
}

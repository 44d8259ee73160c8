#include "perf/dump_writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

#include "arch/regs.h"
#include "base/text.h"
#include "perf/dump_reader.h"
#include "perf/eh_frame.h"
#include "perf/jitdump.h"

#define FLUSH_BYTES (256 << 10)

/* Returns the number that it got, or 0 if there is none. */
static int dump_move_aside(int dir_fd, const char *name, uint32_t pid)
{
	cleanup(closep) int fd =
		openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT)
		return 0;
	if (fd >= 0 && jitdump_is_being_written(fd))
		return -EBUSY;
	for (int i = 1; i <= JITDUMP_OLDER_MAX; i++) {
		cleanup(freep) char *older = xasprintf(JITDUMP_OLDER_NAME, pid, i);

		if (faccessat(dir_fd, older, F_OK, AT_SYMLINK_NOFOLLOW))
			return renameat(dir_fd, name, dir_fd, older) ? -errno : i;
	}
	return -EEXIST;
}

int dump_writer_init(int dir_fd, uint32_t pid, uint64_t start_ns, uint64_t limit,
		     struct dump_writer *ret)
{
	const struct jitdump_header header = { .magic = JITDUMP_MAGIC,
					       .version = JITDUMP_VERSION,
					       .size = sizeof(header),
					       .machine = EM_X86_64,
					       .pid = pid,
					       .time_ns = start_ns };
	cleanup(freep) char *name = xasprintf(JITDUMP_NAME, pid);
	int older = dump_move_aside(dir_fd, name, pid);

	if (older < 0)
		return older;

	cleanup(closep) int fd =
		openat(dir_fd, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return errno == EEXIST ? -EBUSY : -errno;
	flock(fd, LOCK_EX | LOCK_NB);

	int err = file_write(fd, &header, sizeof(header));
	if (err) {
		unlinkat(dir_fd, name, 0);
		return err;
	}
	*ret = (struct dump_writer){ .fd = take_fd(fd),
				     .pid = pid,
				     .limit = limit,
				     .size = sizeof(header),
				     .older = older };
	return 0;
}

void dump_writer_deinit(struct dump_writer *writer)
{
	closep(&writer->fd);
	writer->fd = -1;
	bytes_deinit(&writer->pending);
}

/* Returns where the record starts. */
static size_t record_begin(struct bytes *out, enum jitdump_kind kind, uint64_t time_ns)
{
	bytes_add(out, &(struct jitdump_head){ .kind = kind, .time_ns = time_ns },
		  sizeof(struct jitdump_head));
	return out->size - sizeof(struct jitdump_head);
}

static void record_end(struct bytes *out, size_t start)
{
	bytes_set_u32(out, start + offsetof(struct jitdump_head, size), out->size - start);
}

/* perf prints what it is given as it is. */
static void bytes_add_printable(struct bytes *out, const char *text)
{
	cleanup(freep) char *printable = text_for_terminal(text);

	bytes_add_string(out, printable);
}

/* perf ends the table at the last entry, so that is repeated at the end of the code. */
static void record_add_lines(struct bytes *out, const struct code_record *code, uint64_t time_ns)
{
	const struct jitdump_lines head = { code->start, code->lines.count + 1 };
	size_t start = record_begin(out, JITDUMP_LINES, time_ns);

	bytes_add(out, &head, sizeof(head));
	for (size_t i = 0; i < head.count; i++) {
		const struct code_line *line = &code->lines.items[MIN(i, code->lines.count - 1)];

		bytes_add_uint(
			out, code->start + (i < code->lines.count ? line->offset : code->size), 8);
		bytes_add_uint(out, line->line, 4);
		bytes_add_uint(out, 0, 4);
		bytes_add_printable(out, line->file);
	}
	record_end(out, start);
}

static void record_add_unwinding(struct bytes *out, const struct code_record *code,
				 uint64_t time_ns)
{
	const struct frame_rules rules = { 0, code->size, code->rules, code->rules_size };
	size_t start = record_begin(out, JITDUMP_UNWINDING, time_ns), head_at = out->size;
	struct jitdump_unwinding head = { 0 };

	bytes_add(out, NULL, sizeof(head));
	head.index_size = eh_frame_write(out, roundup((uint64_t)code->size, WORD_SIZE), &rules, 1);
	head.size = out->size - head_at - sizeof(head);
	memcpy(out->data + head_at, &head, sizeof(head));
	record_end(out, start);
}

void dump_writer_add(struct dump_writer *writer, const struct code_record *code, uint64_t time_ns)
{
	const struct jitdump_load load = { writer->pid, code->tid ?: writer->pid,
					   code->start, code->start,
					   code->size,	writer->next_index++ };
	struct bytes *out = &writer->pending;
	size_t before = out->size;

	if (writer->error)
		return;
	if (code->lines.count)
		record_add_lines(out, code, time_ns);
	if (code->rules_size)
		record_add_unwinding(out, code, time_ns);

	size_t start = record_begin(out, JITDUMP_LOAD, time_ns);
	bytes_add(out, &load, sizeof(load));
	bytes_add_printable(out, code->name);
	bytes_add(out, code->bytes, code->size);
	record_end(out, start);

	bool fits = writer->size + out->size + sizeof(struct jitdump_head) <= writer->limit;
	if (!fits)
		out->size = before;
	writer->pending_counts[code->kind] += fits;
	if (!fits || out->size >= FLUSH_BYTES)
		dump_writer_flush(writer);
	if (!fits && !writer->error)
		writer->error = DUMP_AT_LIMIT;
}

static int dump_writer_append(struct dump_writer *writer, const void *data, size_t size)
{
	int err = file_write(writer->fd, data, size);

	if (!err)
		writer->size += size;
	else if (ftruncate(writer->fd, (off_t)writer->size))
		writer->limit = 0;
	return err;
}

void dump_writer_flush(struct dump_writer *writer)
{
	if (!writer->pending.size)
		return;
	writer->error = dump_writer_append(writer, writer->pending.data, writer->pending.size);
	for (int kind = 0; kind < CODE_KINDS; kind++) {
		writer->counts[kind] += writer->error ? 0 : writer->pending_counts[kind];
		writer->pending_counts[kind] = 0;
	}
	bytes_deinit(&writer->pending);
}

void dump_writer_close(struct dump_writer *writer, uint64_t time_ns)
{
	const struct jitdump_head head = { JITDUMP_CLOSE, sizeof(head), time_ns };

	dump_writer_flush(writer);
	if (writer->size + sizeof(head) <= writer->limit)
		dump_writer_append(writer, &head, sizeof(head));
}

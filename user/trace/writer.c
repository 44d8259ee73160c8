#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host_name.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/vec.h"
#include "base/version.h"
#include "event/event.h"
#include "trace/file_format.h"

struct writer {
	int fd, error;
	char *path; /* with its #; NULL if the descriptor is the caller's */
	char *header;
	uint64_t size_limit;
	unsigned generations, generation;

	uint64_t first_block, block_at; /* offsets in the file */
	bool has_wrapped;
	struct bytes block;
	size_t flushed;			    /* of the block */
	VEC(struct trace_source) described; /* in the block; they have no description */
	uint64_t unflushed_events, unwritten_events;
};

bool output_is_per_process(const struct trace_output *output)
{
	return strstr(output->path, "%p");
}

static char *path_expand(const char *pattern, uint32_t pid)
{
	struct strbuf path = { 0 };
	time_t now = time(NULL);
	struct tm local;

	localtime_r(&now, &local);
	for (const char *at = pattern; *at; at++) {
		if (text_starts_with(at, "%p"))
			strbuf_add(&path, "%u", pid);
		else if (text_starts_with(at, "%d"))
			strbuf_add(&path, "%04d%02d%02d", local.tm_year + 1900, local.tm_mon + 1,
				   local.tm_mday);
		else if (text_starts_with(at, "%t"))
			strbuf_add(&path, "%02d%02d%02d", local.tm_hour, local.tm_min,
				   local.tm_sec);
		else
			strbuf_add(&path, "%c", *at);
		at += *at == '%' && at[1] && strchr("pdt", at[1]);
	}
	return xstrdup(path.text);
}

/* Root must neither write through a link that someone planted, nor replace a device. */
static int path_create(const char *path, bool is_trial)
{
	const char *name = text_basename(path);
	cleanup(freep) char *folder = xasprintf("%.*s.", (int)(name - path), path);
	cleanup(closep) int dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	int err = dir_fd < 0 ? -errno : draft_init(dir_fd, &draft);
	struct stat status;

	if (!err && (!*name || (!fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
				!S_ISREG(status.st_mode))))
		return log_fail(-EINVAL, "cannot write the trace to %s: it is not a regular file",
				path);
	if (!err && !is_trial)
		err = draft_publish(&draft, name);
	return err ? log_errno(err, "cannot write the trace to %s", path) : take_fd(draft.fd);
}

int output_check(const struct trace_output *output)
{
	cleanup(freep) char *path = path_expand(output->path, getpid());
	cleanup(closep) int fd = path_create(path, true);

	return MIN(fd, 0);
}

static void record_add(struct bytes *bytes, enum record_kind kind, uint64_t source,
		       const void *body, size_t size)
{
	size_t start = bytes->size;

	bytes_add(bytes, &(struct record_head){ 0, kind, size, source },
		  sizeof(struct record_head));
	bytes_add(bytes, body, size);
	bytes_set_u32(bytes, start, record_checksum(bytes->data + start, size));
	bytes_pad(bytes, 0, TRACE_ALIGNMENT);
}

static size_t record_size(size_t body_size)
{
	return roundup(sizeof(struct record_head) + body_size, TRACE_ALIGNMENT);
}

static void writer_write(struct writer *writer, uint64_t offset, const void *data, size_t size)
{
	if (writer->error)
		return;
	writer->error = lseek(writer->fd, (off_t)offset, SEEK_SET) < 0
				? -errno
				: file_write(writer->fd, data, size);
	if (writer->error && writer->path)
		log_errno(writer->error, "the trace in %s stops here", writer->path);
}

static void writer_start_file(struct writer *writer)
{
	struct trace_file_head head = { .format = TRACE_FORMAT };
	cleanup(bytes_deinit) struct bytes bytes = { 0 };

	memcpy(head.magic, TRACE_MAGIC, sizeof(head.magic));
	bytes_add(&bytes, &head, sizeof(head));
	record_add(&bytes, RECORD_HEADER, 0, writer->header, strlen(writer->header));
	writer_write(writer, 0, bytes.data, bytes.size);
	writer->first_block = writer->block_at = bytes.size;
}

static void writer_open_generation(struct writer *writer)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	cleanup(freep) char *path = xstrdup(writer->path);

	if (writer->generations > 1)
		*strrchr(path, '#') = digits[writer->generation++ % writer->generations];
	closep(&writer->fd);
	writer->fd = path_create(path, false);
	writer->error = MIN(writer->fd, 0);
	writer_start_file(writer);
}

static struct writer *writer_make(int fd, const char *options)
{
	cleanup(json_decrefp) json_t *header =
		json_pack("{s{ss ss}}", "tool", "name", "jitscope", "version", JITSCOPE_VERSION);
	struct writer *writer = xzalloc(sizeof(*writer));

	host_describe(header);
	json_set_boot_time(header, "time", clock_now_ns());
	json_set_text(header, "options", options);
	if (json_dumpb(header, NULL, 0, JSON_COMPACT) > TRACE_BLOCK * 6)
		json_set_text(header, "options", "(too long)");
	writer->fd = fd;
	writer->header = must_alloc(json_dumps(header, JSON_COMPACT));
	return writer;
}

struct writer *writer_new(int fd, const char *options)
{
	struct writer *writer = writer_make(fd, options);

	writer_start_file(writer);
	return writer;
}

int writer_open(const struct trace_output *output, uint32_t pid, const char *options,
		struct writer **ret)
{
	struct writer *writer = writer_make(-1, options);

	writer->path = path_expand(output->path, pid);
	writer->size_limit = output->size;
	writer->generations = output->generations;
	writer_open_generation(writer);
	if (writer->error)
		return writer_close(writer, &(uint64_t){ 0 });
	*ret = writer;
	return 0;
}

void writer_flush(struct writer *writer)
{
	struct bytes *block = &writer->block;
	size_t size = block->size;

	if (size == writer->flushed)
		return;
	/* What an earlier turn left in the block goes as a whole. */
	if (writer->has_wrapped && !writer->flushed)
		bytes_add(block, NULL, TRACE_BLOCK - size);
	writer_write(writer, writer->block_at + writer->flushed, block->data + writer->flushed,
		     block->size - writer->flushed);
	writer->flushed = block->size = size;
	writer->unwritten_events += writer->error ? writer->unflushed_events : 0;
	writer->unflushed_events = 0;
}

/* A block always has room left for the record that ends a file. */
static void writer_make_room(struct writer *writer, size_t size)
{
	if (writer->block.size + size + record_size(0) <= TRACE_BLOCK)
		return;

	bool is_full =
		writer->size_limit && writer->block_at + 2 * TRACE_BLOCK > writer->size_limit;
	if (is_full && writer->generations > 1)
		record_add(&writer->block, RECORD_END, 0, NULL, 0);
	writer_flush(writer);
	writer->block.size = writer->flushed = writer->described.count = 0;
	writer->block_at = is_full ? writer->first_block : writer->block_at + TRACE_BLOCK;
	if (is_full && writer->generations > 1 && !writer->error)
		writer_open_generation(writer);
	else
		writer->has_wrapped |= is_full;
}

static bool writer_has_described(const struct writer *writer, const struct trace_source *source)
{
	vec_foreach(described, &writer->described)
		if (described->id == source->id && described->version == source->version)
			return true;
	return false;
}

void writer_describe(struct writer *writer, const struct trace_source *source)
{
	size_t size = strlen(source->description);

	if (writer_has_described(writer, source))
		return;
	writer_make_room(writer, record_size(size));
	record_add(&writer->block, RECORD_PROCESS, source->id, source->description, size);
	vec_push(&writer->described, (struct trace_source){ source->id, source->version, NULL });
}

/* Each block names the processes of its events, so it can be read without any other. */
void writer_add(struct writer *writer, const struct trace_source *source,
		const struct trace_event *event)
{
	size_t size = record_size(event_size(event));

	if (!writer_has_described(writer, source))
		size += record_size(strlen(source->description));
	writer_make_room(writer, size);
	writer_describe(writer, source);
	record_add(&writer->block, RECORD_EVENT, source->id, event, event_size(event));
	writer->unflushed_events += event->point != POINT_FRAME;
}

int writer_close(struct writer *writer, uint64_t *unwritten)
{
	if (!writer)
		return 0;
	record_add(&writer->block, RECORD_END, 0, NULL, 0);
	writer_flush(writer);
	*unwritten += writer->unwritten_events;

	int err = writer->error;
	if (writer->path)
		closep(&writer->fd);
	vec_deinit(&writer->described);
	bytes_deinit(&writer->block);
	free(writer->header);
	free(writer->path);
	free(writer);
	return err;
}

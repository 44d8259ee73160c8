#include "perf/recording.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>
#include <zstd.h>

#include "base/log.h"
#include "base/text.h"
#include "perf/recording_format.h"

#define SAMPLE_NEEDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define AFTER_TIME \
	(PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define UNPACK_BYTES (256 << 10)
#define UNPACK_RATIO_MAX 10000
#define SYMBOL_NAME_OFFSET 16
#define MMAP2_FILE_ID_BYTES 24

#define TRUNCATED "it is truncated"
#define DAMAGED "a record in it is damaged"

/* What `perf record -z` packs is one stream, in which a record may lie across two parts. */
struct unpacker {
	ZSTD_DStream *stream;
	int spool_fd;
	uint64_t spooled;
	struct bytes rest; /* the start of a record */
	uint64_t rest_place;
	int error; /* of the spool */
};

static void unpacker_deinit(struct unpacker *unpacker)
{
	ZSTD_freeDStream(unpacker->stream);
	closep(&unpacker->spool_fd);
	bytes_deinit(&unpacker->rest);
}

void recording_deinit(struct recording *recording)
{
	file_view_deinit(&recording->view);
	file_view_deinit(&recording->unpacked);
	vec_deinit(&recording->other_kinds);
	vec_deinit(&recording->symbols);
	vec_deinit(&recording->events);
}

static const char *recording_add_kind(struct recording *recording, struct cursor attribute,
				      struct cursor ids)
{
	struct perf_event_attr attr = { 0 };

	if (attribute.size < PERF_ATTR_SIZE_VER0)
		return "its header is damaged";
	memcpy(&attr, attribute.data, MIN(attribute.size, sizeof(attr)));
	if (!attr.use_clockid || attr.clockid != CLOCK_MONOTONIC)
		return "it was recorded with another clock than CLOCK_MONOTONIC; record with 'perf "
		       "record -k mono'";
	if (!recording->has_kinds)
		recording->sample_type = attr.sample_type;
	recording->has_kinds = true;
	recording->has_stacks |= attr.sample_type & PERF_SAMPLE_STACK_USER;

	uint64_t difference = attr.sample_type ^ recording->sample_type;
	if ((attr.sample_type & SAMPLE_NEEDS) != SAMPLE_NEEDS || !attr.sample_id_all ||
	    difference & PERF_SAMPLE_IDENTIFIER)
		return "its samples lack an address, a process or a time; record with 'perf record "
		       "-k mono -T'";
	while (difference & AFTER_TIME && cursor_left(&ids))
		vec_push(&recording->other_kinds,
			 (struct event_kind){ cursor_u64(&ids), attr.sample_type });
	return NULL;
}

static struct cursor view_section(const struct file_view *view, struct file_section section)
{
	struct cursor file = cursor_make(view->data, view->size);

	cursor_seek(&file, section.offset);

	const uint8_t *bytes = cursor_bytes(&file, section.size);
	return (struct cursor){ .data = bytes, .size = bytes ? section.size : 0, .failed = !bytes };
}

static struct file_section cursor_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);

	return (struct file_section){ offset, cursor_u64(cursor) };
}

static const char *recording_read_sections(struct recording *recording,
					   const struct file_header *header)
{
	const struct file_view *view = &recording->view;
	struct cursor attributes = view_section(view, header->attributes);
	unsigned feature_count = header_feature_count(header);

	recording->data_start = header->data.offset;
	recording->data_end = header->data.offset + header->data.size;
	if (!header->data.size)
		return "perf has not finished it: it is still being written, or perf was killed";

	struct cursor features = view_section(
		view, (struct file_section){ recording->data_end,
					     feature_count * sizeof(struct file_section) });
	if (attributes.failed || features.failed || view_section(view, header->data).failed)
		return TRUNCATED;
	while (cursor_left(&features))
		if (view_section(view, cursor_section(&features)).failed)
			return TRUNCATED;
	if (header->attribute_size <= sizeof(struct file_section) ||
	    header->data.offset < sizeof(*header) ||
	    (header->attributes.offset < recording->data_end &&
	     header->attributes.offset + header->attributes.size > recording->data_start))
		return "its header is damaged";
	while (cursor_left(&attributes)) {
		size_t size = header->attribute_size - sizeof(struct file_section);
		const uint8_t *attribute = cursor_bytes(&attributes, size);
		struct cursor ids = view_section(view, cursor_section(&attributes));
		const char *problem =
			attributes.failed || ids.failed
				? "its header is damaged"
				: recording_add_kind(recording, cursor_make(attribute, size), ids);

		if (problem)
			return problem;
	}
	return NULL;
}

static const char *recording_read_header(struct recording *recording)
{
	const struct file_view *view = &recording->view;
	struct file_header header = { 0 };

	memcpy(&header, view->data, MIN(view->size, sizeof(header)));
	if (memcmp(header.magic, PERF_MAGIC_SWAPPED, sizeof(header.magic)) == 0)
		return "it is of a big-endian machine";
	if (memcmp(header.magic, PERF_MAGIC, sizeof(header.magic)) != 0)
		return "it is not a perf.data file";
	if (view->size < PIPE_HEADER_BYTES || view->size < header.size)
		return TRUNCATED;
	if (header.size == sizeof(header))
		return recording_read_sections(recording, &header);
	recording->is_pipe = true;
	recording->data_start = PIPE_HEADER_BYTES;
	recording->data_end = view->size;
	return header.size == PIPE_HEADER_BYTES ? NULL : "its header is of an unknown version";
}

/* Returns the body of the next record, which has failed if that is not whole. */
static struct cursor cursor_record(struct cursor *records, struct perf_event_header *ret)
{
	ret->type = cursor_u32(records);
	ret->misc = cursor_u16(records);
	ret->size = cursor_u16(records);

	const uint8_t *body = cursor_bytes(records, ret->size - sizeof(*ret));
	return (struct cursor){ .data = body,
				.size = body ? ret->size - sizeof(*ret) : 0,
				.failed = !body };
}

static bool body_read_sample(const struct recording *recording, struct cursor body,
			     struct sample_record *ret, uint64_t *ret_time_ns)
{
	if (recording->sample_type & PERF_SAMPLE_IDENTIFIER)
		cursor_u64(&body);
	ret->ip = cursor_u64(&body);
	ret->pid = cursor_u64(&body);
	*ret_time_ns = cursor_u64(&body);
	ret->rest_size = cursor_left(&body);
	ret->rest = cursor_bytes(&body, ret->rest_size);
	return !body.failed;
}

/* Any record but a sample ends in some of a sample's fields, by the kind that its last word names.
 */
static bool body_read_time(const struct recording *recording, struct cursor body, uint64_t *ret_ns)
{
	uint64_t sample_type = recording->sample_type;

	cursor_seek(&body, body.size - sizeof(uint64_t));

	uint64_t id = cursor_u64(&body);
	vec_foreach(kind, &recording->other_kinds)
		if (kind->id == id)
			sample_type = kind->sample_type;
	cursor_seek(&body, body.size - sizeof(uint64_t) * (1 + __builtin_popcountll(sample_type &
										    AFTER_TIME)));
	*ret_ns = cursor_u64(&body);
	return !body.failed;
}

static const char *recording_add_event(struct recording *recording, uint32_t type,
				       struct cursor body, struct event event)
{
	struct sample_record sample;

	if (type != PERF_RECORD_SAMPLE && type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2 &&
	    type != PERF_RECORD_FORK)
		return NULL;
	if (!recording->has_kinds ||
	    !(type == PERF_RECORD_SAMPLE
		      ? body_read_sample(recording, body, &sample, &event.time_ns)
		      : body_read_time(recording, body, &event.time_ns)))
		return DAMAGED;
	vec_push(&recording->events, event);
	return NULL;
}

static const char *unpacker_take_records(struct unpacker *unpacker, struct recording *recording,
					 uint64_t place)
{
	struct bytes *rest = &unpacker->rest;
	struct cursor records = cursor_make(rest->data, rest->size);
	struct perf_event_header header;
	size_t whole = 0;

	for (struct cursor body; !(body = cursor_record(&records, &header)).failed;
	     whole = records.at) {
		struct event event = { .offset = recording->view.size + unpacker->spooled + whole,
				       .place = unpacker->rest_place };
		const char *problem = recording_add_event(recording, header.type, body, event);

		if (problem)
			return problem;
		unpacker->rest_place = place;
	}
	if (rest->size - whole > UINT16_MAX)
		return DAMAGED;
	unpacker->error = file_write(unpacker->spool_fd, rest->data, whole);
	unpacker->spooled += whole;
	rest->size -= whole;
	memmove(rest->data, rest->data + whole, rest->size);
	return NULL;
}

static const char *unpacker_add(struct unpacker *unpacker, struct recording *recording,
				ZSTD_inBuffer input, uint64_t place)
{
	const char *problem = NULL;
	ZSTD_outBuffer output = { 0 };

	if (!unpacker->stream) {
		unpacker->stream = must_alloc(ZSTD_createDStream());
		unpacker->spool_fd = file_open_scratch();
		unpacker->error = MIN(unpacker->spool_fd, 0);
	}
	if (!unpacker->rest.size)
		unpacker->rest_place = place;
	while (!problem && !unpacker->error &&
	       (input.pos < input.size || output.pos == UNPACK_BYTES)) {
		size_t used = unpacker->rest.size;

		bytes_add(&unpacker->rest, NULL, UNPACK_BYTES);
		output = (ZSTD_outBuffer){ unpacker->rest.data + used, UNPACK_BYTES, 0 };
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->stream, &output, &input)) ||
		    unpacker->spooled / UNPACK_RATIO_MAX > recording->view.size)
			return "its compressed data is damaged";
		unpacker->rest.size = used + output.pos;
		problem = unpacker_take_records(unpacker, recording, place);
	}
	return problem;
}

static const char *recording_read_record(struct recording *recording, struct cursor *records,
					 struct unpacker *unpacker)
{
	struct perf_event_header header;
	uint64_t place = records->at, size;
	struct cursor body = cursor_record(records, &header);
	const char *name;

	if (body.failed)
		return recording->is_pipe ? TRUNCATED : DAMAGED;
	switch (header.type) {
	case PERF_RECORD_KSYMBOL:
		cursor_bytes(&body, SYMBOL_NAME_OFFSET);
		name = cursor_string(&body);
		if (name)
			vec_push(&recording->symbols, cursor_make(name, strlen(name)));
		return NULL;
	case RECORD_ATTRIBUTE:
		cursor_u32(&body);
		size = cursor_u32(&body);
		if (size > body.size)
			return DAMAGED;
		return recording_add_kind(recording, cursor_make(body.data, size),
					  cursor_make(body.data + size, body.size - size));
	case RECORD_TRACING_DATA:
		return cursor_bytes(records, cursor_u32(&body)) ? NULL : TRUNCATED;
	case RECORD_HARDWARE_TRACE:
		return "it holds a hardware trace, such as Intel PT's, which is not supported";
	case RECORD_PACKED:
	case RECORD_PACKED_WITH_SIZE:
		size = header.type == RECORD_PACKED ? body.size : cursor_u64(&body);
		if (size > cursor_left(&body))
			return DAMAGED;
		return unpacker_add(unpacker, recording,
				    (ZSTD_inBuffer){ body.data + body.at, size, 0 }, place);
	default:
		return recording_add_event(recording, header.type, body,
					   (struct event){ .offset = place, .place = place });
	}
}

static int event_compare(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns > b->time_ns ? 1 : -1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int recording_init(int fd, const char *path, struct progress *progress, struct recording *ret)
{
	cleanup(unpacker_deinit) struct unpacker unpacker = { .spool_fd = -1 };

	*ret = (struct recording){ .path = path };

	int err = file_view_init(fd, &ret->view);
	if (err && err != -EINVAL)
		return log_errno(err, "cannot read %s", path);

	const char *problem = err ? "it is empty" : recording_read_header(ret);
	struct cursor records = cursor_make(ret->view.data, problem ? 0 : ret->data_end);
	for (cursor_seek(&records, ret->data_start);
	     !problem && !unpacker.error && cursor_left(&records);) {
		problem = recording_read_record(ret, &records, &unpacker);
		progress_set(progress, "reading", records.at, records.size);
	}
	if (problem)
		return log_fail(-EBADMSG, "cannot use %s: %s", path, problem);
	err = unpacker.error;
	if (!err && unpacker.spooled)
		err = file_view_init(unpacker.spool_fd, &ret->unpacked);
	if (err)
		return log_errno(err, "cannot unpack %s into %s (TMPDIR names another folder)",
				 path, file_scratch_folder());
	if (ret->events.count)
		qsort(ret->events.items, ret->events.count, sizeof(struct event), event_compare);
	return 0;
}

static struct cursor event_body(const struct recording *recording, const struct event *event,
				struct perf_event_header *ret)
{
	bool is_unpacked = event->offset >= recording->view.size;
	const struct file_view *view = is_unpacked ? &recording->unpacked : &recording->view;
	struct cursor records = cursor_make(view->data, view->size);

	cursor_seek(&records, event->offset - (is_unpacked ? recording->view.size : 0));
	return cursor_record(&records, ret);
}

bool event_read_sample(const struct recording *recording, const struct event *event,
		       struct sample_record *ret)
{
	struct perf_event_header header;
	struct cursor body = event_body(recording, event, &header);
	uint64_t time_ns;

	return header.type == PERF_RECORD_SAMPLE &&
	       body_read_sample(recording, body, ret, &time_ns);
}

static bool path_is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon",    "[anon:",	       "[heap]",
						"/dev/zero", "/anon_hugepage", "/memfd:" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return false;
}

bool event_read_mapping(const struct recording *recording, const struct event *event,
			struct mapping_record *ret)
{
	struct perf_event_header header;
	struct cursor body = event_body(recording, event, &header);

	if (header.type != PERF_RECORD_MMAP && header.type != PERF_RECORD_MMAP2)
		return false;
	ret->pid = cursor_u64(&body);
	ret->start = cursor_u64(&body);
	ret->end = ret->start + cursor_u64(&body);
	cursor_u64(&body); /* the offset in its file */
	if (header.type == PERF_RECORD_MMAP2)
		cursor_bytes(&body, MMAP2_FILE_ID_BYTES + 2 * sizeof(uint32_t));

	const char *path = cursor_string(&body);
	ret->is_code = !(header.misc & PERF_RECORD_MISC_MMAP_DATA);
	ret->is_anonymous = path && path_is_anonymous(path);
	ret->is_dotnet = path && text_starts_with(path, "/memfd:doublemapper");
	return path && ret->start < ret->end;
}

bool event_read_fork(const struct recording *recording, const struct event *event,
		     uint32_t *ret_pid)
{
	struct perf_event_header header;
	struct cursor body = event_body(recording, event, &header);

	*ret_pid = cursor_u32(&body);
	return header.type == PERF_RECORD_FORK && cursor_u32(&body) != *ret_pid;
}

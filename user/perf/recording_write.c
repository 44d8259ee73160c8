/* Every byte of the recording stays as it is, but for renamed symbols, and the offsets that the
 * additions move. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "perf/recording.h"
#include "perf/recording_format.h"

#define WRITE_BYTES (1 << 20)

struct copier {
	const struct recording *recording;
	int fd;
	struct progress *progress;
	struct bytes pending;
	uint64_t at;
	int error;
};

/* To perf, an id of 0 means its first kind of event. */
static void bytes_add_mapping(struct bytes *out, const struct new_mapping *mapping,
			      uint64_t sample_type)
{
	const uint64_t others =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	const uint32_t ids[] = { mapping->pid, mapping->pid };
	const uint64_t range[] = { mapping->start, mapping->size, mapping->offset };
	struct perf_event_header header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, 0 };
	bool is_file = mapping->path[0] != '[';
	size_t start = out->size;

	if (is_file)
		header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	bytes_add(out, NULL, sizeof(header));
	bytes_add(out, ids, sizeof(ids));
	bytes_add(out, range, sizeof(range));
	bytes_add_uint(out, is_file ? BUILD_ID_BYTES : 0, 4);
	bytes_add(out, mapping->build_id, BUILD_ID_BYTES);
	bytes_add_uint(out, PROT_READ | PROT_EXEC, 4);
	bytes_add_uint(out, MAP_PRIVATE, 4);
	bytes_add_string(out, mapping->path);
	bytes_pad(out, start, sizeof(uint64_t));
	bytes_add(out, ids, sizeof(ids));
	bytes_add_uint(out, mapping->before->time_ns + mapping->delay_ns, 8);
	bytes_add(out, NULL, sizeof(uint64_t) * __builtin_popcountll(sample_type & others));
	header.size = out->size - start;
	memcpy(out->data + start, &header, sizeof(header));
}

static void copier_flush(struct copier *copier)
{
	if (!copier->error)
		copier->error = file_write(copier->fd, copier->pending.data, copier->pending.size);
	copier->pending.size = 0;
	progress_set(copier->progress, "writing", copier->at, copier->recording->view.size);
}

static void copier_copy(struct copier *copier, const uint8_t *source, uint64_t end)
{
	while (copier->at < end && !copier->error) {
		size_t size = MIN(end - copier->at, WRITE_BYTES);

		bytes_add(&copier->pending, source + copier->at, size);
		copier->at += size;
		if (copier->pending.size >= WRITE_BYTES)
			copier_flush(copier);
	}
}

/* recording_init() has checked that `at` lies in the file, outside its data. */
static void offset_move(uint8_t *file, uint64_t at, uint64_t data_end, uint64_t added)
{
	uint64_t offset;

	memcpy(&offset, file + at, sizeof(offset));
	if (offset >= data_end)
		memcpy(file + at, &(uint64_t){ offset + added }, sizeof(offset));
}

static int range_unprotect(uint8_t *file, uint64_t start, uint64_t end)
{
	start -= start % sysconf(_SC_PAGESIZE);
	return mprotect(file + start, end - start, PROT_READ | PROT_WRITE);
}

void recording_rename_symbol(struct recording *recording, const struct cursor *symbol,
			     const char *name)
{
	uint8_t *file = (uint8_t *)recording->view.data;
	uint64_t at = symbol->data - file;

	if (strlen(name) <= symbol->size && range_unprotect(file, at, at + symbol->size) == 0)
		strncpy((char *)file + at, name, symbol->size);
}

static void file_make_room(uint8_t *file, uint64_t data_end, uint64_t added)
{
	struct file_header header;

	memcpy(&header, file, sizeof(header));
	for (unsigned i = 0; i < header_feature_count(&header); i++)
		offset_move(file, data_end + i * sizeof(struct file_section), data_end, added);
	for (uint64_t end = header.attribute_size; end <= header.attributes.size;
	     end += header.attribute_size)
		offset_move(file, header.attributes.offset + end - sizeof(struct file_section),
			    data_end, added);
	header.data.size += added;
	memcpy(file, &header, sizeof(header));
	offset_move(file, offsetof(struct file_header, attributes), data_end, added);
}

int recording_write(struct recording *recording, const struct new_mapping *mappings, size_t count,
		    int fd, struct progress *progress)
{
	struct copier copier = { .recording = recording, .fd = fd, .progress = progress };
	uint8_t *file = (uint8_t *)recording->view.data;
	uint64_t added = 0;

	/* The view is private, so the file stays as it is. Its data would count against overcommit.
	 */
	if (!recording->is_pipe &&
	    (range_unprotect(file, 0, recording->data_start) ||
	     range_unprotect(file, recording->data_end, recording->view.size)))
		return -errno;
	for (size_t i = 0; i < count; i++, copier.pending.size = 0) {
		bytes_add_mapping(&copier.pending, &mappings[i], recording->sample_type);
		added += copier.pending.size;
	}
	if (!recording->is_pipe)
		file_make_room(file, recording->data_end, added);
	for (size_t i = 0; i < count; i++) {
		copier_copy(&copier, file, mappings[i].before->place);
		bytes_add_mapping(&copier.pending, &mappings[i], recording->sample_type);
	}
	copier_copy(&copier, file, recording->view.size);
	copier_flush(&copier);
	bytes_deinit(&copier.pending);
	return copier.error;
}

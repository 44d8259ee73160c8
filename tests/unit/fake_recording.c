#include "fake_recording.h"

#include <string.h>
#include <time.h>
#include <zstd.h>

#include "perf/recording.h"
#include "perf/recording_format.h"

static void record_add(struct bytes *out, uint32_t type, const void *body, size_t size)
{
	const struct perf_event_header header = { type, 0, sizeof(header) + size };

	bytes_add(out, &header, sizeof(header));
	bytes_add(out, body, size);
}

static void sample_add(struct bytes *out, uint64_t time_ns, uint64_t ip, uint64_t caller)
{
	const uint64_t body[] = { ip, FAKE_PID, time_ns, 8, caller, 8 };

	record_add(out, PERF_RECORD_SAMPLE, body, sizeof(body));
}

static void mapping_add(struct bytes *out, uint64_t time_ns, uint64_t start, const char *path)
{
	uint64_t body[] = { FAKE_PID, start, 0x3000, 0, 0, FAKE_PID, time_ns };

	memcpy(&body[4], path, strlen(path));
	record_add(out, PERF_RECORD_MMAP, body, sizeof(body));
}

/* Each part ends within a record, as perf's may. */
static void records_pack(struct bytes *records)
{
	char packed[1024];
	size_t size = ZSTD_compress(packed, sizeof(packed), records->data, records->size, 1);

	records->size = 0;
	record_add(records, RECORD_PACKED, packed, size / 2);
	record_add(records, RECORD_PACKED, packed + size / 2, size - size / 2);
}

/* As from several CPUs, the records are not in order of time. */
struct bytes recording_make(bool is_packed)
{
	const struct perf_event_attr attribute = { .size = sizeof(attribute),
						   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
								  PERF_SAMPLE_TIME |
								  PERF_SAMPLE_STACK_USER,
						   .sample_id_all = 1,
						   .use_clockid = 1,
						   .clockid = CLOCK_MONOTONIC };
	const uint64_t attribute_size = sizeof(attribute) + sizeof(struct file_section);
	cleanup(bytes_deinit) struct bytes records = { 0 };
	struct bytes file = { 0 };

	mapping_add(&records, 1, LIBRARY, "/lib.so");
	mapping_add(&records, 2, CODE, "//anon");
	mapping_add(&records, 3, CODE + 0x2000, "/end.so");
	sample_add(&records, 250, CODE + 4, 0);
	sample_add(&records, 50, CODE + 4, 0);
	sample_add(&records, 150, CODE + 4, CODE + 0x110);
	sample_add(&records, 160, CODE + 8, 0);
	sample_add(&records, 170, LIBRARY, 0);
	mapping_add(&records, 400, CODE, "/new.so");
	sample_add(&records, 450, CODE + 4, 0);
	if (is_packed)
		records_pack(&records);

	const struct file_header header = { PERF_MAGIC,
					    sizeof(header),
					    attribute_size,
					    { sizeof(header), attribute_size },
					    { sizeof(header) + attribute_size, records.size },
					    .features = { 1 << 3 } };
	bytes_add(&file, &header, sizeof(header));
	bytes_add(&file, &attribute, sizeof(attribute));
	bytes_add(&file, NULL, sizeof(struct file_section));
	bytes_add(&file, records.data, records.size);
	bytes_add_uint(&file, file.size + sizeof(struct file_section), 8);
	bytes_add_uint(&file, sizeof(FEATURE_TEXT), 8);
	bytes_add_string(&file, FEATURE_TEXT);
	return file;
}

void dump_make(const struct dump_folder *folder)
{
	struct dump_writer writer = fake_dump_begin(folder, UINT32_MAX);

	fake_dump_add(&writer, "first", CODE, 32, 100);
	fake_dump_add(&writer, "caller", CODE + 0x100, 64, 100);
	fake_dump_add(&writer, "unmet", CODE + 0x200, 64, 100);
	fake_dump_add(&writer, "second", CODE, 16, 200);
	fake_dump_end(&writer, 220);
}

/* The binary trace file. docs/trace-files.md describes it, and what may never change. */
#pragma once

#include <stdint.h>
#include <xxhash.h>

#define TRACE_MAGIC "JITTRACE"
#define TRACE_FORMAT 1
#define TRACE_BLOCK 8192 /* no record after the first crosses from one into the next */
#define TRACE_ALIGNMENT 8

struct trace_file_head {
	char magic[8];
	uint32_t format;
	uint32_t unused;
};

enum record_kind {
	RECORD_HEADER = 0x7401, /* JSON */
	RECORD_PROCESS,		/* JSON, which adds to that of the same source */
	RECORD_EVENT,		/* struct trace_event and its text */
	RECORD_END,		/* nothing: the file was closed */
};

struct record_head {
	uint32_t checksum; /* of the rest of the head, and the body */
	uint16_t kind;
	uint16_t size;	 /* of the body */
	uint64_t source; /* which process it is about, or 0 */
};

/* `record` points at its head, which need not be aligned. */
static inline uint32_t record_checksum(const void *record, size_t body_size)
{
	return (uint32_t)XXH3_64bits((const char *)record + sizeof(uint32_t),
				     sizeof(struct record_head) - sizeof(uint32_t) + body_size);
}

/* The parts of perf's file format that the kernel's headers lack. */
#pragma once

#include <stdint.h>

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PIPE_HEADER_BYTES 16
#define FEATURE_WORDS 4

struct file_section {
	uint64_t offset, size;
};

/* After the data comes a section for each feature. An attribute ends in the section of its ids. */
struct file_header {
	char magic[8];
	uint64_t size, attribute_size;
	struct file_section attributes, data, unused;
	uint64_t features[FEATURE_WORDS];
};

enum {
	RECORD_ATTRIBUTE = 64,
	RECORD_TRACING_DATA = 66, /* as many bytes as it says follow it */
	RECORD_HARDWARE_TRACE = 71,
	RECORD_PACKED = 81,
	RECORD_PACKED_WITH_SIZE = 83,
};

static inline unsigned header_feature_count(const struct file_header *header)
{
	unsigned count = 0;

	for (int i = 0; i < FEATURE_WORDS; i++)
		count += __builtin_popcountll(header->features[i]);
	return count;
}

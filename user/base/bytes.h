/* Builds little-endian binary data in memory. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct bytes {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

void bytes_deinit(struct bytes *bytes);

/* Appends zeros if `data` is NULL. */
void bytes_add(struct bytes *bytes, const void *data, size_t size);
void bytes_add_uint(struct bytes *bytes, uint64_t value, size_t width);
void bytes_add_uleb128(struct bytes *bytes, uint64_t value);
void bytes_add_sleb128(struct bytes *bytes, int64_t value);

/* With its NUL. */
void bytes_add_string(struct bytes *bytes, const char *text);

/* Appends zeros until the size is `start` plus a multiple of `alignment`. */
void bytes_pad(struct bytes *bytes, size_t start, size_t alignment);

/* For a length that is known only later. */
void bytes_set_u32(struct bytes *bytes, size_t at, uint32_t value);

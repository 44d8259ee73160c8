/*
 * A bounds-checked reader of untrusted little-endian bytes. A read past the end yields zero and
 * sets `failed` for good, so a parser may read a whole record and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t at;
	bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t size)
{
	return (struct cursor){ .data = data, .size = size };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->failed ? 0 : cursor->size - cursor->at;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t at)
{
	if (at > cursor->size)
		cursor->failed = true;
	else
		cursor->at = at;
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || !cursor->data || size > cursor_left(cursor)) {
		cursor->failed = true;
		return NULL;
	}
	cursor->at += size;
	return cursor->data + cursor->at - size;
}

/* An unsigned integer of `width` bytes, at most 8. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t width)
{
	const uint8_t *bytes = cursor_bytes(cursor, width);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, width);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* Returns the NUL-terminated string at the cursor, or NULL if it does not end in bounds. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->at, left) : 0;

	return (const char *)cursor_bytes(cursor, length + 1);
}

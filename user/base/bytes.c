#include "base/bytes.h"

#include <string.h>

#include "base/alloc.h"

void bytes_deinit(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
	if (!size)
		return;
	if (!bytes->data || size > bytes->capacity - bytes->size) {
		bytes->capacity = 2 * (bytes->size + size);
		bytes->data = must_alloc(realloc(bytes->data, bytes->capacity));
	}
	if (data)
		memcpy(bytes->data + bytes->size, data, size);
	else
		memset(bytes->data + bytes->size, 0, size);
	bytes->size += size;
}

void bytes_add_uint(struct bytes *bytes, uint64_t value, size_t width)
{
	bytes_add(bytes, &value, width);
}

void bytes_add_uleb128(struct bytes *bytes, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		bytes_add_uint(bytes, value | 0x80, 1);
	bytes_add_uint(bytes, value, 1);
}

void bytes_add_sleb128(struct bytes *bytes, int64_t value)
{
	for (; value > 0x3f || value < -0x40; value >>= 7)
		bytes_add_uint(bytes, value | 0x80, 1);
	bytes_add_uint(bytes, value & 0x7f, 1);
}

void bytes_add_string(struct bytes *bytes, const char *text)
{
	bytes_add(bytes, text, strlen(text) + 1);
}

void bytes_pad(struct bytes *bytes, size_t start, size_t alignment)
{
	bytes_add(bytes, NULL, (alignment - (bytes->size - start) % alignment) % alignment);
}

void bytes_set_u32(struct bytes *bytes, size_t at, uint32_t value)
{
	memcpy(bytes->data + at, &value, sizeof(value));
}

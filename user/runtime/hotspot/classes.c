#include "runtime/hotspot/classes.h"

#include <string.h>

#include "base/text.h"

#define FIELDS_MAX 256
#define ACCESS_STATIC 0x8
#define ARRAY_ITEMS 4 /* in the metadata's arrays of bytes and shorts */

/* Until JDK 20 a field is six shorts. Its offset is in the last two, above a tag. */
enum {
	SLOT_ACCESS,
	SLOT_NAME,
	SLOT_OFFSET_LOW = 4,
	SLOT_OFFSET_HIGH,
	SLOT_COUNT,
};
#define OFFSET_TAG_BITS 2

/* Later it is compressed numbers, and each of these flags adds one. */
#define FIELD_FLAGS_WITH_NUMBER (1 << 0 | 1 << 2 | 1 << 4)

struct field_info {
	uint32_t access, name, offset;
};

uint32_t peek_compressed(const struct jvm *jvm, struct peek *peek, uint64_t *address)
{
	uint32_t value = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = peek_uint(peek, (*address)++, 1);

		value += (byte - compressed_bias(jvm)) << COMPRESSED_DIGIT_BITS * i;
		if (byte < COMPRESSED_MORE)
			break;
	}
	return value;
}

/* A class file's "modified UTF-8" encodes each UTF-16 unit by itself. */
static char *text_from_class_file(const uint8_t *bytes, size_t size)
{
	uint16_t units[SYMBOL_BYTES_MAX];
	size_t count = 0;

	for (size_t at = 0; at < size; count++) {
		unsigned more = bytes[at] >= 0xe0 ? 2 : bytes[at] >= 0xc0;

		units[count] = bytes[at++] & (more ? 0x3f >> more : 0xff);
		for (; more && at < size; more--)
			units[count] = units[count] << 6 | (bytes[at++] & 0x3f);
	}
	return text_from_utf16(units, count);
}

char *symbol_read(const struct jvm *jvm, struct memory *memory, uint64_t symbol)
{
	struct peek peek = { memory, false };
	uint64_t length = peek_field(&peek, symbol, jvm->layout.symbol.length);
	uint8_t bytes[SYMBOL_BYTES_MAX];

	if (!length || length > sizeof(bytes) ||
	    !memory_read(memory, symbol + jvm->layout.symbol.text.offset, bytes, length))
		return NULL;
	return text_from_class_file(bytes, length);
}

char *pool_read_symbol(const struct jvm *jvm, struct memory *memory, uint64_t pool, uint64_t index)
{
	struct peek peek = { memory, !index };
	uint64_t symbol = peek_u64(&peek, pool + jvm->layout.pool.size.offset + 8 * index);

	return symbol ? symbol_read(jvm, memory, symbol) : NULL;
}

static char *class_read_symbol(const struct jvm *jvm, struct memory *memory, uint64_t class)
{
	struct peek peek = { memory, false };
	uint64_t symbol = peek_field(&peek, class, jvm->layout.class.name);

	return symbol ? symbol_read(jvm, memory, symbol) : NULL;
}

char *class_read_name(const struct jvm *jvm, struct memory *memory, uint64_t class)
{
	char *name = class_read_symbol(jvm, memory, class);

	if (name)
		text_dot_class_name(name);
	return name;
}

bool class_is_named(const struct jvm *jvm, struct memory *memory, uint64_t class, const char *name)
{
	cleanup(freep) char *own = class_read_symbol(jvm, memory, class);

	return own && strcmp(own, name) == 0;
}

static struct field_info field_read_slots(struct peek *peek, uint64_t *at)
{
	uint16_t slots[SLOT_COUNT] = { 0 };

	peek->failed |= !memory_read(peek->memory, *at, slots, sizeof(slots));
	*at += sizeof(slots);
	return (struct field_info){ slots[SLOT_ACCESS], slots[SLOT_NAME],
				    ((uint32_t)slots[SLOT_OFFSET_HIGH] << 16 |
				     slots[SLOT_OFFSET_LOW]) >>
					    OFFSET_TAG_BITS };
}

static struct field_info field_read_stream(const struct jvm *jvm, struct peek *peek, uint64_t *at)
{
	struct field_info field;

	field.name = peek_compressed(jvm, peek, at);
	peek_compressed(jvm, peek, at); /* the signature */
	field.offset = peek_compressed(jvm, peek, at);
	field.access = peek_compressed(jvm, peek, at);
	for (int more =
		     __builtin_popcount(peek_compressed(jvm, peek, at) & FIELD_FLAGS_WITH_NUMBER);
	     more; more--)
		peek_compressed(jvm, peek, at);
	return field;
}

uint32_t class_find_field(const struct jvm *jvm, struct memory *memory, uint64_t class,
			  const char *name)
{
	const struct layout *layout = &jvm->layout;
	bool is_stream = layout->class.field_stream.width;
	struct peek peek = { memory, !class };
	uint64_t pool = peek_field(&peek, class, layout->class.pool);
	uint64_t at = ARRAY_ITEMS +
		      peek_field(&peek, class,
				 is_stream ? layout->class.field_stream : layout->class.fields);
	uint64_t count = is_stream ? peek_compressed(jvm, &peek, &at)
				   : peek_field(&peek, class, layout->class.field_count);

	if (is_stream)
		peek_compressed(jvm, &peek, &at); /* the count of the JVM's own, which come last */
	for (uint64_t i = 0; i < count && i < FIELDS_MAX && !peek.failed; i++) {
		struct field_info field = is_stream ? field_read_stream(jvm, &peek, &at)
						    : field_read_slots(&peek, &at);
		cleanup(freep) char *own =
			field.access & ACCESS_STATIC
				? NULL
				: pool_read_symbol(jvm, memory, pool, field.name);

		if (own && !peek.failed && strcmp(own, name) == 0)
			return field.offset;
	}
	return 0;
}

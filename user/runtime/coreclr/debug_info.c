#include "runtime/coreclr/debug_info.h"

#define SIZES_BYTES_MAX 8
#define NUMBER_NIBBLES_MAX 11
#define SOURCE_IS_CALL 0x10
#define PACKED_SOURCE_BITS 2
#define PACKED_IS_CALL 1

/* What an IL offset is stored as; the real ones follow. */
enum {
	STORED_EPILOG,
	STORED_PROLOG,
	STORED_NONE,
	STORED_FIRST,
};

/* The lowest bit of each byte comes first. */
struct bit_reader {
	struct cursor bytes;
	uint64_t held;
	unsigned held_count;
};

static uint32_t bits_read(struct bit_reader *reader, unsigned count)
{
	for (; reader->held_count < count; reader->held_count += 8)
		reader->held |= (uint64_t)cursor_u8(&reader->bytes) << reader->held_count;

	uint32_t value = reader->held & ((1ULL << count) - 1);
	reader->held >>= count;
	reader->held_count -= count;
	return value;
}

/* Three bits in each nibble, the highest first; the fourth says that more follow. */
static uint32_t bits_read_number(struct bit_reader *reader)
{
	uint32_t number = 0;

	for (int i = 0; i < NUMBER_NIBBLES_MAX; i++) {
		uint32_t nibble = bits_read(reader, 4);

		number = number << 3 | (nibble & 7);
		if (nibble < 8)
			return number;
	}
	reader->bytes.failed = true;
	return 0;
}

/* The JIT's starts with flags, for the parts that come before the two sizes. */
static uint64_t code_find_sizes(const struct clr_code *code, const struct clr_layout *layout,
				struct peek *peek)
{
	uint64_t at = code->debug_info;
	uint8_t flags = code->header ? peek_uint(peek, at++, 1) : 0;

	if (flags & DEBUG_HAS_PATCHPOINTS)
		at += layout->patchpoints_count + PATCHPOINTS_REST +
		      4ULL * peek_u32(peek, at + layout->patchpoints_count);
	if (flags & DEBUG_HAS_INLINES)
		at += 4ULL + peek_u32(peek, at);
	peek->failed |= flags & ~(DEBUG_HAS_PATCHPOINTS | DEBUG_HAS_INLINES);
	return at;
}

/* Returns them malloc'ed, or NULL. */
static void *code_read_bounds(const struct clr_code *code, const struct clr_layout *layout,
			      size_t *ret_size)
{
	struct peek peek = { code->memory, !code->debug_info };
	uint64_t at = code_find_sizes(code, layout, &peek);
	uint8_t head[SIZES_BYTES_MAX];
	struct bit_reader sizes = { .bytes = cursor_make(head, sizeof(head)) };

	if (peek.failed || !memory_read(code->memory, at, head, sizeof(head)))
		return NULL;
	*ret_size = bits_read_number(&sizes);
	bits_read_number(&sizes); /* that of the variables' places */
	if (sizes.bytes.failed || !*ret_size || *ret_size > BOUNDS_BYTES_MAX)
		return NULL;
	return memory_dup(code->memory, at + sizes.bytes.at, *ret_size);
}

/* Leaves the IL offsets as they are stored. A call's own entry is for debuggers alone. */
static void bounds_read(struct bit_reader *reader, bool is_packed, seq_point_list *points)
{
	uint32_t count = bits_read_number(reader), native_bits = 0, il_bits = 0;
	uint64_t native = 0;

	if (is_packed) {
		native_bits = bits_read_number(reader) + 1;
		il_bits = bits_read_number(reader) + 1;
		bits_read(reader, reader->held_count);
		reader->bytes.failed |= native_bits > 32 || il_bits > 32;
	}
	for (; count && !reader->bytes.failed; count--) {
		bool is_call = is_packed && bits_read(reader, PACKED_SOURCE_BITS) & PACKED_IS_CALL;

		native += is_packed ? bits_read(reader, native_bits) : bits_read_number(reader);

		uint32_t il = is_packed ? bits_read(reader, il_bits) : bits_read_number(reader);
		is_call |= !is_packed && bits_read_number(reader) & SOURCE_IS_CALL;
		reader->bytes.failed |= native > UINT32_MAX;
		if (!is_call)
			vec_push(points, (struct seq_point){ il, native });
	}
	if (reader->bytes.failed)
		points->count = 0;
}

/* As in the runtime's own traces, the prolog is the first IL and each epilog the last. */
void debug_info_list_points(const struct clr_code *code, const struct clr_layout *layout,
			    seq_point_list *points)
{
	size_t size = 0;
	cleanup(freep) void *bytes = code_read_bounds(code, layout, &size);
	struct bit_reader reader = { .bytes = cursor_make(bytes, size) };
	uint32_t last = STORED_FIRST;

	bounds_read(&reader, layout->packs_bounds, points);
	vec_foreach(point, points)
		last = point->il_offset > last ? point->il_offset : last;
	vec_foreach(point, points) {
		if (point->il_offset == STORED_EPILOG)
			point->il_offset = last;
		else if (point->il_offset == STORED_PROLOG && !point->native_offset)
			point->il_offset = STORED_FIRST;
		point->il_offset = point->il_offset < STORED_FIRST
					   ? IL_OFFSET_NONE
					   : point->il_offset - STORED_FIRST;
	}
}

uint32_t debug_info_il_offset(const struct clr_code *code, const struct clr_layout *layout,
			      uint64_t address)
{
	seq_point_list points = { 0 };

	debug_info_list_points(code, layout, &points);

	const struct seq_point *point = vec_floor(&points, native_offset, address - code->start);
	uint32_t il_offset = point ? point->il_offset : IL_OFFSET_NONE;
	vec_deinit(&points);
	return il_offset;
}

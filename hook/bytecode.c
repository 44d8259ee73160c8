#include "bytecode.h"

#include <stddef.h>

/* From chapter 6 of the Java Virtual Machine Specification. */
enum {
	IINC = 0x84,
	TABLESWITCH = 0xaa,
	LOOKUPSWITCH = 0xab,
	IRETURN = 0xac,
	RETURN = 0xb1,
	WIDE = 0xc4,
};

/* Any other but those above is one byte. */
static const struct {
	uint8_t first, last, size;
	bool jumps;
} sizes[] = {
	{ 0x10, 0x10, 2, false }, /* bipush */
	{ 0x11, 0x11, 3, false }, /* sipush */
	{ 0x12, 0x12, 2, false }, /* ldc */
	{ 0x13, 0x14, 3, false }, /* ldc_w, ldc2_w */
	{ 0x15, 0x19, 2, false }, /* loads */
	{ 0x36, 0x3a, 2, false }, /* stores */
	{ IINC, IINC, 3, false }, /* adds to a local */
	{ 0x99, 0xa8, 3, true },  /* branches, goto, jsr */
	{ 0xa9, 0xa9, 2, false }, /* ret */
	{ 0xb2, 0xb8, 3, false }, /* fields, most calls */
	{ 0xb9, 0xba, 5, false }, /* invokeinterface, invokedynamic */
	{ 0xbb, 0xbb, 3, false }, /* new */
	{ 0xbc, 0xbc, 2, false }, /* newarray */
	{ 0xbd, 0xbd, 3, false }, /* anewarray */
	{ 0xc0, 0xc1, 3, false }, /* checkcast, instanceof */
	{ 0xc5, 0xc5, 4, false }, /* multianewarray */
	{ 0xc6, 0xc7, 3, true },  /* ifnull, ifnonnull */
	{ 0xc8, 0xc9, 5, true },  /* goto_w, jsr_w */
};

static int64_t read_signed(const uint8_t *bytes, unsigned size)
{
	int64_t value = bytes[0] - (bytes[0] & 0x80 ? 0x100 : 0);

	for (unsigned i = 1; i < size; i++)
		value = value * 0x100 + bytes[i];
	return value;
}

/* After the padding and the default come two bounds and offsets, or a count and pairs. */
static struct bytecode switch_decode(const uint8_t *code, uint32_t at)
{
	const uint8_t *words = code + ((at + 4) & ~3U);
	bool is_table = code[at] == TABLESWITCH;
	int64_t count = is_table ? read_signed(words + 8, 4) - read_signed(words + 4, 4) + 1
				 : read_signed(words + 4, 4);
	int64_t stride = is_table ? 4 : 8;
	struct bytecode bytecode = { .size = words - (code + at) + 16 - stride + count * stride,
				     .jumps_to_start = read_signed(words, 4) + at == 0 };

	for (int64_t i = 0; i < count; i++)
		bytecode.jumps_to_start |= read_signed(words + 12 + i * stride, 4) + at == 0;
	return bytecode;
}

struct bytecode bytecode_decode(const uint8_t *code, uint32_t at)
{
	uint8_t op = code[at];

	if (op == TABLESWITCH || op == LOOKUPSWITCH)
		return switch_decode(code, at);
	if (op == WIDE)
		return (struct bytecode){ .size = code[at + 1] == IINC ? 6 : 4 };
	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
		if (op >= sizes[i].first && op <= sizes[i].last)
			return (struct bytecode){
				.size = sizes[i].size,
				.jumps_to_start =
					sizes[i].jumps &&
					read_signed(code + at + 1, sizes[i].size - 1) + at == 0
			};
	return (struct bytecode){ .size = 1, .returns = op >= IRETURN && op <= RETURN };
}

#include "runtime/hotspot/heap.h"

#include <sys/param.h>

#include "base/text.h"

#define CODER_LATIN_1 0

uint64_t heap_root(const struct jvm *jvm, struct peek *peek, uint64_t address)
{
	uint64_t word = peek_u64(peek, address), colour = word >> COLOUR_SHIFT & COLOUR_MASK;

	if (!jvm->heap.shifted_colours)
		return word;
	return colour ? word / (colour << (COLOUR_SHIFT + 1)) : 0;
}

uint64_t heap_handle(const struct jvm *jvm, struct peek *peek, uint64_t address)
{
	uint64_t slot = jvm->layout.heap.handle.width ? peek_u64(peek, address) : address;

	return slot ? heap_root(jvm, peek, slot) : 0;
}

uint64_t heap_reference(const struct jvm *jvm, struct peek *peek, uint64_t address)
{
	if (!jvm->heap.narrow_oops)
		return heap_root(jvm, peek, address);

	uint64_t narrow = peek_u32(peek, address);
	return narrow ? jvm->heap.oop_base + (narrow << jvm->heap.oop_shift) : 0;
}

uint64_t heap_class(const struct jvm *jvm, struct peek *peek, uint64_t object)
{
	const struct heap_mode *heap = &jvm->heap;

	if (!heap->narrow_classes)
		return peek_u64(peek, object + HEADER_CLASS);

	uint64_t narrow = heap->compact_headers ? peek_u64(peek, object) >> COMPACT_CLASS_SHIFT
						: peek_u32(peek, object + HEADER_CLASS);
	return heap->class_base + (narrow << heap->class_shift);
}

char *heap_string(const struct jvm *jvm, struct memory *memory, uint64_t string)
{
	const struct java_fields *fields = &jvm->fields;
	struct peek peek = { memory, false };
	uint64_t array = heap_reference(jvm, &peek, string + fields->string.value);
	uint64_t length = peek_u32(&peek, array + heap_header_size(jvm));
	size_t size = MIN(length * fields->string.array_item_size, STRING_BYTES_MAX);
	bool is_latin = fields->string.coder &&
			peek_uint(&peek, string + fields->string.coder, 1) == CODER_LATIN_1;
	uint16_t units[STRING_BYTES_MAX];

	if (heap_class(jvm, &peek, string) != fields->string.class ||
	    heap_class(jvm, &peek, array) != fields->string.array_class || peek.failed ||
	    !memory_read(memory, array + fields->string.array_items, units, size))
		return NULL;
	for (size_t i = size; is_latin && i-- > 0;)
		units[i] = ((const uint8_t *)units)[i];
	return text_from_utf16(units, is_latin ? size : size / 2);
}

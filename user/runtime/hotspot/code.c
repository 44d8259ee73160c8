#include "runtime/hotspot/code.h"

#include "arch/regs.h"
#include "runtime/hotspot/classes.h"

#define SEGMENT_HOPS_MAX 65536

static const struct code_heap *code_heap_find(const struct jvm *jvm, uint64_t address)
{
	for (size_t i = 0; i < jvm->heap_count; i++)
		if (address - jvm->heaps[i].low < jvm->heaps[i].size)
			return &jvm->heaps[i];
	return NULL;
}

#define MAP_BYTES_MAX (32U << 20) /* 2 GB of code, in the smallest segments */

bool code_is_generated(const struct jvm *jvm, uint64_t address)
{
	return jvm->knows_code && code_heap_find(jvm, address);
}

/* Returns the start of the block that holds `address`, or 0. */
static uint64_t block_find(const struct jvm *jvm, struct peek *peek, uint64_t address)
{
	const struct code_heap *heap = code_heap_find(jvm, address);
	uint64_t segment = heap ? (address - heap->low) >> jvm->log2_segment : 0;

	for (unsigned i = 0; heap && i < SEGMENT_HOPS_MAX; i++) {
		uint64_t back = peek_uint(peek, heap->map + segment, 1);

		if (back == SEGMENT_FREE || back > segment)
			break;
		if (!back)
			return heap->low + (segment << jvm->log2_segment);
		segment -= back;
	}
	return 0;
}

uint64_t blob_part(struct peek *peek, const struct blob *blob, struct blob_part part)
{
	return (part.base.width ? peek_field(peek, blob->address, part.base) : blob->address) +
	       peek_field(peek, blob->address, part.offset);
}

uint8_t *code_heap_read_map(const struct jvm *jvm, const struct code_heap *heap,
			    struct memory *memory, size_t *ret_count)
{
	struct peek peek = { memory, false };
	uint64_t used =
		peek_field(&peek, heap->space, jvm->layout.code.space_committed) - heap->low;
	uint64_t count = used >> jvm->log2_segment;
	uint8_t *map = used <= heap->size && count <= MAP_BYTES_MAX
			       ? memory_dup(memory, heap->map, count)
			       : NULL;

	*ret_count = map ? count : 0;
	return map;
}

bool blob_read(const struct jvm *jvm, struct memory *memory, uint64_t address, struct blob *ret)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	struct blob blob = { .address = address };

	blob.code = blob_part(&peek, &blob, layout->blob.code);
	blob.end = blob.address + peek_field(&peek, blob.address, layout->blob.total_size);
	blob.frame_bytes =
		(int64_t)(int32_t)peek_field(&peek, blob.address, layout->blob.frame_words) *
		WORD_SIZE;
	if (peek_field(&peek, blob.address, layout->blob.header_size) ==
	    layout->nmethod.size.offset) {
		blob.method = peek_field(&peek, blob.address, layout->nmethod.method);
		peek.failed |= !blob.method;
	}
	if (peek.failed)
		return false;
	*ret = blob;
	return true;
}

bool blob_find(const struct jvm *jvm, struct memory *memory, uint64_t address, struct blob *ret)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	uint64_t block = block_find(jvm, &peek, address);
	struct blob blob;

	if (!block || !peek_field(&peek, block, layout->code.block_used) ||
	    !blob_read(jvm, memory, block + layout->code.block_size.offset, &blob) ||
	    address < blob.code || address >= blob.end)
		return false;
	*ret = blob;
	return true;
}

char *blob_read_name(const struct jvm *jvm, struct memory *memory, const struct blob *blob)
{
	struct peek peek = { memory, false };

	return peek_string(&peek, blob->address + jvm->layout.blob.name.offset);
}

/* The recipe makes the same search, so that it copies just the records that are read here. */
uint32_t blob_find_scope(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			 uint64_t address)
{
	struct peek peek = { memory, false };
	uint64_t low = blob_part(&peek, blob, jvm->layout.nmethod.pcs) + PC_RECORD_SIZE;
	uint64_t high = blob_part(&peek, blob, jvm->layout.nmethod.pcs_end);

	while (low < high && !peek.failed) {
		uint64_t middle = low + (high - low) / (2 * PC_RECORD_SIZE) * PC_RECORD_SIZE;
		uint64_t found = blob->code + peek_u32(&peek, middle);

		if (found == address)
			return peek_u32(&peek, middle + PC_RECORD_SCOPE);
		if (found < address)
			low = middle + PC_RECORD_SIZE;
		else
			high = middle;
	}
	return 0;
}

bool blob_read_scope(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		     uint32_t offset, struct scope *ret)
{
	struct peek peek = { memory, false };
	uint64_t at = blob_part(&peek, blob, jvm->layout.nmethod.scopes) + offset;
	uint64_t metadata = blob_part(&peek, blob, jvm->layout.nmethod.metadata);

	ret->next = peek_compressed(jvm, &peek, &at);
	ret->method = peek_u64(&peek, metadata + 8 * (peek_compressed(jvm, &peek, &at) - 1ULL));
	ret->bytecode_index = (int32_t)(peek_compressed(jvm, &peek, &at) - 1);
	/* A caller's scope is written before its callee's, so a chain cannot loop. */
	return !peek.failed && ret->next < offset;
}

bool blob_deoptimizes_at(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			 uint64_t address)
{
	struct peek peek = { memory, false };

	return address == blob_part(&peek, blob, jvm->layout.nmethod.deopt) ||
	       address == blob_part(&peek, blob, jvm->layout.nmethod.deopt_handle);
}

uint64_t blob_original_slot(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			    uint64_t sp)
{
	struct peek peek = { memory, false };

	return sp + (int32_t)peek_field(&peek, blob->address, jvm->layout.nmethod.original_pc);
}

bool blob_is_past_code(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		       uint64_t address)
{
	struct peek peek = { memory, false };
	uint64_t stubs = blob_part(&peek, blob, jvm->layout.nmethod.stubs);

	/* The wrapper of a native method may have none, and then gives any offset. */
	return !peek.failed && stubs > blob->code && address >= stubs;
}

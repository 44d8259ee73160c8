/* Where a JVM keeps what we read, as its own tables (vmStructs) tell. */
#pragma once

#include "memory/memory.h"
#include "runtime/hotspot/build.h"

struct field {
	uint64_t offset; /* for a static one, its address; for a type, its size */
	unsigned width;	 /* 0 if this JVM has no such field */
};

/* A part of a code blob: at `offset` from `base`, or from the blob if there is no such field. */
struct blob_part {
	struct field base, offset;
};

struct layout {
	struct {
		struct field heap, heaps, list_length, list_items;
		struct field memory, map, log2_segment, space_low, space_high, space_committed;
		struct field block_size, block_used;
		struct field interpreter, queue_start, queue_size, call_stub_return, wrapper_anchor;
	} code;
	struct {
		struct field size, name, header_size, total_size, frame_words, code_end;
		struct blob_part code;
	} blob;
	struct {
		struct field size, method, original_pc, compile_id, side_size;
		struct blob_part stubs, pcs, pcs_end, scopes, metadata, metadata_end, deopt,
			deopt_handle;
	} nmethod;
	struct {
		struct field body, access, code, entry;
		struct field body_size, pool, words, flags, code_size, name, signature;
	} method;
	struct {
		struct field size, holder, source_file;
	} pool;
	struct {
		struct field length, text;
	} symbol;
	struct {
		struct field name, super, layout, pool, methods, source_file, state, flags;
		struct field fields, field_count, field_stream;
		struct field object, string, thread, thread_holder;
	} class;
	struct {
		struct field size, count, first, next, list, list_length, list_items;
		struct field stack_base, stack_size, anchor, object, virtual_object, name;
		struct field os_thread, os_id, os_handle;
		struct field pending_monitor, waiting_monitor, owner_id, lock_stack;
	} thread;
	struct {
		struct field size, object, owner, stack_locker;
		struct field stack_size, stack_top, stack_items;
	} monitor;
	struct {
		struct field heap, is_collecting, handle;
		struct field oop_base, oop_shift, class_base, class_shift;
	} heap;
	struct {
		struct field table, count, size, name, address;
	} flag;
	struct field command, counters, counters_end;
};

/* Returns NULL, or the name of what the tables lack. `base` is the library's load bias. */
const char *layout_read(const struct hotspot_build *build, uint64_t base, struct memory *memory,
			struct layout *ret);

/* Reads a field of the structure at `object`, which is 0 for a static one. */
static inline uint64_t peek_field(struct peek *peek, uint64_t object, struct field field)
{
	return peek_uint(peek, object + field.offset, field.width);
}

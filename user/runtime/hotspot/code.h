/* The code cache: which blob holds an address, and which methods a compiled one is in there. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define SEGMENT_FREE 0xff

/* A PcDesc: a code offset, and then where its scope is written. The first is a sentinel. */
#define PC_RECORD_SIZE 16
#define PC_RECORD_SCOPE 4
#define SCOPE_BYTES_MAX 15 /* of the three numbers that it starts with */

struct blob {
	uint64_t address, code, end;
	int64_t frame_bytes; /* with the return address; not above 0 if it has no fixed frame */
	uint64_t method;     /* 0 for a stub */
};

/* One of the methods that are inlined into each other at an address. */
struct scope {
	uint32_t next; /* that of its caller, or 0 */
	uint64_t method;
	int32_t bytecode_index;
};

bool code_is_generated(const struct jvm *jvm, uint64_t address);

static inline bool code_is_interpreter(const struct jvm *jvm, uint64_t address)
{
	return address - jvm->interpreter < jvm->interpreter_size;
}

bool blob_find(const struct jvm *jvm, struct memory *memory, uint64_t address, struct blob *ret);

/* A malloc'ed copy of the part of the heap's map that is in use; or NULL, and a count of 0. */
uint8_t *code_heap_read_map(const struct jvm *jvm, const struct code_heap *heap,
			    struct memory *memory, size_t *ret_count);

/* Reads the blob that starts at `address`. */
bool blob_read(const struct jvm *jvm, struct memory *memory, uint64_t address, struct blob *ret);
uint64_t blob_part(struct peek *peek, const struct blob *blob, struct blob_part part);

/* Malloc'ed, or NULL. */
char *blob_read_name(const struct jvm *jvm, struct memory *memory, const struct blob *blob);

/* The rest is for compiled methods. This is 0 unless there is a record for exactly `address`. */
uint32_t blob_find_scope(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			 uint64_t address);
bool blob_read_scope(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		     uint32_t offset, struct scope *ret);

/* Whether a frame that returns to `address` has been deoptimized. */
bool blob_deoptimizes_at(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			 uint64_t address);

/* Where such a frame, whose stack pointer is `sp`, keeps the address that it had. */
uint64_t blob_original_slot(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			    uint64_t sp);

/* Whether `address` is in the stubs that follow the method's own code. */
bool blob_is_past_code(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		       uint64_t address);

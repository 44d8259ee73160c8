/* All that stays the same while one JVM runs. It is read once, and serves after its death too. */
#pragma once

#include "runtime/hotspot/layout.h"

#define CODE_HEAPS_MAX 4

/* A vtable counts as the library's if it lies this near its start. */
#define LIBRARY_SPAN (1ULL << 30)

struct code_heap {
	uint64_t low, size;
	uint64_t space; /* the VirtualSpace, which tells how much of it is in use */
	uint64_t map;	/* a byte for each segment, which tells how far back its block starts */
};

/* How a reference leads to its object, and an object to its class. */
struct heap_mode {
	bool narrow_oops, narrow_classes, compact_headers;
	bool shifted_colours; /* generational ZGC keeps its colour below the address */
	uint64_t oop_base, oop_shift, class_base, class_shift;
	uint64_t is_collecting; /* the address of that flag */
};

/* Offsets in Java objects; 0 for a field that this JDK lacks. */
struct java_fields {
	struct {
		uint32_t name, record, id, status, holder, blocker, continuation;
	} thread;
	uint32_t holder_status;
	struct {
		uint64_t class, array_class;
		uint32_t value, coder, array_items, array_item_size;
	} string;
	uint32_t continuation_tail;
	struct {
		uint32_t parent, size, sp, bottom, argument_words, stack;
	} chunk;
};

struct jvm {
	const struct hotspot_build *build;
	uint64_t base;
	struct layout layout;

	bool knows_code;
	struct code_heap heaps[CODE_HEAPS_MAX];
	size_t heap_count;
	unsigned log2_segment;
	uint64_t interpreter, interpreter_size, call_stub_return;
	uint64_t method_vtable; /* that of Object's methods, which may be the archive's copy */

	bool has_fine_lines;	/* for all compiled code, and not only its safepoints */
	uint64_t compile_count; /* the address of that counter, if code is exported; else 0 */

	bool knows_objects;
	struct heap_mode heap;
	struct java_fields fields;
	uint64_t virtual_thread_class; /* 0 if this JDK has none */

	char service[256]; /* the jar or main class; empty if unknown */
};

/* These fill in the parts above, given the layout. False if something could not be read. */
bool jvm_learn_code(struct jvm *jvm, struct memory *memory);
bool jvm_learn_objects(struct jvm *jvm, struct memory *memory);
void jvm_learn_service(struct jvm *jvm, struct memory *memory);

/* Whether the program has ever made a virtual thread, or that cannot be ruled out. */
bool jvm_uses_virtual_threads(const struct jvm *jvm, struct memory *memory);

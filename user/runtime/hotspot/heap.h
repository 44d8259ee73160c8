/* Objects in the Java heap. A collector may be moving them, so what is read is checked. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define STRING_BYTES_MAX 1024

/* Generational ZGC: one of four bits tells how far the address is shifted. */
#define COLOUR_SHIFT 12
#define COLOUR_MASK 0xf

#define COMPACT_CLASS_SHIFT 42
#define HEADER_CLASS 8

/* The object that the field at `address` refers to, or 0. */
uint64_t heap_reference(const struct jvm *jvm, struct peek *peek, uint64_t address);

/* Likewise for a reference that the JVM itself holds: a handle since JDK 15, or else direct. */
uint64_t heap_handle(const struct jvm *jvm, struct peek *peek, uint64_t address);
uint64_t heap_root(const struct jvm *jvm, struct peek *peek, uint64_t address);

uint64_t heap_class(const struct jvm *jvm, struct peek *peek, uint64_t object);

/* Where an array keeps its length, and an object its first field. */
static inline uint32_t heap_header_size(const struct jvm *jvm)
{
	if (jvm->heap.compact_headers)
		return 8;
	return jvm->heap.narrow_classes ? 12 : 16;
}

/* Malloc'ed UTF-8, cut at STRING_BYTES_MAX; or NULL unless it is a whole String. */
char *heap_string(const struct jvm *jvm, struct memory *memory, uint64_t string);

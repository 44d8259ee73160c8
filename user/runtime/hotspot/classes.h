/* A JVM's symbols and classes, and the compressed numbers that its metadata is written in. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define SYMBOL_BYTES_MAX 2048

/* Reads an UNSIGNED5 number at `*address`, and moves past it. */
uint32_t peek_compressed(const struct jvm *jvm, struct peek *peek, uint64_t *address);

/* What each byte of such a number is above its value: 1 since JDK 20, so that none is zero. */
static inline unsigned compressed_bias(const struct jvm *jvm)
{
	return jvm->build->major >= 20;
}

/* A byte below this is the last of its number. */
#define COMPRESSED_MORE 192
#define COMPRESSED_DIGIT_BITS 6

/* These return malloc'ed UTF-8, or NULL. */
char *symbol_read(const struct jvm *jvm, struct memory *memory, uint64_t symbol);
char *pool_read_symbol(const struct jvm *jvm, struct memory *memory, uint64_t pool, uint64_t index);
/* As Java prints it, with dots. */
char *class_read_name(const struct jvm *jvm, struct memory *memory, uint64_t class);

/* `name` is the JVM's own, with slashes. */
bool class_is_named(const struct jvm *jvm, struct memory *memory, uint64_t class, const char *name);

/* The offset of an instance field that the class itself declares, or 0. */
uint32_t class_find_field(const struct jvm *jvm, struct memory *memory, uint64_t class,
			  const char *name);

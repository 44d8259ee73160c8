/*
 * The static thread-local block, which on x86-64 ends at the thread pointer. It has the same size
 * in every thread: the variables of the program and of the libraries that it started with, and the
 * room that glibc keeps for libraries that are loaded later.
 */
#pragma once

#include "native/binary.h"
#include "target/target.h"

struct tls_layout {
	uint64_t size; /* 0 if it is unknown */
	uint64_t alignment;
};

/* Writes the recipe that copies glibc's figures. False if the file is not its dynamic loader. */
bool tls_write_recipe(struct binary *binary, struct recipe_book *book);

struct tls_layout tls_layout_read(const struct target *target, struct memory *memory);

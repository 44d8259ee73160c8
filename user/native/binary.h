/*
 * An x86-64 ELF file, searched for the functions and globals that a runtime does not export. It is
 * read and not mapped, so that cutting the file short cannot raise SIGBUS in the watcher.
 * Addresses are the ELF file's own, and 0 means "not found".
 */
#pragma once

#include "arch/instruction.h"
#include "base/alloc.h"
#include "base/cursor.h"

struct binary;

/* -ENOEXEC for anything but an x86-64 ELF file. `fd` stays the caller's. */
int binary_open(int fd, struct binary **ret);
void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free)

uint64_t binary_export(struct binary *binary, const char *name);

/* From the symbol table, which a stripped file lacks. */
uint64_t binary_symbol(struct binary *binary, const char *name);

/* Likewise, the first whose name starts so and is no part that the compiler split off. */
uint64_t binary_symbol_by_prefix(struct binary *binary, const char *prefix);

/* The ELF address of code minus its file offset. */
uint64_t binary_text_shift(struct binary *binary);

/* The string in read-only data at `address`, or NULL. */
const char *binary_string(struct binary *binary, uint64_t address);

/* The first string in data that contains `part`, or NULL. */
const char *binary_find_string(struct binary *binary, const char *part);

/*
 * For each text, finds the one instruction that takes the address of a string that starts with it.
 * It is 0 if there is none, or more than one, or if decoding its function does not arrive at it.
 * A last "$" stands for the string's end.
 */
void binary_find_string_uses(struct binary *binary, const char *const *texts, size_t count,
			     uint64_t *ret);

/* The one place where `bytes` occur in the code. */
uint64_t binary_find_code(struct binary *binary, const void *bytes, size_t size);

/* The first such place above `after`. */
uint64_t binary_next_code(struct binary *binary, const void *bytes, size_t size, uint64_t after);

/*
 * Moves `insn`, which starts zeroed, to the next instruction that calls, jumps to, addresses or
 * counts in `target`, and that decoding its function arrives at.
 */
bool binary_next_use(struct binary *binary, uint64_t target, struct instruction *insn);

/* From `address` to the end of its section. */
struct cursor binary_bytes(struct binary *binary, uint64_t address);

/* What the pointer at `address` leads to once the file is loaded. */
uint64_t binary_pointer(struct binary *binary, uint64_t address);

/* The address of the one such pointer to `target`; or to a string that equals `text`. */
uint64_t binary_find_pointer(struct binary *binary, uint64_t target);
uint64_t binary_find_string_pointer(struct binary *binary, const char *text);

/* The entry of the function that holds `address`; 0 in a part that the compiler split off. */
uint64_t binary_function_entry(struct binary *binary, uint64_t address);

/* The place for a frequent probe that reads the first argument of the function at `entry`. */
uint64_t binary_quick_site(struct binary *binary, uint64_t entry);

/* Decodes a function from its start, so that each instruction is at a proven boundary. */
struct code_walk {
	struct binary *binary;
	uint64_t next;
	uint64_t end;
	struct instruction insn; /* the one last decoded */
};

/* Starts at `address`; the walk is empty if no instruction starts there. */
struct code_walk code_walk_from(struct binary *binary, uint64_t address);
bool code_walk_next(struct code_walk *walk);

/* Goes on to the next instruction of that form, within `limit` instructions. */
bool code_walk_find(struct code_walk *walk, enum instruction_form form, unsigned limit);

/* Likewise, and returns its target; or 0. */
uint64_t code_walk_target(struct code_walk *walk, enum instruction_form form, unsigned limit);

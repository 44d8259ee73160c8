/* What the bytes of an x86-64 Linux core say: its segments and its notes. Nothing is interpreted.
 */
#pragma once

#include <signal.h>
#include <sys/procfs.h>

#include "base/cursor.h"
#include "base/vec.h"

struct dump_segment {
	uint64_t start;
	uint64_t end;
	uint64_t dumped; /* how much of it, from the start, was meant to be in the file */
	uint64_t held;	 /* how much is */
	const uint8_t *data;
	uint32_t flags; /* PF_X and the like */
};

/* An entry of NT_FILE. */
struct dump_file {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	char *path;
};

struct dump {
	VEC(struct dump_segment) segments; /* these two are in order, with no overlap */
	VEC(struct dump_file) files;
	VEC(struct elf_prstatus) threads; /* the one that took the signal is first */
	struct elf_prpsinfo process;
	siginfo_t signal; /* the first thread's; si_signo is 0 if there is none */
	uint8_t *auxv;
	size_t auxv_size;

	bool by_kernel; /* and not by a debugger */
	bool notes_are_cut;
	bool is_damaged; /* something was malformed, and is left out */
	uint64_t size;
	uint64_t whole_size; /* more than `size` if it is truncated */
};

/*
 * Returns NULL, or else the malloc'ed reason, worded to follow the file's name. Either way `ret` is
 * to be deinitialised. It points into `data`.
 */
char *dump_init(const uint8_t *data, size_t size, struct dump *ret);
void dump_deinit(struct dump *dump);

const struct dump_segment *dump_segment(const struct dump *dump, uint64_t address);

/* The bytes that the core holds from `address` to the end of its segment; perhaps none. */
struct cursor dump_bytes(const struct dump *dump, uint64_t address);

/* An entry of the auxiliary vector, or 0. */
uint64_t dump_auxv(const struct dump *dump, uint64_t type);

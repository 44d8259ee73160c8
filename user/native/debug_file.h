/* Finds a module's separate debug file. A candidate counts only if its build id or CRC matches. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "native/debug_search.h"

struct debug_wanted {
	const char *build_id; /* hex digits, or NULL */
	const char *link;     /* the name in .gnu_debuglink, or NULL */
	uint32_t link_crc;
	const char *module_path; /* in the target's root, or NULL */
	int root_fd;
};

/* Returns a descriptor, or -ENOENT. */
int debug_file_open(const struct debug_search *search, const struct debug_wanted *wanted);

/* The build id as malloc'ed hex digits, or NULL. */
char *elf_build_id(Elf *elf);

/* In a sandbox: the file that dwz has moved common DWARF to. `wanted` has its build id. */
int debug_file_open_shared(const struct debug_search *search, const struct debug_wanted *wanted,
			   const char *path);

/* In the broker: opens what a sandboxed search asks of the system's debug files, or of a server. */
int debug_file_serve(const char *request, const struct debug_search *search);

/* The malloc'ed hex digits, or NULL if it is too short or too long for one. */
char *build_id_text(const void *id, ssize_t size);

/* An ELF module with its debug file: unwind rules, names and lines, all by ELF address. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/alloc.h"
#include "native/debug_search.h"

struct image;

/* Where a module came from. The pointers must outlive the image. */
struct image_origin {
	const char *path; /* in the target's root, or NULL */
	int root_fd;
	const struct debug_search *search; /* NULL: use no debug file and no DWARF */
};

/* -ENOEXEC unless `fd`, which stays the caller's, is an x86-64 ELF file. */
int image_open(int fd, const struct image_origin *origin, struct image **ret);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

Elf *image_elf(struct image *image);
const char *image_build_id(const struct image *image);

/* The address of the first page that is loaded. */
uint64_t image_first_address(struct image *image);

/* The address of the code at a page-aligned file offset. */
bool image_code_address(struct image *image, uint64_t file_offset, uint64_t *ret);

/* The rules at `address`, or NULL. They belong to the image. */
Dwarf_Frame *image_unwind_rules(struct image *image, uint64_t address);

/* The symbol that covers `address`, as the linker spells it; or NULL. */
const char *image_symbol(struct image *image, uint64_t address, uint64_t *ret_start);

/* The address of the symbol of that name, or 0. */
uint64_t image_find_symbol(struct image *image, const char *name);

/* The DWARF, or NULL. Its addresses are `*ret_bias` below the image's. */
Dwarf *image_dwarf(struct image *image, uint64_t *ret_bias);

/*
 * Unpacks a file's DWARF ahead of libdw, which would unpack sections that a report never reads, and
 * at a third of the speed. For libc's, that would be most of the time that a report takes.
 */
#pragma once

#include <elfutils/libdw.h>

struct inflated;

/* NULL if the file has no section that zlib packed, or is otherwise better left to libdw. */
struct inflated *inflated_new(Elf *elf);
void inflated_free(struct inflated *inflated);

/* It belongs to `inflated`, and lacks the locations of variables. */
Dwarf *inflated_dwarf(const struct inflated *inflated);

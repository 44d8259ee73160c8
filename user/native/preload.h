/*
 * Unpacks the DWARF of the system's C library on a thread, while the caller does something else.
 * Nearly every stack starts and ends in that library. Only the system's own files are read.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/alloc.h"

struct preload;

struct preload *preload_new(void);
void preload_free(struct preload *preload);
DEFINE_CLEANUP(struct preload *, preload_free)

/* Must come before a fork, and before preload_find(). Both accept NULL. */
void preload_wait(struct preload *preload);

/* The DWARF of that build, which stays the preload's; or NULL. */
Dwarf *preload_find(const struct preload *preload, const char *build_id);

/*
 * Unpacks the DWARF of the system's C library on a thread, for the workers that are forked later.
 * Nearly every stack starts and ends in that library. Only the system's own files are read.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/alloc.h"

struct preload;

struct preload *preload_new(void);
void preload_start(struct preload *preload); /* only the first call counts */
void preload_free(struct preload *preload);
DEFINE_CLEANUP(struct preload *, preload_free)

/* It accepts NULL, as does preload_find(). */
void preload_wait(struct preload *preload);

/* The DWARF of that build, which stays the preload's; or NULL, also until it is unpacked. */
Dwarf *preload_find(const struct preload *preload, const char *build_id);

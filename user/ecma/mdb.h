/* Source lines from an .mdb file, as mcs writes. The caller keeps the bytes alive and unchanged. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

struct mdb;

/*
 * `mvid` is the assembly's, as assembly_mvid() gives it.
 * -ENOEXEC: not an .mdb file of version 50. -ESTALE: it belongs to another build. -EBADMSG:
 * damaged.
 */
int mdb_open(const uint8_t *data, size_t size, const char *mvid, struct mdb **ret);
void mdb_free(struct mdb *mdb);
DEFINE_CLEANUP(struct mdb *, mdb_free)

/*
 * Finds the line that Mono prints for `il_offset` in the MethodDef `token`. The caller frees the
 * path, which is as the compiler wrote it. -ENOENT: no line is recorded.
 */
int mdb_find_line(const struct mdb *mdb, uint32_t token, uint32_t il_offset, char **ret_file,
		  uint32_t *ret_line);

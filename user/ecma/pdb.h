/* Source lines from a portable PDB. The caller keeps the bytes alive and unchanged. */
#pragma once

#include "ecma/assembly.h"

struct pdb;

/*
 * -ENOEXEC: not a portable PDB. -ESTALE: it belongs to another build. -EBADMSG: damaged.
 * `assembly` is not used after the call.
 */
int pdb_open(const uint8_t *data, size_t size, const struct assembly *assembly, struct pdb **ret);

/* Opens the PDB inside the assembly. -ENOENT: there is none. */
int pdb_open_embedded(const struct assembly *assembly, struct pdb **ret);

void pdb_free(struct pdb *pdb);
DEFINE_CLEANUP(struct pdb *, pdb_free)

/*
 * Finds the last visible sequence point at or before `il_offset` in the MethodDef `token`. The
 * caller frees the path, which is as the compiler wrote it. -ENOENT: no line is recorded.
 */
int pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset, char **ret_file,
		  uint32_t *ret_line);

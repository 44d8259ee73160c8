/*
 * A .NET assembly: a PE file, laid out as on disk, that holds ECMA-335 metadata. The caller keeps
 * the bytes alive and unchanged; strings that are returned point into them and may be any bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

/* A portable PDB's GUID followed by its time stamp. */
#define PDB_ID_SIZE 20

struct assembly;
struct metadata;

bool assembly_may_start_with(const void *head, size_t size);

/* -ENOEXEC: not a PE file with metadata. -EBADMSG: damaged. */
int assembly_open(const uint8_t *data, size_t size, struct assembly **ret);
void assembly_free(struct assembly *assembly);
DEFINE_CLEANUP(struct assembly *, assembly_free)

/* The simple name, such as "mscorlib"; NULL for a module with no manifest. */
const char *assembly_name(const struct assembly *assembly);

/* Upper case with dashes. */
const char *assembly_mvid(const struct assembly *assembly);

bool assembly_has_entry_point(const struct assembly *assembly);

/* The id of the portable PDB that a CodeView debug entry names. -ENOENT: there is none. */
int assembly_pdb_id(const struct assembly *assembly, uint8_t ret[PDB_ID_SIZE]);

/* Inflates the embedded portable PDB into memory that the caller frees. -ENOENT: there is none. */
int assembly_embedded_pdb(const struct assembly *assembly, uint8_t **ret, size_t *ret_size);

/* From that relative virtual address to the end of its section; failed if there is none. */
struct cursor assembly_bytes(const struct assembly *assembly, uint32_t address);

/* The relative virtual address that a loader gives to that offset in the file; or 0. */
uint32_t assembly_address_of_offset(const struct assembly *assembly, uint64_t offset);

/* The header of its precompiled code; failed if it has none. */
struct cursor assembly_native_header(const struct assembly *assembly);

/* The tables and heaps; see metadata.h. */
const struct metadata *assembly_metadata(const struct assembly *assembly);

/*
 * The tables and heaps of ECMA-335 metadata (partition II, chapters 22 and 24), which assemblies
 * and portable PDBs share. Rows count from 1. Every accessor checks its bounds.
 */
#pragma once

#include "base/cursor.h"

#define GUID_SIZE 16
#define GUID_TEXT_SIZE 37

enum table_id {
	TABLE_MODULE,
	TABLE_TYPE_REF,
	TABLE_TYPE_DEF,
	TABLE_FIELD_PTR,
	TABLE_FIELD,
	TABLE_METHOD_PTR,
	TABLE_METHOD_DEF,
	TABLE_PARAM_PTR,
	TABLE_PARAM,
	TABLE_INTERFACE_IMPL,
	TABLE_MEMBER_REF,
	TABLE_CONSTANT,
	TABLE_CUSTOM_ATTRIBUTE,
	TABLE_FIELD_MARSHAL,
	TABLE_DECL_SECURITY,
	TABLE_CLASS_LAYOUT,
	TABLE_FIELD_LAYOUT,
	TABLE_STAND_ALONE_SIG,
	TABLE_EVENT_MAP,
	TABLE_EVENT_PTR,
	TABLE_EVENT,
	TABLE_PROPERTY_MAP,
	TABLE_PROPERTY_PTR,
	TABLE_PROPERTY,
	TABLE_METHOD_SEMANTICS,
	TABLE_METHOD_IMPL,
	TABLE_MODULE_REF,
	TABLE_TYPE_SPEC,
	TABLE_IMPL_MAP,
	TABLE_FIELD_RVA,
	TABLE_ENC_LOG,
	TABLE_ENC_MAP,
	TABLE_ASSEMBLY,
	TABLE_ASSEMBLY_PROCESSOR,
	TABLE_ASSEMBLY_OS,
	TABLE_ASSEMBLY_REF,
	TABLE_ASSEMBLY_REF_PROCESSOR,
	TABLE_ASSEMBLY_REF_OS,
	TABLE_FILE,
	TABLE_EXPORTED_TYPE,
	TABLE_MANIFEST_RESOURCE,
	TABLE_NESTED_CLASS,
	TABLE_GENERIC_PARAM,
	TABLE_METHOD_SPEC,
	TABLE_GENERIC_PARAM_CONSTRAINT,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_DEBUG_INFORMATION,
	/* A PDB's later tables are not read, and their place does not move the earlier ones. */
	TABLE_COUNT,
};

/* Column numbers. */
enum {
	MODULE_MVID = 2,
	TYPE_REF_SCOPE = 0,
	TYPE_REF_NAME = 1,
	TYPE_REF_NAMESPACE = 2,
	TYPE_DEF_NAME = 1,
	TYPE_DEF_NAMESPACE = 2,
	TYPE_DEF_EXTENDS = 3,
	TYPE_DEF_METHOD_LIST = 5,
	METHOD_PTR_METHOD = 0,
	METHOD_DEF_NAME = 3,
	METHOD_DEF_SIGNATURE = 4,
	METHOD_DEF_PARAM_LIST = 5,
	PARAM_SEQUENCE = 1,
	PARAM_NAME = 2,
	CUSTOM_ATTRIBUTE_PARENT = 0,
	CUSTOM_ATTRIBUTE_CONSTRUCTOR = 1,
	CUSTOM_ATTRIBUTE_VALUE = 2,
	MEMBER_REF_CLASS = 0,
	MEMBER_REF_NAME = 1,
	MEMBER_REF_SIGNATURE = 2,
	TYPE_SPEC_SIGNATURE = 0,
	ASSEMBLY_NAME = 7,
	ASSEMBLY_REF_NAME = 6,
	NESTED_CLASS_NESTED = 0,
	NESTED_CLASS_ENCLOSING = 1,
	GENERIC_PARAM_NUMBER = 0,
	GENERIC_PARAM_OWNER = 2,
	GENERIC_PARAM_NAME = 3,
	METHOD_SPEC_METHOD = 0,
	METHOD_SPEC_INSTANTIATION = 1,
	DOCUMENT_NAME = 0,
	METHOD_DEBUG_DOCUMENT = 0,
	METHOD_DEBUG_SEQUENCE_POINTS = 1,
};

#define TABLE_COLUMNS_MAX 9

struct metadata_table {
	const uint8_t *data;
	uint32_t rows;
	uint8_t row_size;
	uint8_t offsets[TABLE_COLUMNS_MAX];
	uint8_t widths[TABLE_COLUMNS_MAX];
};

struct metadata {
	struct cursor strings;
	struct cursor blobs;
	struct cursor guids;
	struct cursor pdb; /* the #Pdb stream; empty in an assembly */
	struct metadata_table tables[TABLE_COUNT];
};

static inline uint32_t token_make(enum table_id table, uint32_t row)
{
	return (uint32_t)table << 24 | (row & 0xffffff);
}

static inline enum table_id token_table(uint32_t token)
{
	return token >> 24;
}

static inline uint32_t token_row(uint32_t token)
{
	return token & 0xffffff;
}

/* `data` starts at the metadata root. -ENOEXEC: it is not one. -EBADMSG: damaged. */
int metadata_init(struct metadata *metadata, const uint8_t *data, size_t size);

bool metadata_has_row(const struct metadata *metadata, uint32_t token);

/* A cell of the row that `token` names; 0 if there is no such row. A coded index gives a token. */
uint32_t metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column);

/* The string that a cell refers to, or NULL. */
const char *metadata_cell_string(const struct metadata *metadata, uint32_t token, unsigned column);

/* The blob that a cell refers to; the cursor has failed if there is none. */
struct cursor metadata_cell_blob(const struct metadata *metadata, uint32_t token, unsigned column);

struct cursor metadata_blob(const struct metadata *metadata, uint32_t offset);

/* GUID_SIZE bytes, or NULL. */
const uint8_t *metadata_guid(const struct metadata *metadata, uint32_t index);

/* The TypeDef that declares a MethodDef, or 0. */
uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method);

/* The TypeDef or TypeRef that another is nested in, or 0. */
uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type);

/* Whether a TypeDef is a struct or an enum. */
bool metadata_is_value_type(const struct metadata *metadata, uint32_t type);

/* The name of a TypeDef's or MethodDef's generic parameter, or NULL. */
const char *metadata_generic_param_name(const struct metadata *metadata, uint32_t owner,
					uint32_t number);

/* The compressed integers of blobs, and the TypeDefOrRefOrSpecEncoded form of a token. */
uint32_t blob_uint(struct cursor *cursor);
int32_t blob_int(struct cursor *cursor);
uint32_t blob_type_token(struct cursor *cursor);

/* Upper case with dashes. */
void guid_format(const uint8_t guid[GUID_SIZE], char ret[GUID_TEXT_SIZE]);

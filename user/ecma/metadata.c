/*
 * Finds the streams under a metadata root and lays out its tables. A column's width depends on
 * the sizes of the heaps and of the tables that it may refer to, so the whole schema is needed to
 * find any one table. Nothing is indexed: look-ups search the tables that the standard sorts.
 */
#include "ecma/metadata.h"

#include <errno.h>
#include <stdio.h>

#define METADATA_MAGIC 0x424a5342 /* "BSJB" */
#define TABLE_BITS 64
#define ROWS_MAX 0xffffff

enum heap_flag {
	WIDE_STRINGS = 0x01,
	WIDE_GUIDS = 0x02,
	WIDE_BLOBS = 0x04,
	EXTRA_DATA = 0x40,
};

/* A column's kind. Below TABLE_BITS, it is an index into that table. */
enum column_kind {
	U16 = TABLE_BITS,
	U32,
	STRING,
	GUID,
	BLOB,
	FIRST_CODED,
	TYPE_DEF_OR_REF = FIRST_CODED,
	HAS_CONSTANT,
	HAS_CUSTOM_ATTRIBUTE,
	HAS_FIELD_MARSHAL,
	HAS_DECL_SECURITY,
	MEMBER_REF_PARENT,
	HAS_SEMANTICS,
	METHOD_DEF_OR_REF,
	MEMBER_FORWARDED,
	IMPLEMENTATION,
	CUSTOM_ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE,
	TYPE_OR_METHOD_DEF,
};

/* A tag that the standard leaves unused: a table that never has rows. */
#define NO_TABLE 0x2f

struct byte_list {
	const uint8_t *items;
	unsigned count;
};

#define LIST(...)                                                                          \
	{                                                                                  \
		(const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }) \
	}

/* The table for each tag of a coded index. */
static const struct byte_list coded_tables[] = {
	[TYPE_DEF_OR_REF] = LIST(TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC),
	[HAS_CONSTANT] = LIST(TABLE_FIELD, TABLE_PARAM, TABLE_PROPERTY),
	[HAS_CUSTOM_ATTRIBUTE] =
		LIST(TABLE_METHOD_DEF, TABLE_FIELD, TABLE_TYPE_REF, TABLE_TYPE_DEF, TABLE_PARAM,
		     TABLE_INTERFACE_IMPL, TABLE_MEMBER_REF, TABLE_MODULE, TABLE_DECL_SECURITY,
		     TABLE_PROPERTY, TABLE_EVENT, TABLE_STAND_ALONE_SIG, TABLE_MODULE_REF,
		     TABLE_TYPE_SPEC, TABLE_ASSEMBLY, TABLE_ASSEMBLY_REF, TABLE_FILE,
		     TABLE_EXPORTED_TYPE, TABLE_MANIFEST_RESOURCE, TABLE_GENERIC_PARAM,
		     TABLE_GENERIC_PARAM_CONSTRAINT, TABLE_METHOD_SPEC),
	[HAS_FIELD_MARSHAL] = LIST(TABLE_FIELD, TABLE_PARAM),
	[HAS_DECL_SECURITY] = LIST(TABLE_TYPE_DEF, TABLE_METHOD_DEF, TABLE_ASSEMBLY),
	[MEMBER_REF_PARENT] = LIST(TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF,
				   TABLE_METHOD_DEF, TABLE_TYPE_SPEC),
	[HAS_SEMANTICS] = LIST(TABLE_EVENT, TABLE_PROPERTY),
	[METHOD_DEF_OR_REF] = LIST(TABLE_METHOD_DEF, TABLE_MEMBER_REF),
	[MEMBER_FORWARDED] = LIST(TABLE_FIELD, TABLE_METHOD_DEF),
	[IMPLEMENTATION] = LIST(TABLE_FILE, TABLE_ASSEMBLY_REF, TABLE_EXPORTED_TYPE),
	[CUSTOM_ATTRIBUTE_TYPE] =
		LIST(NO_TABLE, NO_TABLE, TABLE_METHOD_DEF, TABLE_MEMBER_REF, NO_TABLE),
	[RESOLUTION_SCOPE] =
		LIST(TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF),
	[TYPE_OR_METHOD_DEF] = LIST(TABLE_TYPE_DEF, TABLE_METHOD_DEF),
};

static const struct byte_list schema[TABLE_COUNT] = {
	[TABLE_MODULE] = LIST(U16, STRING, GUID, GUID, GUID),
	[TABLE_TYPE_REF] = LIST(RESOLUTION_SCOPE, STRING, STRING),
	[TABLE_TYPE_DEF] =
		LIST(U32, STRING, STRING, TYPE_DEF_OR_REF, TABLE_FIELD, TABLE_METHOD_DEF),
	[TABLE_FIELD_PTR] = LIST(TABLE_FIELD),
	[TABLE_FIELD] = LIST(U16, STRING, BLOB),
	[TABLE_METHOD_PTR] = LIST(TABLE_METHOD_DEF),
	[TABLE_METHOD_DEF] = LIST(U32, U16, U16, STRING, BLOB, TABLE_PARAM),
	[TABLE_PARAM_PTR] = LIST(TABLE_PARAM),
	[TABLE_PARAM] = LIST(U16, U16, STRING),
	[TABLE_INTERFACE_IMPL] = LIST(TABLE_TYPE_DEF, TYPE_DEF_OR_REF),
	[TABLE_MEMBER_REF] = LIST(MEMBER_REF_PARENT, STRING, BLOB),
	[TABLE_CONSTANT] = LIST(U16, HAS_CONSTANT, BLOB),
	[TABLE_CUSTOM_ATTRIBUTE] = LIST(HAS_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_TYPE, BLOB),
	[TABLE_FIELD_MARSHAL] = LIST(HAS_FIELD_MARSHAL, BLOB),
	[TABLE_DECL_SECURITY] = LIST(U16, HAS_DECL_SECURITY, BLOB),
	[TABLE_CLASS_LAYOUT] = LIST(U16, U32, TABLE_TYPE_DEF),
	[TABLE_FIELD_LAYOUT] = LIST(U32, TABLE_FIELD),
	[TABLE_STAND_ALONE_SIG] = LIST(BLOB),
	[TABLE_EVENT_MAP] = LIST(TABLE_TYPE_DEF, TABLE_EVENT),
	[TABLE_EVENT_PTR] = LIST(TABLE_EVENT),
	[TABLE_EVENT] = LIST(U16, STRING, TYPE_DEF_OR_REF),
	[TABLE_PROPERTY_MAP] = LIST(TABLE_TYPE_DEF, TABLE_PROPERTY),
	[TABLE_PROPERTY_PTR] = LIST(TABLE_PROPERTY),
	[TABLE_PROPERTY] = LIST(U16, STRING, BLOB),
	[TABLE_METHOD_SEMANTICS] = LIST(U16, TABLE_METHOD_DEF, HAS_SEMANTICS),
	[TABLE_METHOD_IMPL] = LIST(TABLE_TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF),
	[TABLE_MODULE_REF] = LIST(STRING),
	[TABLE_TYPE_SPEC] = LIST(BLOB),
	[TABLE_IMPL_MAP] = LIST(U16, MEMBER_FORWARDED, STRING, TABLE_MODULE_REF),
	[TABLE_FIELD_RVA] = LIST(U32, TABLE_FIELD),
	[TABLE_ENC_LOG] = LIST(U32, U32),
	[TABLE_ENC_MAP] = LIST(U32),
	[TABLE_ASSEMBLY] = LIST(U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING),
	[TABLE_ASSEMBLY_PROCESSOR] = LIST(U32),
	[TABLE_ASSEMBLY_OS] = LIST(U32, U32, U32),
	[TABLE_ASSEMBLY_REF] = LIST(U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB),
	[TABLE_ASSEMBLY_REF_PROCESSOR] = LIST(U32, TABLE_ASSEMBLY_REF),
	[TABLE_ASSEMBLY_REF_OS] = LIST(U32, U32, U32, TABLE_ASSEMBLY_REF),
	[TABLE_FILE] = LIST(U32, STRING, BLOB),
	[TABLE_EXPORTED_TYPE] = LIST(U32, U32, STRING, STRING, IMPLEMENTATION),
	[TABLE_MANIFEST_RESOURCE] = LIST(U32, U32, STRING, IMPLEMENTATION),
	[TABLE_NESTED_CLASS] = LIST(TABLE_TYPE_DEF, TABLE_TYPE_DEF),
	[TABLE_GENERIC_PARAM] = LIST(U16, U16, TYPE_OR_METHOD_DEF, STRING),
	[TABLE_METHOD_SPEC] = LIST(METHOD_DEF_OR_REF, BLOB),
	[TABLE_GENERIC_PARAM_CONSTRAINT] = LIST(TABLE_GENERIC_PARAM, TYPE_DEF_OR_REF),
	[TABLE_DOCUMENT] = LIST(BLOB, GUID, BLOB, GUID),
	[TABLE_METHOD_DEBUG_INFORMATION] = LIST(TABLE_DOCUMENT, BLOB),
};

static unsigned coded_tag_bits(unsigned kind)
{
	return 32 - __builtin_clz(coded_tables[kind].count - 1);
}

static unsigned column_width(unsigned kind, unsigned heap_flags, const uint32_t rows[TABLE_BITS])
{
	switch (kind) {
	case U16:
		return 2;
	case U32:
		return 4;
	case STRING:
		return heap_flags & WIDE_STRINGS ? 4 : 2;
	case GUID:
		return heap_flags & WIDE_GUIDS ? 4 : 2;
	case BLOB:
		return heap_flags & WIDE_BLOBS ? 4 : 2;
	default:
		break;
	}
	if (kind < TABLE_BITS)
		return rows[kind] >> 16 ? 4 : 2;
	for (unsigned tag = 0; tag < coded_tables[kind].count; tag++)
		if (rows[coded_tables[kind].items[tag]] >> (16 - coded_tag_bits(kind)))
			return 4;
	return 2;
}

static int read_tables(struct metadata *metadata, struct cursor stream)
{
	uint32_t rows[TABLE_BITS] = { 0 };

	cursor_seek(&stream, 6);
	unsigned heap_flags = cursor_u8(&stream);

	cursor_u8(&stream);
	uint64_t present = cursor_u64(&stream);

	cursor_u64(&stream); /* which tables are sorted */
	for (unsigned id = 0; id < TABLE_BITS; id++)
		if (present >> id & 1)
			rows[id] = cursor_u32(&stream);
	if (heap_flags & EXTRA_DATA)
		cursor_u32(&stream);

	for (unsigned id = 0; id < TABLE_COUNT; id++) {
		struct metadata_table *table = &metadata->tables[id];

		if (rows[id] > ROWS_MAX || (rows[id] && !schema[id].count))
			return -EBADMSG;
		for (unsigned column = 0; column < schema[id].count; column++) {
			table->offsets[column] = table->row_size;
			table->widths[column] =
				column_width(schema[id].items[column], heap_flags, rows);
			table->row_size += table->widths[column];
		}
		table->rows = rows[id];
		table->data = cursor_bytes(&stream, (uint64_t)table->rows * table->row_size);
	}
	return stream.failed ? -EBADMSG : 0;
}

int metadata_init(struct metadata *metadata, const uint8_t *data, size_t size)
{
	struct cursor root = cursor_make(data, size);
	struct cursor tables = { 0 };

	*metadata = (struct metadata){ 0 };
	if (cursor_u32(&root) != METADATA_MAGIC)
		return -ENOEXEC;
	cursor_seek(&root, 12);
	cursor_bytes(&root, cursor_u32(&root)); /* the version string */
	cursor_u16(&root);

	for (unsigned count = cursor_u16(&root); count; count--) {
		uint64_t offset = cursor_u32(&root);
		uint64_t length = cursor_u32(&root);
		const char *name = cursor_string(&root);

		if (!name || offset + length > size)
			return -EBADMSG;
		cursor_bytes(&root, -(strlen(name) + 1) % 4);

		struct cursor stream = cursor_make(data + offset, length);

		if (!strcmp(name, "#~") || !strcmp(name, "#-"))
			tables = stream;
		else if (!strcmp(name, "#Strings"))
			metadata->strings = stream;
		else if (!strcmp(name, "#Blob"))
			metadata->blobs = stream;
		else if (!strcmp(name, "#GUID"))
			metadata->guids = stream;
		else if (!strcmp(name, "#Pdb"))
			metadata->pdb = stream;
	}
	return read_tables(metadata, tables);
}

bool metadata_has_row(const struct metadata *metadata, uint32_t token)
{
	return token_table(token) < TABLE_COUNT && token_row(token) &&
	       token_row(token) <= metadata->tables[token_table(token)].rows;
}

static uint32_t raw_cell(const struct metadata *metadata, uint32_t token, unsigned column)
{
	if (!metadata_has_row(metadata, token) || column >= schema[token_table(token)].count)
		return 0;

	const struct metadata_table *table = &metadata->tables[token_table(token)];
	const uint8_t *row = table->data + (size_t)(token_row(token) - 1) * table->row_size;
	uint32_t value = 0;

	memcpy(&value, row + table->offsets[column], table->widths[column]);
	return value;
}

static uint32_t coded_to_token(unsigned kind, uint32_t value)
{
	unsigned bits = coded_tag_bits(kind);
	unsigned tag = value & ((1U << bits) - 1);

	if (tag >= coded_tables[kind].count || value >> bits > ROWS_MAX)
		return 0;
	return token_make(coded_tables[kind].items[tag], value >> bits);
}

uint32_t metadata_cell(const struct metadata *metadata, uint32_t token, unsigned column)
{
	uint32_t value = raw_cell(metadata, token, column);

	if (!value)
		return 0;

	unsigned kind = schema[token_table(token)].items[column];

	return kind >= FIRST_CODED ? coded_to_token(kind, value) : value;
}

const char *metadata_cell_string(const struct metadata *metadata, uint32_t token, unsigned column)
{
	struct cursor heap = metadata->strings;

	if (!metadata_has_row(metadata, token))
		return NULL;
	cursor_seek(&heap, raw_cell(metadata, token, column));
	return cursor_string(&heap);
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t offset)
{
	struct cursor heap = metadata->blobs;

	cursor_seek(&heap, offset);
	uint32_t size = blob_uint(&heap);
	const uint8_t *data = cursor_bytes(&heap, size);

	return data ? cursor_make(data, size) : (struct cursor){ .failed = true };
}

struct cursor metadata_cell_blob(const struct metadata *metadata, uint32_t token, unsigned column)
{
	if (!metadata_has_row(metadata, token))
		return (struct cursor){ .failed = true };
	return metadata_blob(metadata, raw_cell(metadata, token, column));
}

const uint8_t *metadata_guid(const struct metadata *metadata, uint32_t index)
{
	struct cursor heap = metadata->guids;

	cursor_seek(&heap, ((uint64_t)index - 1) * GUID_SIZE);
	return cursor_bytes(&heap, GUID_SIZE);
}

/* In a table sorted by `column`, the last row whose raw cell is at most `value`, or 0. */
static uint32_t last_row_at_most(const struct metadata *metadata, enum table_id id, unsigned column,
				 uint32_t value)
{
	uint32_t low = 0;
	uint32_t high = metadata->tables[id].rows;

	while (low < high) {
		uint32_t middle = (low + high + 1) / 2;

		if (raw_cell(metadata, token_make(id, middle), column) <= value)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* A method's place in the TypeDefs' lists, which unoptimised metadata routes through MethodPtr. */
static uint32_t method_list_position(const struct metadata *metadata, uint32_t row)
{
	uint32_t pointers = metadata->tables[TABLE_METHOD_PTR].rows;

	for (uint32_t at = 1; at <= pointers; at++)
		if (raw_cell(metadata, token_make(TABLE_METHOD_PTR, at), METHOD_PTR_METHOD) == row)
			return at;
	return pointers ? 0 : row;
}

uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method)
{
	if (token_table(method) != TABLE_METHOD_DEF || !metadata_has_row(metadata, method))
		return 0;

	uint32_t row = last_row_at_most(metadata, TABLE_TYPE_DEF, TYPE_DEF_METHOD_LIST,
					method_list_position(metadata, token_row(method)));

	return row ? token_make(TABLE_TYPE_DEF, row) : 0;
}

uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type)
{
	if (token_table(type) == TABLE_TYPE_REF) {
		uint32_t scope = metadata_cell(metadata, type, TYPE_REF_SCOPE);

		return token_table(scope) == TABLE_TYPE_REF ? scope : 0;
	}

	uint32_t row = last_row_at_most(metadata, TABLE_NESTED_CLASS, NESTED_CLASS_NESTED,
					token_row(type));
	uint32_t entry = token_make(TABLE_NESTED_CLASS, row);

	if (!row || raw_cell(metadata, entry, NESTED_CLASS_NESTED) != token_row(type))
		return 0;
	return token_make(TABLE_TYPE_DEF, raw_cell(metadata, entry, NESTED_CLASS_ENCLOSING));
}

static bool is_system_type(const struct metadata *metadata, uint32_t type, const char *wanted)
{
	const char *space = metadata_cell_string(metadata, type, TYPE_DEF_NAMESPACE);
	const char *name = metadata_cell_string(metadata, type, TYPE_DEF_NAME);

	return space && name && !strcmp(space, "System") && !strcmp(name, wanted);
}

bool metadata_is_value_type(const struct metadata *metadata, uint32_t type)
{
	uint32_t base = metadata_cell(metadata, type, TYPE_DEF_EXTENDS);

	if (token_table(base) == TABLE_TYPE_SPEC || is_system_type(metadata, type, "Enum"))
		return false;
	return is_system_type(metadata, base, "ValueType") ||
	       is_system_type(metadata, base, "Enum");
}

const char *metadata_generic_param_name(const struct metadata *metadata, uint32_t owner,
					uint32_t number)
{
	if (!metadata_has_row(metadata, owner))
		return NULL;

	/* The table is sorted by the coded owner, and then by number. */
	uint32_t coded = token_row(owner) << 1 | (token_table(owner) == TABLE_METHOD_DEF);
	uint32_t before =
		last_row_at_most(metadata, TABLE_GENERIC_PARAM, GENERIC_PARAM_OWNER, coded - 1);
	uint32_t param = token_make(TABLE_GENERIC_PARAM, before + 1 + number);

	if (metadata_cell(metadata, param, GENERIC_PARAM_OWNER) != owner ||
	    metadata_cell(metadata, param, GENERIC_PARAM_NUMBER) != number)
		return NULL;
	return metadata_cell_string(metadata, param, GENERIC_PARAM_NAME);
}

/* Big-endian, in 1, 2 or 4 bytes, of which 7, 14 or 29 bits are the value. */
static uint32_t read_compressed(struct cursor *cursor, unsigned *ret_bits)
{
	uint32_t value = cursor_u8(cursor);
	unsigned bits = value < 0x80 ? 7 : value < 0xc0 ? 14 : 29;

	if (value >= 0xe0)
		cursor->failed = true;
	for (unsigned more = bits / 8; more; more--)
		value = value << 8 | cursor_u8(cursor);
	*ret_bits = bits;
	return cursor->failed ? 0 : value & ((1U << bits) - 1);
}

uint32_t blob_uint(struct cursor *cursor)
{
	unsigned bits;

	return read_compressed(cursor, &bits);
}

int32_t blob_int(struct cursor *cursor)
{
	unsigned bits;
	uint32_t rotated = read_compressed(cursor, &bits);

	/* The sign is the lowest bit. */
	return (int32_t)(rotated >> 1) - (int32_t)((rotated & 1) << (bits - 1));
}

uint32_t blob_type_token(struct cursor *cursor)
{
	return coded_to_token(TYPE_DEF_OR_REF, blob_uint(cursor));
}

void guid_format(const uint8_t guid[GUID_SIZE], char ret[GUID_TEXT_SIZE])
{
	snprintf(ret, GUID_TEXT_SIZE,
		 "%02X%02X%02X%02X-%02X%02X-%02X%02X-%02X%02X-%02X%02X%02X%02X%02X%02X", guid[3],
		 guid[2], guid[1], guid[0], guid[5], guid[4], guid[7], guid[6], guid[8], guid[9],
		 guid[10], guid[11], guid[12], guid[13], guid[14], guid[15]);
}

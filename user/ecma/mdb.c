/*
 * Mono's symbol file, version 50: a table of methods sorted by token, each with a line number
 * program that is a small dialect of DWARF's.
 */
#include "ecma/mdb.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "ecma/metadata.h"

#define MDB_MAGIC 0x45e82623fd7fa614
#define MDB_MAJOR_VERSION 50
#define SOURCE_ENTRY_SIZE 8
#define HIDDEN_LINE 0xfeefee

enum line_opcode {
	OP_EXTENDED = 0,
	OP_COPY = 1,
	OP_ADVANCE_PC = 2,
	OP_ADVANCE_LINE = 3,
	OP_SET_FILE = 4,
	OP_CONST_ADD_PC = 8,
};

#define EXTENDED_END_SEQUENCE 1

/* Follows the MVID. */
struct offset_table {
	uint32_t unused_sections[6];
	uint32_t source_count;
	uint32_t source_table;
	uint32_t source_table_size;
	uint32_t method_count;
	uint32_t method_table;
	uint32_t method_table_size;
	uint32_t unused_scopes[4];
	uint32_t line_base; /* negative, and added modulo 2^32 */
	uint32_t line_range;
	uint32_t opcode_base;
};

struct method_entry {
	uint32_t token;
	uint32_t data;
	uint32_t line_program;
} __attribute__((packed));

struct mdb {
	struct cursor file;
	struct offset_table table;
	const struct method_entry *methods;
};

struct line_row {
	uint32_t il_offset;
	uint32_t file;
	uint32_t line;
};

int mdb_open(const uint8_t *data, size_t size, const char *mvid, struct mdb **ret)
{
	struct mdb mdb = { .file = cursor_make(data, size) };
	struct cursor header = mdb.file;
	char own_mvid[GUID_TEXT_SIZE];

	if (cursor_u64(&header) != MDB_MAGIC || cursor_u32(&header) != MDB_MAJOR_VERSION)
		return -ENOEXEC;
	cursor_u32(&header); /* the minor version */

	const uint8_t *guid = cursor_bytes(&header, GUID_SIZE);
	const uint8_t *table = cursor_bytes(&header, sizeof(mdb.table));

	if (!guid || !table)
		return -EBADMSG;
	guid_format(guid, own_mvid);
	if (strcasecmp(own_mvid, mvid) != 0)
		return -ESTALE;

	memcpy(&mdb.table, table, sizeof(mdb.table));
	cursor_seek(&header, mdb.table.method_table);
	mdb.methods =
		(const void *)cursor_bytes(&header, mdb.table.method_count * sizeof(*mdb.methods));
	if (!mdb.methods || !mdb.table.line_range || mdb.table.opcode_base > UINT8_MAX)
		return -EBADMSG;
	/* Else the search would just miss, and a damaged file pass for one with no lines. */
	for (uint64_t i = 1; i < mdb.table.method_count; i++)
		if (mdb.methods[i - 1].token > mdb.methods[i].token)
			return -EBADMSG;
	*ret = xmemdup(&mdb, sizeof(mdb));
	return 0;
}

void mdb_free(struct mdb *mdb)
{
	free(mdb);
}

/* Runs the program up to its next row. Returns false at its end, or if it is damaged. */
static bool next_row(const struct offset_table *table, struct cursor *program, struct line_row *row)
{
	while (!program->failed) {
		unsigned opcode = cursor_u8(program);

		if (opcode != OP_EXTENDED && opcode >= table->opcode_base) {
			opcode -= table->opcode_base;
			row->il_offset += opcode / table->line_range;
			row->line += table->line_base + opcode % table->line_range;
			return true;
		}
		switch (opcode) {
		case OP_EXTENDED: {
			/* Mono's look-up ignores the others, the "is hidden" toggle among them. */
			uint8_t size = cursor_u8(program);
			const uint8_t *operation = cursor_bytes(program, size);

			if (operation && size && *operation == EXTENDED_END_SEQUENCE)
				return false;
			break;
		}
		case OP_COPY:
			return true;
		case OP_ADVANCE_PC:
			row->il_offset += cursor_uleb128(program);
			break;
		case OP_ADVANCE_LINE:
			/* A step back is written as its 32-bit two's complement. */
			row->line += cursor_uleb128(program);
			break;
		case OP_SET_FILE:
			row->file = cursor_uleb128(program);
			break;
		case OP_CONST_ADD_PC:
			row->il_offset += (UINT8_MAX - table->opcode_base) / table->line_range;
			break;
		default:
			program->failed = true;
		}
	}
	return false;
}

static int read_source_name(const struct mdb *mdb, uint32_t index, char **ret)
{
	struct cursor file = mdb->file;

	if (!index || index > mdb->table.source_count)
		return -EBADMSG;
	cursor_seek(&file, mdb->table.source_table + (uint64_t)(index - 1) * SOURCE_ENTRY_SIZE);
	cursor_u32(&file); /* the index again */
	cursor_seek(&file, cursor_u32(&file));

	uint64_t length = cursor_uleb128(&file);
	const uint8_t *name = cursor_bytes(&file, length);

	if (!name || length >= PATH_MAX)
		return -EBADMSG;
	*ret = must_alloc(strndup((const char *)name, length));
	return 0;
}

static int compare_token(const void *key, const void *entry)
{
	uint32_t wanted = *(const uint32_t *)key;
	uint32_t token = ((const struct method_entry *)entry)->token;

	return (wanted > token) - (wanted < token);
}

int mdb_find_line(const struct mdb *mdb, uint32_t token, uint32_t il_offset, char **ret_file,
		  uint32_t *ret_line)
{
	const struct method_entry *method = bsearch(&token, mdb->methods, mdb->table.method_count,
						    sizeof(*method), compare_token);

	if (!method || !method->line_program)
		return -ENOENT;

	struct cursor program = mdb->file;
	struct line_row row = { .file = 1, .line = 1 };
	struct line_row found = { 0 };

	cursor_seek(&program, method->line_program);
	while (next_row(&mdb->table, &program, &row) && row.il_offset <= il_offset)
		if (row.line != HIDDEN_LINE)
			found = row;
	if (program.failed)
		return -EBADMSG;
	if (!found.line)
		return -ENOENT;

	int err = read_source_name(mdb, found.file, ret_file);

	if (!err)
		*ret_line = found.line;
	return err;
}

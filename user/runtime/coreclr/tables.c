#include "runtime/coreclr/tables.h"

#include "base/strbuf.h"

#define NESTING_MAX 64
#define ROW_PART_MASK ((1U << ROW_PART_BITS) - 1)
#define MARK_BITS 7ULL /* of an object's type, which the collector borrows */

struct reader_view {
	struct peek peek;
	uint64_t reader;
};

/* A module that Reflection.Emit made has another kind of reader, and fails. */
static struct reader_view reader_of(const struct clr *clr, uint64_t module)
{
	struct reader_view view = { { clr->memory, !module }, 0 };
	uint64_t file = peek_u64(&view.peek, module + clr->build->layout.module_file);

	view.reader = peek_u64(&view.peek, file + FILE_READER);
	if (peek_u32(&view.peek, view.reader + READER_TABLE_COUNT) != READER_TABLES_KNOWN)
		view.peek.failed = true;
	return view;
}

static uint32_t reader_row_count(struct reader_view *view, enum table_id table)
{
	return peek_u32(&view->peek, view->reader + READER_ROW_COUNTS + 4ULL * table);
}

static uint64_t reader_row_size(struct reader_view *view, enum table_id table)
{
	return peek_uint(&view->peek,
			 view->reader + READER_ROW_SIZES +
				 (uint64_t)READER_ROW_SIZES_STRIDE * table,
			 sizeof(uint16_t));
}

static uint64_t reader_row(struct reader_view *view, enum table_id table, uint32_t row)
{
	view->peek.failed |= !row || row > reader_row_count(view, table);
	return peek_u64(&view->peek, view->reader + READER_TABLES + 8ULL * table) +
	       reader_row_size(view, table) * (row - 1);
}

static uint32_t reader_string_mask(struct reader_view *view)
{
	return peek_u32(&view->peek, view->reader + READER_STRING_MASK);
}

static char *reader_string(struct reader_view *view, uint64_t cell)
{
	uint64_t address = peek_u64(&view->peek, view->reader + READER_STRINGS) +
			   (peek_u32(&view->peek, cell) & reader_string_mask(view));

	return view->peek.failed ? NULL
				 : memory_string(view->peek.memory, address, RECIPE_STRING_MAX - 1);
}

static uint32_t reader_enclosing_type(struct reader_view *view, uint32_t type)
{
	uint32_t low = 0, high = reader_row_count(view, TABLE_NESTED_CLASS);

	while (low < high && !view->peek.failed) {
		uint32_t middle = low + (high - low) / 2;
		uint64_t row = reader_row(view, TABLE_NESTED_CLASS, middle + 1);
		uint32_t nested = peek_uint(&view->peek, row, sizeof(uint16_t));

		if (nested == type)
			return peek_uint(&view->peek, row + sizeof(uint16_t), sizeof(uint16_t));
		if (nested < type)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

static void reader_spell_type(struct reader_view *view, uint32_t type, char separator,
			      unsigned depth, struct strbuf *text)
{
	uint64_t row = reader_row(view, TABLE_TYPE_DEF, type);
	size_t index_size = reader_string_mask(view) > UINT16_MAX ? 4 : 2;

	view->peek.failed |= depth == NESTING_MAX;
	if ((peek_u32(&view->peek, row) & TYPE_VISIBILITY_MASK) >= TYPE_FIRST_NESTED) {
		reader_spell_type(view, reader_enclosing_type(view, type), separator, depth + 1,
				  text);
		strbuf_add(text, "%c", separator);
	}

	cleanup(freep) char *space = reader_string(view, row + TYPE_ROW_NAME + index_size);
	cleanup(freep) char *name = reader_string(view, row + TYPE_ROW_NAME);
	view->peek.failed |= !space || !name;
	if (space && name)
		strbuf_add(text, "%s%s%s", space, *space ? "." : "", name);
}

bool clr_read_method(const struct clr *clr, uint64_t address, struct clr_method *ret)
{
	struct peek peek = { clr->memory, false };

	*ret = (struct clr_method){ 0 };
	if ((peek_uint(&peek, address + METHOD_FLAGS, 2) & METHOD_KIND_MASK) ==
	    METHOD_KIND_DYNAMIC) {
		ret->dynamic_name = peek_u64(&peek, address + clr->build->layout.dynamic_name);
		return ret->dynamic_name;
	}

	uint64_t chunk =
		address - CHUNK_SIZE - 8 * peek_uint(&peek, address + METHOD_CHUNK_INDEX, 1);
	uint32_t high = peek_uint(&peek, chunk + CHUNK_ROW_HIGH, 2) & ROW_PART_MASK;
	uint32_t low = peek_uint(&peek, address + METHOD_ROW_LOW, 2) & ROW_PART_MASK;

	ret->token = token_make(TABLE_METHOD_DEF, high << ROW_PART_BITS | low);
	ret->type = peek_u64(&peek, chunk + CHUNK_TYPE);
	ret->module = peek_u64(&peek, ret->type + TYPE_MODULE);
	return !peek.failed;
}

char *clr_type_name(const struct clr *clr, uint64_t type, char separator)
{
	struct peek peek = { clr->memory, false };
	uint64_t module = peek_u64(&peek, (type & ~MARK_BITS) + TYPE_MODULE);
	uint32_t row = peek_u32(&peek, (type & ~MARK_BITS) + TYPE_ROW) >>
		       clr->build->layout.type_row_shift % 32;
	struct reader_view view = reader_of(clr, module);
	struct strbuf text = { 0 };

	view.peek.failed |= reader_row_size(&view, TABLE_NESTED_CLASS) != NESTING_ROW_SIZE;
	reader_spell_type(&view, row, separator, 0, &text);
	return view.peek.failed ? NULL : xstrdup(text.text);
}

char *clr_method_short_name(const struct clr *clr, const struct clr_method *method)
{
	if (method->dynamic_name)
		return memory_string(clr->memory, method->dynamic_name, RECIPE_STRING_MAX - 1);

	struct reader_view view = reader_of(clr, method->module);
	return reader_string(&view, reader_row(&view, TABLE_METHOD_DEF, token_row(method->token)) +
					    METHOD_ROW_NAME);
}

char *clr_method_plain_name(const struct clr *clr, const struct clr_method *method)
{
	cleanup(freep) char *name = clr_method_short_name(clr, method);

	if (method->dynamic_name)
		return take_ptr(name);

	cleanup(freep) char *type = clr_type_name(clr, method->type, '.');
	return type && name ? xasprintf("%s.%s", type, name) : NULL;
}

uint64_t clr_module_metadata(const struct clr *clr, uint64_t module)
{
	struct reader_view view = reader_of(clr, module);

	return peek_u64(&view.peek, view.reader + READER_STRINGS);
}

bool clr_module_may_have(const struct clr *clr, uint64_t module, const struct metadata *metadata)
{
	struct reader_view view = reader_of(clr, module);
	bool is_same = true;

	for (int table = 0; table < READER_TABLES_KNOWN; table++)
		is_same &= reader_row_count(&view, table) == metadata->tables[table].rows;
	is_same &=
		peek_u32(&view.peek, view.reader + READER_STRINGS_SIZE) == metadata->strings.size;
	return is_same || view.peek.failed;
}

/* Compilers write it as the first GUID. */
bool clr_module_mvid(const struct clr *clr, uint64_t module, char ret[GUID_TEXT_SIZE])
{
	struct reader_view view = reader_of(clr, module);
	uint64_t guids = peek_u64(&view.peek, view.reader + READER_GUIDS);
	uint8_t guid[GUID_SIZE];

	if (view.peek.failed || !memory_read(clr->memory, guids, guid, sizeof(guid)))
		return false;
	guid_format(guid, ret);
	return true;
}

char *clr_entry_name(const struct clr *clr)
{
	const struct clr_layout *layout = &clr->build->layout;
	struct peek peek = { clr->memory, false };
	uint64_t domain = peek_u64(&peek, clr->base + layout->domain);
	uint64_t assembly = peek_u64(&peek, domain + layout->domain_root);
	struct reader_view view =
		reader_of(clr, peek_u64(&peek, assembly + layout->assembly_module));

	return reader_string(&view, reader_row(&view, TABLE_MODULE, 1) + MODULE_ROW_NAME);
}

/* While the collector moves objects, a pointer may lead to anything. */
char *clr_read_string(const struct clr *clr, uint64_t address)
{
	struct peek peek = { clr->memory, false };
	uint64_t string = peek_u64(&peek, address);

	if (peek_u32(&peek, (peek_u64(&peek, string) & ~MARK_BITS) + TYPE_FLAGS) !=
	    (uint32_t)TYPE_OF_STRING)
		return NULL;
	return memory_utf16(clr->memory, string + STRING_CHARS,
			    peek_u32(&peek, string + STRING_LENGTH), TEXT_CHARS_MAX);
}

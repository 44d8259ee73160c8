#include "perf/line_table.h"

#include <dwarf.h>

#define DWARF_VERSION 4
#define ADDRESS_BYTES 8
#define UNIT_NAME "generated code"

struct source_file {
	const char *name;
	uint64_t number;
	UT_hash_handle hh;
};

struct writer {
	uint64_t base;
	struct source_file *files;
	struct bytes program;
};

static uint64_t writer_file_number(struct writer *writer, const char *name)
{
	struct source_file *file;

	HASH_FIND_STR(writer->files, name, file);
	if (!file) {
		file = xzalloc(sizeof(*file));
		*file = (struct source_file){ .name = name,
					      .number = HASH_COUNT(writer->files) + 1 };
		HASH_ADD_KEYPTR(hh, writer->files, name, strlen(name), file);
	}
	return file->number;
}

static void program_add_extended(struct bytes *program, uint8_t opcode, uint64_t operand,
				 size_t width)
{
	bytes_add(program, (uint8_t[]){ 0, 1 + width, opcode }, 3);
	bytes_add_uint(program, operand, width);
}

static void program_add(struct bytes *program, uint8_t opcode, uint64_t operand)
{
	bytes_add_uint(program, opcode, 1);
	bytes_add_uleb128(program, operand);
}

static void writer_add_sequence(struct writer *writer, const struct load *load)
{
	struct bytes *program = &writer->program;
	struct line_entry entry = { 0 }, last = { load->range.start, 1, NULL };
	struct cursor lines = load->lines;

	while (lines_next(&lines, &entry)) {
		if (entry.address < last.address || entry.address >= load->range.end ||
		    !*entry.file)
			continue;
		if (!last.file)
			program_add_extended(program, DW_LNE_set_address,
					     last.address - writer->base, ADDRESS_BYTES);
		if (!last.file || strcmp(last.file, entry.file) != 0)
			program_add(program, DW_LNS_set_file,
				    writer_file_number(writer, entry.file));
		program_add(program, DW_LNS_advance_pc, entry.address - last.address);
		bytes_add_uint(program, DW_LNS_advance_line, 1);
		bytes_add_sleb128(program, (int64_t)entry.line - last.line);
		bytes_add_uint(program, DW_LNS_copy, 1);
		last = entry;
	}
	if (!last.file)
		return;
	program_add(program, DW_LNS_advance_pc, load->range.end - last.address);
	program_add_extended(program, DW_LNE_end_sequence, 0, 0);
}

static void unit_begin(struct bytes *out, uint16_t version)
{
	bytes_add_uint(out, 0, 4);
	bytes_add_uint(out, version, 2);
	bytes_add_uint(out, 0,
		       4); /* the header's length, or the offset of a unit in another section */
}

static void unit_end(struct bytes *out)
{
	bytes_set_u32(out, 0, out->size - 4);
}

static void writer_write_lines(const struct writer *writer, struct bytes *out)
{
	/* One byte a step; no special opcodes are used; the operands of the 12 others; no folders.
	 */
	static const uint8_t parameters[] = { 1, 1, 1, 0, 1, 13, 0, 1, 1, 1,
					      1, 0, 0, 0, 1, 0,	 0, 1, 0 };

	unit_begin(out, DWARF_VERSION);

	size_t header = out->size;
	bytes_add(out, parameters, sizeof(parameters));
	hash_foreach(file, writer->files) {
		bytes_add_string(out, file->name);
		bytes_add(out, NULL, 3); /* its folder, time and size */
	}
	bytes_add_uint(out, 0, 1);
	bytes_set_u32(out, header - 4, out->size - header);
	bytes_add(out, writer->program.data, writer->program.size);
	unit_end(out);
}

static void table_write_unit(struct line_table *table, uint64_t start, uint64_t size)
{
	static const uint8_t abbreviations[] = { 1,
						 DW_TAG_compile_unit,
						 DW_CHILDREN_no,
						 DW_AT_name,
						 DW_FORM_string,
						 DW_AT_stmt_list,
						 DW_FORM_sec_offset,
						 DW_AT_low_pc,
						 DW_FORM_addr,
						 DW_AT_high_pc,
						 DW_FORM_data8,
						 0,
						 0,
						 0 };
	const uint64_t range[] = { start, size };

	bytes_add(&table->abbreviations, abbreviations, sizeof(abbreviations));

	unit_begin(&table->info, DWARF_VERSION);
	bytes_add(&table->info, (uint8_t[]){ ADDRESS_BYTES, 1 }, 2);
	bytes_add_string(&table->info, UNIT_NAME);
	bytes_add_uint(&table->info, 0, 4);
	bytes_add(&table->info, range, sizeof(range));
	unit_end(&table->info);

	unit_begin(&table->ranges, 2);
	bytes_add_uint(&table->ranges, ADDRESS_BYTES, 2);
	bytes_pad(&table->ranges, 0, sizeof(range));
	bytes_add(&table->ranges, range, sizeof(range));
	bytes_add(&table->ranges, NULL, sizeof(range));
	unit_end(&table->ranges);
}

void line_table_init(const struct code_image *image, struct line_table *ret)
{
	uint64_t start = image->loads.items[0]->range.start;
	uint64_t end = image->loads.items[image->loads.count - 1]->range.end;
	struct writer writer = { .base = image->base };

	*ret = (struct line_table){ 0 };
	for (size_t i = 0; i < image->loads.count; i++)
		writer_add_sequence(&writer, image->loads.items[i]);
	if (writer.files) {
		writer_write_lines(&writer, &ret->lines);
		table_write_unit(ret, start - image->base, end - start);
	}
	hash_drain(file, writer.files)
		free(file);
	bytes_deinit(&writer.program);
}

void line_table_deinit(struct line_table *table)
{
	bytes_deinit(&table->info);
	bytes_deinit(&table->abbreviations);
	bytes_deinit(&table->lines);
	bytes_deinit(&table->ranges);
}

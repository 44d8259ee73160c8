/* An address in the file equals its offset, which is what each of perf's unwinders assumes. */
#include <errno.h>
#include <libelf.h>
#include <sys/param.h>

#include "perf/eh_frame.h"
#include "perf/image.h"
#include "perf/line_table.h"

#define NOTE_OFFSET 0x100 /* after the file's header and its program headers */
#define TABLES_OFFSET 0x140
#define NOTE_OWNER "GNU"

enum part {
	PART_NOTE,
	PART_FRAMES,
	PART_FRAME_INDEX,
	PART_TEXT,
	PART_SYMBOL_NAMES,
	PART_SYMBOLS,
	PART_INFO,
	PART_ABBREVIATIONS,
	PART_LINES,
	PART_RANGES,
	PART_NAMES,
	PART_COUNT,
};

struct section {
	const char *name;
	uint32_t type;
	uint64_t flags;
	const void *data; /* it is left out if it is empty */
	size_t size;
	uint64_t offset; /* given for those that are loaded */
	size_t index;
};

struct contents {
	struct bytes note, tables, text, symbol_names, symbols, names;
	struct line_table lines;
	struct section sections[PART_COUNT];
};

DEFINE_CLEANUP(Elf *, elf_end)

static void contents_deinit(struct contents *contents)
{
	bytes_deinit(&contents->note);
	bytes_deinit(&contents->tables);
	bytes_deinit(&contents->text);
	bytes_deinit(&contents->symbol_names);
	bytes_deinit(&contents->symbols);
	bytes_deinit(&contents->names);
	line_table_deinit(&contents->lines);
}

/* Returns the size of the index, or 0 if there are no rules. */
static size_t image_write_tables(const struct code_image *image, struct bytes *out)
{
	VEC(struct frame_rules) code = { 0 };

	for (size_t i = 0; i < image->loads.count; i++) {
		const struct load *load = image->loads.items[i];

		if (load->rules.size)
			vec_push(&code, (struct frame_rules){ load->range.start,
							      load->range.end - load->range.start,
							      load->rules.data, load->rules.size });
	}

	size_t size = code.count ? eh_frame_write(out, image->base + TABLES_OFFSET, code.items,
						  code.count)
				 : 0;
	vec_deinit(&code);
	return size;
}

uint64_t image_head_size(const struct code_image *image, bool with_tables)
{
	cleanup(bytes_deinit) struct bytes tables = { 0 };

	if (with_tables)
		image_write_tables(image, &tables);
	return TABLES_OFFSET + tables.size;
}

static void contents_add_code(struct contents *contents, const struct code_image *image,
			      uint16_t text_index)
{
	uint64_t start = image->loads.items[0]->range.start;

	bytes_add_string(&contents->symbol_names, "");
	bytes_add(&contents->symbols, NULL, sizeof(Elf64_Sym));
	for (size_t i = 0; i < image->loads.count; i++) {
		const struct load *load = image->loads.items[i];
		const Elf64_Sym symbol = { .st_name = contents->symbol_names.size,
					   .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
					   .st_shndx = text_index,
					   .st_value = load->range.start - image->base,
					   .st_size = load->range.end - load->range.start };

		bytes_add(&contents->text, NULL, load->range.start - start - contents->text.size);
		bytes_add(&contents->text, load->bytes, symbol.st_size);
		bytes_add(&contents->symbols, &symbol, sizeof(symbol));
		bytes_add_string(&contents->symbol_names, load->name);
	}
}

/* perf's cache keeps one file for each id, so the id covers all that is in the file. */
static void contents_add_note(struct contents *contents, struct code_image *image)
{
	const Elf64_Nhdr note = { sizeof(NOTE_OWNER), BUILD_ID_BYTES, NT_GNU_BUILD_ID };
	const struct bytes *parts[] = { &contents->tables, &contents->text, &contents->symbols,
					&contents->symbol_names, &contents->lines.lines };
	XXH128_hash_t hashes[ARRAY_SIZE(parts)];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		hashes[i] = XXH3_128bits(parts[i]->data, parts[i]->size);

	XXH128_hash_t id = XXH3_128bits(hashes, sizeof(hashes));
	memcpy(image->build_id, &id, sizeof(id));
	memcpy(image->build_id + sizeof(id), hashes + 1, BUILD_ID_BYTES - sizeof(id));
	bytes_add(&contents->note, &note, sizeof(note));
	bytes_add_string(&contents->note, NOTE_OWNER);
	bytes_add(&contents->note, image->build_id, BUILD_ID_BYTES);
}

static struct section section_make(const char *name, uint32_t type, const struct bytes *bytes)
{
	return (struct section){
		.name = name, .type = type, .data = bytes->data, .size = bytes->size
	};
}

static void contents_init(struct code_image *image, struct contents *ret)
{
	size_t index_size = image->head_size ? image_write_tables(image, &ret->tables) : 0;
	size_t frames_size = ret->tables.size - index_size;
	struct section *sections = ret->sections;

	contents_add_code(ret, image, index_size ? PART_TEXT + 1 : 2);
	line_table_init(image, &ret->lines);
	contents_add_note(ret, image);
	sections[PART_NOTE] =
		(struct section){ ".note.gnu.build-id", SHT_NOTE,    SHF_ALLOC, ret->note.data,
				  ret->note.size,	NOTE_OFFSET, 0 };
	sections[PART_FRAMES] =
		(struct section){ ".eh_frame", SHT_PROGBITS,  SHF_ALLOC, ret->tables.data,
				  frames_size, TABLES_OFFSET, 0 };
	sections[PART_FRAME_INDEX] =
		(struct section){ ".eh_frame_hdr",
				  SHT_PROGBITS,
				  SHF_ALLOC,
				  index_size ? ret->tables.data + frames_size : NULL,
				  index_size,
				  TABLES_OFFSET + frames_size,
				  0 };
	sections[PART_TEXT] = (struct section){ ".text",
						SHT_PROGBITS,
						SHF_ALLOC | SHF_EXECINSTR,
						ret->text.data,
						ret->text.size,
						image->loads.items[0]->range.start - image->base,
						0 };
	sections[PART_SYMBOL_NAMES] = section_make(".strtab", SHT_STRTAB, &ret->symbol_names);
	sections[PART_SYMBOLS] = section_make(".symtab", SHT_SYMTAB, &ret->symbols);
	sections[PART_INFO] = section_make(".debug_info", SHT_PROGBITS, &ret->lines.info);
	sections[PART_ABBREVIATIONS] =
		section_make(".debug_abbrev", SHT_PROGBITS, &ret->lines.abbreviations);
	sections[PART_LINES] = section_make(".debug_line", SHT_PROGBITS, &ret->lines.lines);
	sections[PART_RANGES] = section_make(".debug_aranges", SHT_PROGBITS, &ret->lines.ranges);
	sections[PART_NAMES].name = ".shstrtab";
	bytes_add_string(&ret->names, "");
	for (int part = 0; part < PART_COUNT; part++)
		bytes_add_string(&ret->names, sections[part].name);
	sections[PART_NAMES] = section_make(".shstrtab", SHT_STRTAB, &ret->names);
}

/* Returns where the last one ends. */
static uint64_t elf_add_sections(Elf *elf, struct section *sections)
{
	uint64_t end = 0;

	for (size_t part = 0, name = 1; part < PART_COUNT;
	     name += strlen(sections[part++].name) + 1) {
		struct section *section = &sections[part];

		if (!section->size)
			continue;

		Elf_Scn *handle = must_alloc(elf_newscn(elf));
		Elf64_Shdr *header = must_alloc(elf64_getshdr(handle));
		Elf_Data *data = must_alloc(elf_newdata(handle));
		uint64_t offset = section->offset ?: roundup(end, sizeof(uint64_t));

		*header = (Elf64_Shdr){ .sh_name = name,
					.sh_type = section->type,
					.sh_flags = section->flags,
					.sh_addr = section->offset,
					.sh_offset = offset,
					.sh_size = section->size,
					.sh_addralign = part == PART_NOTE ? 4 : 1 };
		if (part == PART_SYMBOLS) {
			header->sh_link = sections[PART_SYMBOL_NAMES].index;
			header->sh_info = 1;
			header->sh_entsize = sizeof(Elf64_Sym);
		}
		data->d_buf = (void *)section->data;
		data->d_size = section->size;
		data->d_align = 1;
		section->index = elf_ndxscn(handle);
		end = offset + section->size;
	}
	return end;
}

static Elf64_Phdr segment_make(uint32_t type, uint64_t start, uint64_t size)
{
	return (Elf64_Phdr){ type, PF_R | (type == PT_LOAD ? PF_X : 0), start, start, start, size,
			     size, type == PT_LOAD ? IMAGE_PAGE : 4 };
}

int image_write(struct code_image *image, int fd)
{
	cleanup(contents_deinit) struct contents contents = { 0 };
	cleanup(elf_endp) Elf *elf = must_alloc(elf_begin(fd, ELF_C_WRITE, NULL));
	Elf64_Ehdr *header = must_alloc(elf64_newehdr(elf));
	const struct section *sections = contents.sections, *index = &sections[PART_FRAME_INDEX];

	contents_init(image, &contents);

	Elf64_Phdr *segments = must_alloc(elf64_newphdr(elf, index->size ? 3 : 2));
	segments[0] =
		segment_make(PT_LOAD, 0, sections[PART_TEXT].offset + sections[PART_TEXT].size);
	segments[1] = segment_make(PT_NOTE, NOTE_OFFSET, sections[PART_NOTE].size);
	if (index->size)
		segments[2] = segment_make(PT_GNU_EH_FRAME, index->offset, index->size);

	uint64_t end = elf_add_sections(elf, contents.sections);
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_DYN;
	header->e_machine = EM_X86_64;
	header->e_version = EV_CURRENT;
	header->e_phoff = sizeof(*header);
	header->e_shoff = roundup(end, sizeof(uint64_t));
	header->e_shstrndx = sections[PART_NAMES].index;
	elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
	errno = EIO;
	return elf_update(elf, ELF_C_WRITE) < 0 ? -errno : 0;
}

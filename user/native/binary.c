#include "native/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <gelf.h>

#include "arch/regs.h"

#define SECTION_BYTES_MAX (256U << 20)
#define FUNCTION_BYTES_MAX (1U << 20)

struct section {
	Elf_Scn *handle;
	GElf_Shdr header;
};

struct binary {
	Elf *elf;
	Dwarf_CFI *cfi;
	struct section text, rodata, data, frames, frame_index, symbols, symbol_names;
	struct section all_symbols, all_symbol_names, relocations;
};

static void binary_note_section(struct binary *binary, const char *name, struct section *section)
{
	if (section->header.sh_size > SECTION_BYTES_MAX || section->header.sh_type == SHT_NOBITS)
		return;
	if (strcmp(name, ".text") == 0)
		binary->text = *section;
	else if (strcmp(name, ".rodata") == 0)
		binary->rodata = *section;
	else if (strcmp(name, ".data") == 0)
		binary->data = *section;
	else if (strcmp(name, ".eh_frame") == 0)
		binary->frames = *section;
	else if (strcmp(name, ".eh_frame_hdr") == 0)
		binary->frame_index = *section;
	else if (strcmp(name, ".dynsym") == 0)
		binary->symbols = *section;
	else if (strcmp(name, ".dynstr") == 0)
		binary->symbol_names = *section;
	else if (strcmp(name, ".symtab") == 0)
		binary->all_symbols = *section;
	else if (strcmp(name, ".strtab") == 0)
		binary->all_symbol_names = *section;
	else if (strcmp(name, ".rela.dyn") == 0)
		binary->relocations = *section;
}

int binary_open(int fd, struct binary **ret)
{
	cleanup(binary_freep) struct binary *binary = xzalloc(sizeof(*binary));
	struct section section = {};
	GElf_Ehdr header;
	size_t names;

	binary->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(binary->elf, &header) || header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || elf_getshdrstrndx(binary->elf, &names))
		return -ENOEXEC;

	while ((section.handle = elf_nextscn(binary->elf, section.handle)) &&
	       gelf_getshdr(section.handle, &section.header)) {
		const char *name = elf_strptr(binary->elf, names, section.header.sh_name);

		if (name)
			binary_note_section(binary, name, &section);
	}
	*ret = take_ptr(binary);
	return 0;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	if (binary->cfi)
		dwarf_cfi_end(binary->cfi);
	elf_end(binary->elf);
	free(binary);
}

static struct cursor section_bytes(const struct section *section)
{
	Elf_Data *data = section->handle ? elf_rawdata(section->handle, NULL) : NULL;

	return data ? cursor_make(data->d_buf, data->d_size) : cursor_make(NULL, 0);
}

static const char *section_string(const struct section *section, uint64_t offset)
{
	struct cursor cursor = section_bytes(section);

	cursor_seek(&cursor, offset);
	return cursor_string(&cursor);
}

/* Compares `size` bytes of the name. */
static uint64_t symbols_search(struct cursor symbols, struct cursor names, const char *name,
			       size_t size)
{
	const uint8_t *bytes;

	while ((bytes = cursor_bytes(&symbols, sizeof(Elf64_Sym)))) {
		Elf64_Sym symbol;

		memcpy(&symbol, bytes, sizeof(symbol));
		if (!names.data || symbol.st_shndx == SHN_UNDEF ||
		    symbol.st_name + size > names.size ||
		    memcmp(names.data + symbol.st_name, name, size) != 0)
			continue;

		struct cursor rest = names;
		cursor_seek(&rest, symbol.st_name + strlen(name));
		if (!strchr(cursor_string(&rest) ?: ".", '.'))
			return symbol.st_value;
	}
	return 0;
}

uint64_t binary_export(struct binary *binary, const char *name)
{
	return symbols_search(section_bytes(&binary->symbols), section_bytes(&binary->symbol_names),
			      name, strlen(name) + 1);
}

uint64_t binary_symbol(struct binary *binary, const char *name)
{
	return symbols_search(section_bytes(&binary->all_symbols),
			      section_bytes(&binary->all_symbol_names), name, strlen(name) + 1);
}

uint64_t binary_symbol_by_prefix(struct binary *binary, const char *prefix)
{
	return symbols_search(section_bytes(&binary->all_symbols),
			      section_bytes(&binary->all_symbol_names), prefix, strlen(prefix));
}

uint64_t binary_text_shift(struct binary *binary)
{
	return binary->text.header.sh_addr - binary->text.header.sh_offset;
}

const char *binary_string(struct binary *binary, uint64_t address)
{
	return section_string(&binary->rodata, address - binary->rodata.header.sh_addr);
}

static const char *section_find_string(const struct section *section, const char *part)
{
	struct cursor strings = section_bytes(section);
	const uint8_t *found =
		strings.size ? memmem(strings.data, strings.size, part, strlen(part)) : NULL;

	if (!found)
		return NULL;

	const uint8_t *before = memrchr(strings.data, '\0', found - strings.data);
	return section_string(section, before ? before + 1 - strings.data : 0);
}

const char *binary_find_string(struct binary *binary, const char *part)
{
	return section_find_string(&binary->rodata, part)
		       ?: section_find_string(&binary->data, part);
}

void binary_find_string_uses(struct binary *binary, const char *const *texts, size_t count,
			     uint64_t *ret)
{
	struct cursor code = section_bytes(&binary->text), strings = section_bytes(&binary->rodata);
	cleanup(freep) unsigned *uses = xzalloc(count * sizeof(*uses));
	struct instruction insn;
	size_t at = 0;

	while (instruction_scan_address_global(code.data, code.size, binary->text.header.sh_addr,
					       &at, &insn)) {
		uint64_t offset = insn.target - binary->rodata.header.sh_addr;

		for (size_t i = 0; offset < strings.size && i < count; i++) {
			if (strings.data[offset] != (uint8_t)texts[i][0])
				continue;

			size_t length = strlen(texts[i]);
			bool is_whole = texts[i][length - 1] == '$';
			if (length <= strings.size - offset &&
			    memcmp(strings.data + offset, texts[i], length - is_whole) == 0 &&
			    !(is_whole && strings.data[offset + length - 1])) {
				ret[i] = insn.address;
				uses[i]++;
			}
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct code_walk walk = code_walk_from(binary, uses[i] == 1 ? ret[i] : 0);

		if (!code_walk_next(&walk))
			ret[i] = 0;
	}
}

uint64_t binary_next_code(struct binary *binary, const void *bytes, size_t size, uint64_t after)
{
	struct cursor code = section_bytes(&binary->text);
	uint64_t start = binary->text.header.sh_addr;

	cursor_seek(&code, after < start ? 0 : after + 1 - start);

	const uint8_t *found =
		cursor_left(&code) ? memmem(code.data + code.at, cursor_left(&code), bytes, size)
				   : NULL;
	return found ? start + (found - code.data) : 0;
}

uint64_t binary_find_code(struct binary *binary, const void *bytes, size_t size)
{
	uint64_t found = binary_next_code(binary, bytes, size, 0);

	return found && !binary_next_code(binary, bytes, size, found) ? found : 0;
}

bool binary_next_use(struct binary *binary, uint64_t target, struct instruction *insn)
{
	struct cursor code = section_bytes(&binary->text);
	uint64_t start = binary->text.header.sh_addr, end;
	size_t at = insn->length ? insn->address + insn->length - start : 0;

	while (target &&
	       (end = instruction_scan_reference(code.data, code.size, start, &at, target))) {
		struct code_walk walk =
			code_walk_from(binary, binary_function_entry(binary, end - 1));

		while (walk.next < end && code_walk_next(&walk))
			;
		if (walk.next == end && walk.insn.form != INSN_OTHER &&
		    walk.insn.target == target) {
			*insn = walk.insn;
			return true;
		}
	}
	return false;
}

struct cursor binary_bytes(struct binary *binary, uint64_t address)
{
	struct section section = {};

	while ((section.handle = elf_nextscn(binary->elf, section.handle)) &&
	       gelf_getshdr(section.handle, &section.header)) {
		if (section.header.sh_type != SHT_PROGBITS ||
		    !(section.header.sh_flags & SHF_ALLOC) ||
		    address - section.header.sh_addr >= section.header.sh_size ||
		    section.header.sh_size > SECTION_BYTES_MAX)
			continue;

		struct cursor bytes = section_bytes(&section);
		cursor_seek(&bytes, address - section.header.sh_addr);
		return bytes;
	}
	return (struct cursor){ .failed = true };
}

static bool relocations_next_pointer(struct cursor *relocations, Elf64_Rela *ret)
{
	const uint8_t *bytes;

	while ((bytes = cursor_bytes(relocations, sizeof(*ret)))) {
		memcpy(ret, bytes, sizeof(*ret));
		if (ELF64_R_TYPE(ret->r_info) == R_X86_64_RELATIVE)
			return true;
	}
	return false;
}

uint64_t binary_pointer(struct binary *binary, uint64_t address)
{
	struct cursor relocations = section_bytes(&binary->relocations);

	for (Elf64_Rela pointer; relocations_next_pointer(&relocations, &pointer);)
		if (pointer.r_offset == address)
			return pointer.r_addend;
	return 0;
}

static uint64_t pointers_search(struct binary *binary, uint64_t target, const char *text)
{
	struct cursor relocations = section_bytes(&binary->relocations);
	uint64_t found = 0;

	for (Elf64_Rela pointer; relocations_next_pointer(&relocations, &pointer);) {
		if (text ? strcmp(binary_string(binary, pointer.r_addend) ?: "", text) != 0
			 : (uint64_t)pointer.r_addend != target)
			continue;
		if (found)
			return 0;
		found = pointer.r_offset;
	}
	return found;
}

uint64_t binary_find_pointer(struct binary *binary, uint64_t target)
{
	return pointers_search(binary, target, NULL);
}

uint64_t binary_find_string_pointer(struct binary *binary, const char *text)
{
	return pointers_search(binary, 0, text);
}

/*
 * Finds where the FDE that holds `address` starts, and where the next does, in the linker's sorted
 * table. libdw searches that table too, but tells only the extent of one row of an FDE.
 */
static bool binary_function_bounds(struct binary *binary, uint64_t address, uint64_t *ret_start,
				   uint64_t *ret_end)
{
	static const uint8_t usual_head[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					      DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor table = section_bytes(&binary->frame_index);
	const uint8_t *head = cursor_bytes(&table, sizeof(usual_head) + 2 * sizeof(uint32_t));
	uint64_t text = binary->text.header.sh_addr;
	uint64_t start = 0, end = text + binary->text.header.sh_size;

	if (!head || memcmp(head, usual_head, sizeof(usual_head)) != 0 || address >= end)
		return false;
	while (cursor_left(&table) >= sizeof(uint64_t)) {
		uint64_t entry = binary->frame_index.header.sh_addr + (int32_t)cursor_u64(&table);

		if (entry > address) {
			end = entry < end ? entry : end;
			break;
		}
		start = entry;
	}
	*ret_start = start;
	*ret_end = end;
	return start && start >= text && end - start <= FUNCTION_BYTES_MAX;
}

uint64_t binary_function_entry(struct binary *binary, uint64_t address)
{
	cleanup(freep) Dwarf_Frame *frame = NULL;
	uint64_t start, end;
	Dwarf_Op *cfa;
	size_t count;

	/* Without that section, libdw 0.188 reads the whole file, and libelf leaks the rest. */
	if (!binary->cfi && binary->frames.handle)
		binary->cfi = dwarf_getcfi_elf(binary->elf);
	if (!binary_function_bounds(binary, address, &start, &end) ||
	    dwarf_cfi_addrframe(binary->cfi, start, &frame) || dwarf_frame_cfa(frame, &cfa, &count))
		return 0;

	/* At an entry, the return address is all that the function has on the stack. */
	bool is_entry = count == 1 && cfa->atom == DW_OP_bregx && cfa->number == DWARF_SP &&
			cfa->number2 == WORD_SIZE;
	return is_entry ? start : 0;
}

uint64_t binary_quick_site(struct binary *binary, uint64_t entry)
{
	struct code_walk walk = code_walk_from(binary, entry);
	struct cursor text = section_bytes(&binary->text);

	cursor_seek(&text, entry - binary->text.header.sh_addr);

	const uint8_t *code = cursor_bytes(&text, walk.end - entry);
	return entry + (code ? instruction_find_quick_site(code, walk.end - entry) : 0);
}

struct code_walk code_walk_from(struct binary *binary, uint64_t address)
{
	struct code_walk walk = { .binary = binary };

	if (!binary_function_bounds(binary, address, &walk.next, &walk.end))
		return (struct code_walk){};
	while (walk.next < address && code_walk_next(&walk))
		;
	return walk.next == address ? walk : (struct code_walk){};
}

bool code_walk_next(struct code_walk *walk)
{
	if (walk->next >= walk->end)
		return false;

	struct cursor code = section_bytes(&walk->binary->text);
	cursor_seek(&code, walk->next - walk->binary->text.header.sh_addr);
	if (!cursor_left(&code) ||
	    !instruction_decode(code.data + code.at, cursor_left(&code), walk->next, &walk->insn))
		return false;
	walk->next += walk->insn.length;
	return true;
}

uint64_t code_walk_target(struct code_walk *walk, enum instruction_form form, unsigned limit)
{
	return code_walk_find(walk, form, limit) ? walk->insn.target : 0;
}

bool code_walk_find(struct code_walk *walk, enum instruction_form form, unsigned limit)
{
	while (limit-- && code_walk_next(walk))
		if (walk->insn.form == form)
			return true;
	return false;
}

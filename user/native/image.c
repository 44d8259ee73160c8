#include "native/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/hash.h"
#include "native/debug_file.h"
#include "native/inflate.h"
#include "native/symbols.h"

#define PAGE_MASK (~0xfffULL)

struct cached_rules {
	uint64_t address;
	Dwarf_Frame *rules;
	UT_hash_handle hh;
};

struct image {
	struct image_origin origin;
	Dwfl *session;
	Dwfl_Module *module;
	Elf *elf;
	char *build_id;
	bool debug_file_sought;
	struct cached_rules *cache;
	struct symbols *symbols; /* NULL until one is asked for */
};

static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word link_crc, char **ret_path)
{
	struct image *image = *user;
	struct debug_wanted wanted = { image->build_id, link, link_crc, image->origin.path,
				       image->origin.root_fd };
	Dwarf_Addr bias;

	(void)name, (void)base, (void)file, (void)ret_path;
	/* A call once the DWARF is loaded asks for its dwz file, which libdw finds by itself. */
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
	if (!image->origin.search || image->debug_file_sought || bias != (Dwarf_Addr)-1)
		return -1;
	image->debug_file_sought = true;

	int fd = debug_file_open(image->origin.search, &wanted);
	return fd < 0 ? -1 : debug_file_inflate(fd);
}

int image_open(int fd, const struct image_origin *origin, struct image **ret)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
	cleanup(image_freep) struct image *image = xzalloc(sizeof(*image));
	cleanup(closep) int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	char magic[SELFMAG];
	GElf_Ehdr header;
	GElf_Addr bias;
	void **user;

	/* libdwfl would also unpack a compressed file, of any size. */
	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;

	image->origin = *origin;
	image->session = must_alloc(dwfl_begin(&callbacks));
	image->module = dwfl_report_elf(image->session, "module", "module", own_fd, 0, true);
	if (!image->module)
		return -ENOEXEC;
	(void)take_fd(own_fd); /* The session closes it. */
	dwfl_report_end(image->session, NULL, NULL);
	dwfl_module_info(image->module, &user, NULL, NULL, NULL, NULL, NULL, NULL);
	*user = image;

	image->elf = dwfl_module_getelf(image->module, &bias);
	if (!gelf_getehdr(image->elf, &header) || header.e_machine != EM_X86_64)
		return -ENOEXEC;
	image->build_id = elf_build_id(image->elf);
	*ret = take_ptr(image);
	return 0;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	hash_drain(entry, image->cache) {
		free(entry->rules);
		free(entry);
	}
	symbols_free(image->symbols);
	dwfl_end(image->session);
	free(image->build_id);
	free(image);
}

Elf *image_elf(struct image *image)
{
	return image->elf;
}

const char *image_build_id(const struct image *image)
{
	return image->build_id;
}

uint64_t image_first_address(struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return segment.p_vaddr & PAGE_MASK;
	return 0;
}

bool image_code_address(struct image *image, uint64_t file_offset, uint64_t *ret)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    file_offset >= (segment.p_offset & PAGE_MASK) &&
		    file_offset < segment.p_offset + segment.p_filesz) {
			*ret = file_offset + segment.p_vaddr - segment.p_offset;
			return true;
		}
	}
	return false;
}

static Dwarf_Frame *image_parse_rules(struct image *image, uint64_t address)
{
	Dwarf_Addr bias = 0;
	Dwarf_CFI *cfi = dwfl_module_eh_cfi(image->module, &bias);
	Dwarf_Frame *rules;

	if (dwarf_cfi_addrframe(cfi, address - bias, &rules) == 0)
		return rules;
	cfi = image->origin.search ? dwfl_module_dwarf_cfi(image->module, &bias) : NULL;
	return dwarf_cfi_addrframe(cfi, address - bias, &rules) == 0 ? rules : NULL;
}

Dwarf_Frame *image_unwind_rules(struct image *image, uint64_t address)
{
	struct cached_rules *entry;

	HASH_FIND(hh, image->cache, &address, sizeof(address), entry);
	if (!entry) {
		entry = xzalloc(sizeof(*entry));
		entry->address = address;
		entry->rules = image_parse_rules(image, address);
		HASH_ADD(hh, image->cache, address, sizeof(address), entry);
	}
	return entry->rules;
}

const char *image_symbol(struct image *image, uint64_t address, uint64_t *ret_start)
{
	if (!image->symbols)
		image->symbols = symbols_new(image->module);
	return symbols_find(image->symbols, address, ret_start);
}

uint64_t image_find_symbol(struct image *image, const char *name)
{
	int count = dwfl_module_getsymtab(image->module);
	GElf_Addr address;
	GElf_Word section;
	GElf_Sym symbol;

	for (int i = 0; i < count; i++) {
		const char *found = dwfl_module_getsym_info(image->module, i, &symbol, &address,
							    &section, NULL, NULL);

		if (found && section != SHN_UNDEF && strcmp(found, name) == 0)
			return address;
	}
	return 0;
}

Dwarf *image_dwarf(struct image *image, uint64_t *ret_bias)
{
	return image->origin.search ? dwfl_module_getdwarf(image->module, ret_bias) : NULL;
}

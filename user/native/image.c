#include "native/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/broker.h"
#include "base/hash.h"
#include "base/text.h"
#include "native/debug_file.h"
#include "native/inflate.h"
#include "native/preload.h"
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
	int debug_fd;
	bool dwarf_sought;
	Dwarf *dwarf;
	Dwarf *shared; /* what dwz has moved out of it, if libdw may not look for that */
	int shared_fd;
	Dwarf_Addr dwarf_bias;
	struct inflated *inflated;
	struct cached_rules *cache;
	struct symbols *symbols; /* NULL until one is asked for */
};

/* The descriptor stays the image's. It is negative if there is no such file. */
static int image_debug_file(struct image *image)
{
	struct debug_wanted wanted = { .build_id = image->build_id,
				       .module_path = image->origin.path,
				       .root_fd = image->origin.root_fd };

	if (image->origin.search && !image->debug_file_sought) {
		wanted.link = dwelf_elf_gnu_debuglink(image->elf, &wanted.link_crc);
		image->debug_fd = debug_file_open(image->origin.search, &wanted);
		image->debug_file_sought = true;
	}
	return image->debug_fd;
}

static int find_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word link_crc, char **ret_path)
{
	Dwarf_Addr bias;

	(void)name, (void)base, (void)file, (void)link, (void)link_crc, (void)ret_path;
	/* A call once the DWARF is loaded asks for its dwz file, which is found elsewhere. */
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);

	int fd = bias == (Dwarf_Addr)-1 ? image_debug_file(*user) : -1;
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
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

	image->debug_fd = image->shared_fd = -1;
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
	inflated_free(image->inflated);
	closep(&image->debug_fd);
	dwfl_end(image->session);
	dwarf_end(image->shared);
	closep(&image->shared_fd);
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

static uint64_t elf_first_address(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return segment.p_vaddr & PAGE_MASK;
	return 0;
}

uint64_t image_first_address(struct image *image)
{
	return elf_first_address(image->elf);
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
	cfi = dwarf_getcfi(image_dwarf(image, &bias));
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

static bool elf_has_dwarf(Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (name &&
		    (text_starts_with(name, ".debug_info") ||
		     text_starts_with(name, ".debug_frame") || text_starts_with(name, ".zdebug_")))
			return true;
	}
	return false;
}

static struct inflated *image_inflate(struct image *image)
{
	if (elf_has_dwarf(image->elf))
		return inflated_new(image->elf);

	Elf *elf = elf_begin(image_debug_file(image), ELF_C_READ_MMAP, NULL);
	/* libdwfl knows how to match a module that prelink has moved. */
	struct inflated *inflated =
		elf_first_address(elf) == image_first_address(image) ? inflated_new(elf) : NULL;
	elf_end(elf);
	return inflated;
}

static Dwarf *image_load_dwarf(struct image *image)
{
	Dwarf *preloaded = preload_find(image->origin.search->preload, image->build_id);

	if (preloaded)
		return preloaded;
	image->inflated = image_inflate(image);
	return image->inflated ? inflated_dwarf(image->inflated)
			       : dwfl_module_getdwarf(image->module, &image->dwarf_bias);
}

static void image_load_shared(struct image *image)
{
	const char *path = NULL;
	const void *id = NULL;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(image->dwarf, &path, &id);
	cleanup(freep) char *build_id = build_id_text(id, size);
	const struct debug_wanted wanted = { build_id, .module_path = image->origin.path,
					     .root_fd = image->origin.root_fd };

	if (!build_id)
		return;
	image->shared_fd = debug_file_open_shared(image->origin.search, &wanted, path);
	image->shared = image->shared_fd < 0 ? NULL : dwarf_begin(image->shared_fd, DWARF_C_READ);
	if (image->shared)
		dwarf_setalt(image->dwarf, image->shared);
}

Dwarf *image_dwarf(struct image *image, uint64_t *ret_bias)
{
	if (image->origin.search && !image->dwarf_sought)
		image->dwarf = image_load_dwarf(image);
	if (image->dwarf && !image->dwarf_sought && fd_is_broker(image->origin.root_fd))
		image_load_shared(image);
	image->dwarf_sought = true;
	*ret_bias = image->dwarf_bias;
	return image->dwarf;
}

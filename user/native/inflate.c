#include "native/inflate.h"

#include <gelf.h>
#include <libdeflate.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"
#include "base/vec.h"

#define INFLATED_MAX (1ULL << 30)
#define ALIGNMENT 16

struct section {
	Elf64_Shdr header; /* as it is to be */
	const uint8_t *bytes;
	size_t packed_size; /* 0 if `bytes` are not packed */
};

struct plan {
	Elf *elf;
	VEC(struct section) sections;
	size_t size;
	bool has_packed;
};

static void plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->sections);
	elf_end(plan->elf);
}

/* Returns the offset of new room in the file. */
static size_t plan_reserve(struct plan *plan, size_t size)
{
	size_t offset = plan->size;

	plan->size += (size + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
	return offset;
}

static bool section_read_packing(struct section *section)
{
	Elf64_Chdr packing;

	if (section->header.sh_size <= sizeof(packing))
		return false;
	memcpy(&packing, section->bytes, sizeof(packing));
	section->bytes += sizeof(packing);
	section->packed_size = section->header.sh_size - sizeof(packing);
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->header.sh_size = packing.ch_size;
	section->header.sh_addralign = packing.ch_addralign;
	return packing.ch_type == ELFCOMPRESS_ZLIB;
}

static bool plan_add_section(struct plan *plan, Elf_Scn *handle, size_t names)
{
	const Elf_Data *data = elf_rawdata(handle, NULL);
	struct section section = { .bytes = data ? data->d_buf : NULL };
	const char *name = gelf_getshdr(handle, &section.header)
				   ? elf_strptr(plan->elf, names, section.header.sh_name)
				   : NULL;

	if (!name)
		return false;
	/* The locations of variables, and macros. */
	if (!section.bytes || text_starts_with(name, ".debug_loc") ||
	    text_starts_with(name, ".debug_mac")) {
		section.header.sh_type = SHT_NOBITS;
		section.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		section.bytes = NULL;
	} else {
		/* libdw resolves a relative link to a dwz file from the folder of the descriptor.
		 */
		if ((strcmp(name, ".gnu_debugaltlink") == 0 && data->d_size &&
		     *section.bytes != '/') ||
		    (section.header.sh_flags & SHF_COMPRESSED && !section_read_packing(&section)) ||
		    section.header.sh_size > INFLATED_MAX)
			return false;
		section.header.sh_offset = plan_reserve(plan, section.header.sh_size);
		plan->has_packed |= section.packed_size > 0;
	}
	vec_push(&plan->sections, section);
	return plan->size <= INFLATED_MAX;
}

/* False if the file is better left as it is. */
static bool plan_make(struct plan *plan, Elf64_Ehdr *header)
{
	if (!gelf_getehdr(plan->elf, header) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_phnum == PN_XNUM)
		return false;
	plan_reserve(plan, sizeof(*header));
	header->e_phoff = plan_reserve(plan, header->e_phnum * sizeof(Elf64_Phdr));
	header->e_shoff = plan_reserve(plan, header->e_shnum * sizeof(Elf64_Shdr));
	for (size_t i = 1; i < header->e_shnum; i++)
		if (!plan_add_section(plan, elf_getscn(plan->elf, i), header->e_shstrndx))
			return false;
	return plan->has_packed;
}

DEFINE_CLEANUP(struct libdeflate_decompressor *, libdeflate_free_decompressor)

static bool plan_write(const struct plan *plan, const Elf64_Ehdr *header, uint8_t *file)
{
	cleanup(libdeflate_free_decompressorp) struct libdeflate_decompressor *inflater =
		must_alloc(libdeflate_alloc_decompressor());
	Elf64_Shdr *table = (Elf64_Shdr *)(file + header->e_shoff);

	memcpy(file, header, sizeof(*header));
	for (int i = 0; i < header->e_phnum; i++)
		if (!gelf_getphdr(plan->elf, i, (Elf64_Phdr *)(file + header->e_phoff) + i))
			return false;
	vec_foreach(section, &plan->sections) {
		*++table = section->header;
		if (!section->bytes)
			continue;
		if (!section->packed_size)
			memcpy(file + table->sh_offset, section->bytes, table->sh_size);
		else if (libdeflate_zlib_decompress(inflater, section->bytes, section->packed_size,
						    file + table->sh_offset, table->sh_size, NULL))
			return false;
	}
	return true;
}

/* Returns a descriptor, or -1. */
static int file_inflate(int fd)
{
	cleanup(plan_deinit) struct plan plan = { .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	Elf64_Ehdr header;

	if (!plan_make(&plan, &header))
		return -1;

	cleanup(closep) int copy = memfd_create("debug", MFD_CLOEXEC);
	if (copy < 0 || ftruncate(copy, (off_t)plan.size))
		return -1;

	void *file =
		mmap(NULL, plan.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, copy, 0);
	if (file == MAP_FAILED)
		return -1;

	bool written = plan_write(&plan, &header, file);
	munmap(file, plan.size);
	return written ? take_fd(copy) : -1;
}

int debug_file_inflate(int fd)
{
	int copy = file_inflate(fd);

	if (copy < 0)
		return fd;
	close(fd);
	return copy;
}

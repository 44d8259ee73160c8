/* The result is a small ELF file in memory, with the DWARF sections alone. */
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

struct inflated {
	void *file;
	size_t size;
	Elf *elf;
	Dwarf *dwarf;
};

struct section {
	Elf64_Shdr header; /* as it is to be */
	const uint8_t *bytes;
	size_t packed_size; /* 0 if `bytes` are not packed */
};

struct plan {
	Elf64_Ehdr header;
	VEC(struct section) sections;
	size_t size;
	bool has_packed;
};

static void plan_deinit(struct plan *plan)
{
	vec_deinit(&plan->sections);
}

/* Returns the offset of new room in the file. */
static size_t plan_reserve(struct plan *plan, size_t size)
{
	size_t offset = plan->size;

	plan->size += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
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

static bool plan_add_section(struct plan *plan, Elf_Scn *handle, const Elf64_Shdr *header)
{
	const Elf_Data *data = elf_rawdata(handle, NULL);
	struct section section = { *header, data ? data->d_buf : NULL, 0 };

	if (!section.bytes ||
	    (header->sh_flags & SHF_COMPRESSED && !section_read_packing(&section)) ||
	    section.header.sh_size > INFLATED_MAX)
		return false;
	section.header.sh_offset = plan_reserve(plan, section.header.sh_size);
	plan->has_packed |= section.packed_size > 0;
	vec_push(&plan->sections, section);
	return plan->size <= INFLATED_MAX;
}

static bool section_is_read(const char *name)
{
	return text_starts_with(name, ".debug_") && !text_starts_with(name, ".debug_loc") &&
	       !text_starts_with(name, ".debug_mac");
}

/* libdw looks for a dwz file with a relative path beside the file that it was given. */
static bool plan_add_link(struct plan *plan, Elf_Scn *handle, const Elf64_Shdr *header)
{
	return header->sh_size && !(header->sh_flags & SHF_COMPRESSED) &&
	       plan_add_section(plan, handle, header) &&
	       *plan->sections.items[plan->sections.count - 1].bytes == '/';
}

static bool plan_make(struct plan *plan, Elf *elf)
{
	Elf64_Ehdr *file = &plan->header;
	Elf64_Shdr header;

	if (!gelf_getehdr(elf, file) || file->e_ident[EI_CLASS] != ELFCLASS64 ||
	    file->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	plan_reserve(plan, sizeof(*file));

	Elf_Scn *names = elf_getscn(elf, file->e_shstrndx);
	if (!gelf_getshdr(names, &header) || !plan_add_section(plan, names, &header))
		return false;
	for (size_t i = 1; i < file->e_shnum; i++) {
		Elf_Scn *handle = elf_getscn(elf, i);
		const char *name = gelf_getshdr(handle, &header)
					   ? elf_strptr(elf, file->e_shstrndx, header.sh_name)
					   : NULL;

		if (!name || (section_is_read(name) && !plan_add_section(plan, handle, &header)) ||
		    (strcmp(name, ".gnu_debugaltlink") == 0 &&
		     !plan_add_link(plan, handle, &header)))
			return false;
	}
	file->e_phoff = file->e_phnum = 0;
	file->e_shstrndx = 1;
	file->e_shnum = plan->sections.count + 1;
	file->e_shoff = plan_reserve(plan, (plan->sections.count + 1) * sizeof(header));
	return plan->has_packed;
}

DEFINE_CLEANUP(struct libdeflate_decompressor *, libdeflate_free_decompressor)

static bool plan_write(const struct plan *plan, uint8_t *file)
{
	cleanup(libdeflate_free_decompressorp) struct libdeflate_decompressor *inflater =
		must_alloc(libdeflate_alloc_decompressor());
	Elf64_Shdr *entry = (Elf64_Shdr *)(file + plan->header.e_shoff);

	memcpy(file, &plan->header, sizeof(plan->header));
	vec_foreach(section, &plan->sections) {
		*++entry = section->header;
		if (!section->packed_size)
			memcpy(file + entry->sh_offset, section->bytes, entry->sh_size);
		else if (libdeflate_zlib_decompress(inflater, section->bytes, section->packed_size,
						    file + entry->sh_offset, entry->sh_size, NULL))
			return false;
	}
	return true;
}

void inflated_free(struct inflated *inflated)
{
	if (!inflated)
		return;
	dwarf_end(inflated->dwarf);
	elf_end(inflated->elf);
	munmap(inflated->file, inflated->size);
	free(inflated);
}
DEFINE_CLEANUP(struct inflated *, inflated_free)

struct inflated *inflated_new(Elf *elf)
{
	cleanup(plan_deinit) struct plan plan = { 0 };

	if (!plan_make(&plan, elf))
		return NULL;

	void *file =
		mmap(NULL, plan.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (file == MAP_FAILED)
		return NULL;
	madvise(file, plan.size, MADV_HUGEPAGE);
	madvise(file, plan.size, MADV_POPULATE_WRITE);

	cleanup(inflated_freep) struct inflated *inflated = xzalloc(sizeof(*inflated));
	*inflated = (struct inflated){ .file = file, .size = plan.size };
	if (!plan_write(&plan, file))
		return NULL;
	inflated->elf = elf_memory(file, plan.size);
	inflated->dwarf = dwarf_begin_elf(inflated->elf, DWARF_C_READ, NULL);
	return inflated->dwarf ? take_ptr(inflated) : NULL;
}

Dwarf *inflated_dwarf(const struct inflated *inflated)
{
	return inflated->dwarf;
}

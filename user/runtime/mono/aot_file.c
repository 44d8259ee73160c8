/* Does what the dynamic linker would for mono_aot_file_info, and reads the list of assemblies. */
#include "runtime/mono/aot_file.h"

#include <errno.h>
#include <gelf.h>
#include <strings.h>

#include "ecma/metadata.h"

#define INFO_SYMBOL "mono_aot_file_info"
#define VERSION_MONO_6_8 171
#define VERSION_MONO_6_12 172

#define FLAG_LLVM 1
#define FLAG_SEPARATE_DATA 64

#define SEGMENTS_MAX 64
#define EXPORTS_MAX 4096
#define EXPORT_NAME_MAX 256
#define DEPENDENCIES_MAX 4096
#define UNWIND_OPS_MAX 65536

static void read_segments(struct aot_file *file, Elf *elf, const uint8_t *data, size_t size)
{
	GElf_Phdr header;

	for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || header.p_offset > size ||
		    header.p_filesz > size - header.p_offset)
			continue;
		vec_push(&file->segments,
			 (struct aot_segment){ header.p_vaddr, cursor_make(data + header.p_offset,
									   header.p_filesz) });
	}
}

static Elf_Data *find_section(Elf *elf, uint32_t type, GElf_Shdr *ret_header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, ret_header) && ret_header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

static void read_exports(struct aot_file *file, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *symbols = find_section(elf, SHT_DYNSYM, &header);
	GElf_Sym symbol;

	for (int i = 0; symbols && i < EXPORTS_MAX && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && symbol.st_shndx != SHN_UNDEF)
			vec_push(&file->exports,
				 (struct aot_export){ must_alloc(strndup(name, EXPORT_NAME_MAX)),
						      symbol.st_value, symbol.st_size });
	}
}

/* Finds the ELF address of mono_aot_file_info. */
static int locate_info(struct aot_file *file, Elf *elf, const uint8_t *data, size_t size,
		       uint64_t *ret)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64)
		return -ENOENT;
	read_exports(file, elf);

	const struct aot_export *info = aot_file_export(file, INFO_SYMBOL);

	if (!info)
		return -ENOENT;
	read_segments(file, elf, data, size);
	*ret = info->address;
	return 0;
}

static void relocate_info(struct aot_file_info *info, Elf *elf, uint64_t address)
{
	GElf_Shdr header;
	Elf_Data *relocations = find_section(elf, SHT_RELA, &header);
	GElf_Rela relocation;

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		uint64_t offset = relocation.r_offset - address;

		if (GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE &&
		    offset <= sizeof(*info) - sizeof(uint64_t))
			memcpy((uint8_t *)info + offset, &relocation.r_addend, sizeof(uint64_t));
	}
}

static int read_dependencies(struct aot_file *file)
{
	struct cursor table = aot_file_at(file, file->info.image_table);
	uint32_t count = cursor_u32(&table);

	if (table.failed || count > DEPENDENCIES_MAX)
		return -EBADMSG;
	while (count--) {
		struct aot_dependency dependency = { 0 };

		dependency.name = cursor_string(&table);
		dependency.mvid = cursor_string(&table);
		cursor_string(&table); /* the culture */
		cursor_string(&table); /* the public key token */
		/* The flags and the four parts of the version, aligned to 8. */
		cursor_bytes(&table, -table.at % 8 + 5 * sizeof(uint32_t));
		if (table.failed)
			return -EBADMSG;
		vec_push(&file->dependencies, dependency);
	}
	return 0;
}

/* The list is in order of first use, so the image's own assembly may be anywhere, or absent. */
static int find_own_assembly(struct aot_file *file)
{
	struct cursor name = aot_file_at(file, file->info.assembly_name);
	struct cursor mvid = aot_file_at(file, file->info.assembly_guid);
	struct aot_dependency own = { .name = cursor_string(&name), .mvid = cursor_string(&mvid) };

	if (!own.name || !own.mvid)
		return -EBADMSG;
	for (file->own = 0; file->own < file->dependencies.count; file->own++)
		if (!strcmp(file->dependencies.items[file->own].mvid, own.mvid))
			return 0;
	vec_push(&file->dependencies, own);
	return 0;
}

int aot_file_init(struct aot_file *file, Elf *elf, const uint8_t *data, size_t size)
{
	uint64_t address;
	int err = locate_info(file, elf, data, size, &address);

	if (err)
		return err;

	struct cursor at = aot_file_at(file, address);
	struct cursor whole = at;
	uint32_t version = cursor_u32(&at);
	const uint8_t *info = cursor_bytes(&whole, sizeof(file->info));

	if (!at.failed && version != VERSION_MONO_6_8 && version != VERSION_MONO_6_12)
		return -EPROTONOSUPPORT;
	if (!info)
		return -EBADMSG;
	memcpy(&file->info, info, sizeof(file->info));
	if (file->info.flags & (FLAG_LLVM | FLAG_SEPARATE_DATA))
		return -EOPNOTSUPP;
	relocate_info(&file->info, elf, address);
	return read_dependencies(file) ?: find_own_assembly(file);
}

void aot_file_deinit(struct aot_file *file)
{
	vec_foreach(export, &file->exports)
		free(export->name);
	vec_deinit(&file->exports);
	vec_deinit(&file->segments);
	vec_deinit(&file->dependencies);
}

int aot_file_version(Elf *elf, const uint8_t *data, size_t size, uint32_t *ret)
{
	cleanup(aot_file_deinit) struct aot_file file = { 0 };
	uint64_t address;
	int err = locate_info(&file, elf, data, size, &address);

	if (err)
		return err;

	struct cursor info = aot_file_at(&file, address);
	uint32_t version = cursor_u32(&info);

	if (info.failed)
		return -EBADMSG;
	*ret = version;
	return 0;
}

struct cursor aot_file_at(const struct aot_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const struct aot_segment *segment = &file->segments.items[i];
		uint64_t offset = address - segment->address;

		if (address && offset < segment->bytes.size)
			return cursor_make(segment->bytes.data + offset,
					   segment->bytes.size - offset);
	}
	return (struct cursor){ .failed = true };
}

const struct aot_export *aot_file_export(const struct aot_file *file, const char *name)
{
	for (size_t i = 0; i < file->exports.count; i++)
		if (!strcmp(file->exports.items[i].name, name))
			return &file->exports.items[i];
	return NULL;
}

struct aot_dependency *aot_file_dependency(const struct aot_file *file, uint32_t index)
{
	return index < file->dependencies.count ? &file->dependencies.items[index] : NULL;
}

const struct assembly *aot_file_assembly(const struct aot_file *file,
					 struct aot_dependency *dependency)
{
	if (!dependency)
		return NULL;
	if (!dependency->asked) {
		const struct assembly *assembly =
			file->resolve(file->context, dependency->name, dependency->mvid);

		/* Another build's tokens would give wrong names. */
		if (assembly && !strcasecmp(assembly_mvid(assembly), dependency->mvid))
			dependency->assembly = assembly;
		dependency->asked = true;
	}
	return dependency->assembly;
}

uint64_t aot_file_call_target(const struct aot_file *file, uint64_t table, uint32_t index)
{
	uint64_t address = table + (uint64_t)index * AOT_CALL_SIZE;
	struct cursor call = aot_file_at(file, address);
	uint8_t opcode = cursor_u8(&call);
	int32_t distance = (int32_t)cursor_u32(&call);

	return opcode == 0xe8 && !call.failed ? address + AOT_CALL_SIZE + distance : 0;
}

int aot_file_unwind_ops(const struct aot_file *file, uint32_t offset, struct mono_code *code)
{
	struct cursor record = aot_file_at(file, file->info.unwind_info + offset);
	uint32_t size = aot_value(&record);
	const uint8_t *ops = cursor_bytes(&record, size);

	if (!ops || size > UNWIND_OPS_MAX)
		return -EBADMSG;
	code->unwind_ops = xmemdup(ops, size);
	code->unwind_size = size;
	return 0;
}

uint32_t aot_value(struct cursor *cursor)
{
	if (!cursor_left(cursor) || cursor->data[cursor->at] != 0xff)
		return blob_uint(cursor);
	cursor_u8(cursor);
	return __builtin_bswap32(cursor_u32(cursor));
}

/* The PE headers of an assembly: where its metadata and its debug directory are. */
#include "ecma/assembly.h"

#include <errno.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "ecma/metadata.h"

#define DOS_MAGIC 0x5a4d /* "MZ" */
#define DOS_PE_OFFSET 0x3c
#define PE_MAGIC 0x4550 /* "PE\0\0" */
#define PE32_PLUS_MAGIC 0x20b
#define SECTION_HEADER_SIZE 40
#define DIRECTORY_DEBUG 6
#define DIRECTORY_CLI 14
#define DEBUG_ENTRY_SIZE 28
#define DEBUG_CODEVIEW 2
#define DEBUG_EMBEDDED_PDB 17
#define CODEVIEW_MAGIC 0x53445352     /* "RSDS" */
#define EMBEDDED_PDB_MAGIC 0x4244504d /* "MPDB" */
#define EMBEDDED_PDB_MAX (128U << 20)
/* Minor versions. ReadyToRun files have a second CodeView entry, for native symbols. */
#define CODEVIEW_PORTABLE_VERSION 0x504d
#define EMBEDDED_PDB_VERSION 0x100

struct assembly {
	struct cursor file;
	struct cursor sections;
	struct cursor debug_directory;
	struct cursor native_header;
	struct metadata metadata;
	uint32_t entry_point;
	char mvid[GUID_TEXT_SIZE];
};

struct debug_entry {
	uint32_t time_stamp;
	struct cursor data;
};

static struct cursor slice(struct cursor whole, uint64_t offset, uint64_t size)
{
	cursor_seek(&whole, offset);
	const uint8_t *data = cursor_bytes(&whole, size);

	return data ? cursor_make(data, size) : (struct cursor){ .failed = true };
}

struct section {
	uint32_t address, size, offset; /* the last two in the file */
};

static bool sections_next(struct cursor *sections, struct section *ret)
{
	cursor_bytes(sections, 12);
	ret->address = cursor_u32(sections);
	ret->size = cursor_u32(sections);
	ret->offset = cursor_u32(sections);
	return cursor_bytes(sections, SECTION_HEADER_SIZE - 24);
}

struct cursor assembly_bytes(const struct assembly *assembly, uint32_t address)
{
	struct cursor sections = assembly->sections;

	for (struct section section; sections_next(&sections, &section);) {
		uint64_t into = (uint64_t)address - section.address, offset = section.offset + into;

		if (into < section.size)
			return slice(assembly->file, offset,
				     MIN(section.size - into, assembly->file.size - offset));
	}
	return (struct cursor){ .failed = true };
}

uint32_t assembly_address_of_offset(const struct assembly *assembly, uint64_t offset)
{
	struct cursor sections = assembly->sections;

	for (struct section section; sections_next(&sections, &section);)
		if (offset - section.offset < section.size)
			return section.address + (offset - section.offset);
	return 0;
}

/* Reads a relative virtual address and a size from `from`, and returns the bytes that they name. */
static struct cursor follow_directory(const struct assembly *assembly, struct cursor from,
				      size_t at)
{
	cursor_seek(&from, at);
	uint32_t address = cursor_u32(&from);
	uint32_t size = cursor_u32(&from);

	return size ? slice(assembly_bytes(assembly, address), 0, size)
		    : (struct cursor){ .failed = true };
}

/* Finds the section table and the data directories. */
static int read_pe_headers(struct assembly *assembly, struct cursor *ret_directories)
{
	struct cursor file = assembly->file;

	if (cursor_u16(&file) != DOS_MAGIC)
		return -ENOEXEC;
	cursor_seek(&file, DOS_PE_OFFSET);
	cursor_seek(&file, cursor_u32(&file));
	if (cursor_u32(&file) != PE_MAGIC)
		return -ENOEXEC;

	cursor_u16(&file); /* the machine */
	unsigned section_count = cursor_u16(&file);

	cursor_bytes(&file, 12);
	unsigned optional_size = cursor_u16(&file);

	cursor_u16(&file);
	size_t optional = file.at;
	unsigned directories = cursor_u16(&file) == PE32_PLUS_MAGIC ? 112 : 96;

	assembly->sections =
		slice(file, optional + optional_size, section_count * SECTION_HEADER_SIZE);
	if (assembly->sections.failed || optional_size < directories)
		return -EBADMSG;
	*ret_directories = slice(file, optional + directories, optional_size - directories);
	return 0;
}

bool assembly_may_start_with(const void *head, size_t size)
{
	struct cursor file = cursor_make(head, size);

	return cursor_u16(&file) == DOS_MAGIC;
}

int assembly_open(const uint8_t *data, size_t size, struct assembly **ret)
{
	cleanup(assembly_freep) struct assembly *assembly = xzalloc(sizeof(*assembly));
	struct cursor directories;

	assembly->file = cursor_make(data, size);
	int err = read_pe_headers(assembly, &directories);

	if (err)
		return err;
	assembly->debug_directory = follow_directory(assembly, directories, DIRECTORY_DEBUG * 8);

	struct cursor cli = follow_directory(assembly, directories, DIRECTORY_CLI * 8);

	if (cli.failed)
		return -ENOEXEC;

	struct cursor root = follow_directory(assembly, cli, 8);

	assembly->native_header = follow_directory(assembly, cli, 64);
	cursor_seek(&cli, 20);
	assembly->entry_point = cursor_u32(&cli);
	if (metadata_init(&assembly->metadata, root.data, root.size))
		return -EBADMSG;

	uint32_t index =
		metadata_cell(&assembly->metadata, token_make(TABLE_MODULE, 1), MODULE_MVID);
	const uint8_t *mvid = metadata_guid(&assembly->metadata, index);

	if (!mvid)
		return -EBADMSG;
	guid_format(mvid, assembly->mvid);
	*ret = take_ptr(assembly);
	return 0;
}

void assembly_free(struct assembly *assembly)
{
	free(assembly);
}

const char *assembly_name(const struct assembly *assembly)
{
	return metadata_cell_string(&assembly->metadata, token_make(TABLE_ASSEMBLY, 1),
				    ASSEMBLY_NAME);
}

const char *assembly_mvid(const struct assembly *assembly)
{
	return assembly->mvid;
}

bool assembly_has_entry_point(const struct assembly *assembly)
{
	return assembly->entry_point != 0;
}

struct cursor assembly_native_header(const struct assembly *assembly)
{
	return assembly->native_header;
}

const struct metadata *assembly_metadata(const struct assembly *assembly)
{
	return &assembly->metadata;
}

static int find_debug_entry(const struct assembly *assembly, uint32_t type, uint16_t minor_version,
			    struct debug_entry *ret)
{
	struct cursor entries = assembly->debug_directory;

	while (cursor_left(&entries) >= DEBUG_ENTRY_SIZE) {
		cursor_u32(&entries);
		uint32_t time_stamp = cursor_u32(&entries);

		cursor_u16(&entries);
		uint16_t entry_minor_version = cursor_u16(&entries);
		uint32_t entry_type = cursor_u32(&entries);
		uint32_t size = cursor_u32(&entries);

		cursor_u32(&entries);
		uint32_t offset = cursor_u32(&entries);

		if (entry_type == type && entry_minor_version == minor_version) {
			*ret = (struct debug_entry){ time_stamp,
						     slice(assembly->file, offset, size) };
			return 0;
		}
	}
	return -ENOENT;
}

int assembly_pdb_id(const struct assembly *assembly, uint8_t ret[PDB_ID_SIZE])
{
	struct debug_entry entry;
	int err = find_debug_entry(assembly, DEBUG_CODEVIEW, CODEVIEW_PORTABLE_VERSION, &entry);

	if (err)
		return err;

	uint32_t magic = cursor_u32(&entry.data);
	const uint8_t *guid = cursor_bytes(&entry.data, GUID_SIZE);

	if (magic != CODEVIEW_MAGIC || !guid)
		return -EBADMSG;
	memcpy(ret, guid, GUID_SIZE);
	memcpy(ret + GUID_SIZE, &entry.time_stamp, sizeof(entry.time_stamp));
	return 0;
}

int assembly_embedded_pdb(const struct assembly *assembly, uint8_t **ret, size_t *ret_size)
{
	struct debug_entry entry;
	int err = find_debug_entry(assembly, DEBUG_EMBEDDED_PDB, EMBEDDED_PDB_VERSION, &entry);

	if (err)
		return err;

	uint32_t magic = cursor_u32(&entry.data);
	uint32_t size = cursor_u32(&entry.data);

	if (magic != EMBEDDED_PDB_MAGIC || entry.data.failed)
		return -EBADMSG;
	if (size > EMBEDDED_PDB_MAX)
		return -EFBIG;

	cleanup(freep) uint8_t *pdb = xzalloc(size);
	z_stream stream = {
		.next_in = entry.data.data + entry.data.at,
		.avail_in = cursor_left(&entry.data),
		.next_out = pdb,
		.avail_out = size,
	};

	/* Negative window bits select raw deflate data. */
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return -ENOMEM;

	int status = inflate(&stream, Z_FINISH);

	inflateEnd(&stream);
	if (status != Z_STREAM_END || stream.avail_out)
		return -EBADMSG;
	*ret = take_ptr(pdb);
	*ret_size = size;
	return 0;
}

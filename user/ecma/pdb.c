/*
 * Portable PDB 1.0: metadata whose MethodDebugInformation table has one row for each MethodDef,
 * with a blob of delta-coded sequence points.
 */
#include "ecma/pdb.h"

#include <errno.h>

#include "base/strbuf.h"
#include "ecma/metadata.h"

struct pdb {
	struct metadata metadata;
	uint8_t *inflated; /* the bytes of an embedded PDB */
};

struct position {
	uint32_t document;
	uint32_t line; /* 0 before the first visible point */
};

int pdb_open(const uint8_t *data, size_t size, const struct assembly *assembly, struct pdb **ret)
{
	cleanup(pdb_freep) struct pdb *pdb = xzalloc(sizeof(*pdb));
	int err = metadata_init(&pdb->metadata, data, size);

	if (err)
		return err;
	if (pdb->metadata.pdb.size < PDB_ID_SIZE)
		return -ENOEXEC;

	uint8_t id[PDB_ID_SIZE];

	if (assembly_pdb_id(assembly, id) || memcmp(id, pdb->metadata.pdb.data, sizeof(id)) != 0)
		return -ESTALE;
	*ret = take_ptr(pdb);
	return 0;
}

int pdb_open_embedded(const struct assembly *assembly, struct pdb **ret)
{
	cleanup(freep) uint8_t *data = NULL;
	size_t size;
	int err = assembly_embedded_pdb(assembly, &data, &size);

	if (!err)
		err = pdb_open(data, size, assembly, ret);
	if (!err)
		(*ret)->inflated = take_ptr(data);
	return err;
}

void pdb_free(struct pdb *pdb)
{
	if (pdb)
		free(pdb->inflated);
	free(pdb);
}

/* A name is a separator followed by the blobs of its parts. */
static int read_document_name(const struct metadata *metadata, uint32_t row, char **ret)
{
	struct cursor parts =
		metadata_cell_blob(metadata, token_make(TABLE_DOCUMENT, row), DOCUMENT_NAME);
	const char separator[] = { (char)cursor_u8(&parts), '\0' };
	struct strbuf name = { 0 };

	for (unsigned count = 0; cursor_left(&parts); count++) {
		struct cursor part = metadata_blob(metadata, blob_uint(&parts));

		if (part.failed || count > STRBUF_MAX)
			return -EBADMSG;
		strbuf_add(&name, "%s%.*s", count ? separator : "", (int)part.size,
			   (const char *)part.data);
		if (name.overflowed)
			return -EBADMSG;
	}
	if (parts.failed)
		return -EBADMSG;
	*ret = xstrdup(name.text);
	return 0;
}

/* Reads the rest of a sequence point record. A hidden point, which has no extent, changes nothing.
 */
static void read_point(struct cursor *points, uint32_t document, struct position *position)
{
	uint32_t lines = blob_uint(points);
	uint32_t columns = blob_uint(points); /* signed if there are lines, but only 0 matters */

	if (!lines && !columns)
		return;
	position->line += position->line ? (uint32_t)blob_int(points) : blob_uint(points);
	position->document = document;
	blob_uint(points); /* the start column */
}

int pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset, char **ret_file,
		  uint32_t *ret_line)
{
	const struct metadata *metadata = &pdb->metadata;
	uint32_t row = token_make(TABLE_METHOD_DEBUG_INFORMATION, token_row(token));

	if (token_table(token) != TABLE_METHOD_DEF ||
	    !metadata_cell(metadata, row, METHOD_DEBUG_SEQUENCE_POINTS))
		return -ENOENT;

	struct cursor points = metadata_cell_blob(metadata, row, METHOD_DEBUG_SEQUENCE_POINTS);
	uint32_t document = metadata_cell(metadata, row, METHOD_DEBUG_DOCUMENT);
	struct position position = { 0 };
	uint64_t offset = 0;

	blob_uint(&points); /* the signature of the locals */
	if (!document)
		document = blob_uint(&points);

	for (bool first = true; cursor_left(&points); first = false) {
		uint32_t delta = blob_uint(&points);

		if (!first && !delta) {
			document = blob_uint(&points);
			continue;
		}
		/* As in Mono, code before the first point counts as part of it. */
		offset += delta;
		if (!first && offset > il_offset)
			break;
		read_point(&points, document, &position);
	}
	if (points.failed)
		return -EBADMSG;
	if (!position.line)
		return -ENOENT;

	int err = read_document_name(metadata, position.document, ret_file);

	if (!err)
		*ret_line = position.line;
	return err;
}

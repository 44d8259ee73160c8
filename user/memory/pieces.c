#include "memory/pieces.h"

#include "base/cursor.h"

#define PIECES_BYTES_MAX (256U << 20)

static int piece_compare(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (a->size < b->size) - (a->size > b->size);
}

/* Drops each piece that lies inside another, so that both starts and ends are in order. */
static void pieces_sort(struct pieces *pieces)
{
	uint64_t covered = 0;
	size_t kept = 0;

	if (pieces->index.count)
		qsort(pieces->index.items, pieces->index.count, sizeof(struct piece),
		      piece_compare);
	vec_foreach(piece, &pieces->index) {
		if (piece->address + piece->size <= covered)
			continue;
		covered = piece->address + piece->size;
		pieces->index.items[kept++] = *piece;
	}
	pieces->index.count = kept;
	pieces->sorted = true;
}

static size_t pieces_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct pieces *pieces = (struct pieces *)memory;

	if (!pieces->sorted)
		pieces_sort(pieces);

	const struct piece *piece = vec_floor(&pieces->index, address, address);
	if (!piece || address - piece->address >= piece->size)
		return 0;

	size_t skip = address - piece->address;
	if (size > piece->size - skip)
		size = piece->size - skip;
	memcpy(buffer, pieces->bytes + piece->offset + skip, size);
	return size;
}

static uint64_t pieces_skip(struct memory *memory, uint64_t address)
{
	struct pieces *pieces = (struct pieces *)memory;

	if (!pieces->sorted)
		pieces_sort(pieces);

	const struct piece *before = vec_floor(&pieces->index, address, address);
	size_t next = before ? before - pieces->index.items + 1 : 0;
	return next < pieces->index.count ? pieces->index.items[next].address : UINT64_MAX;
}

struct pieces *pieces_new(void)
{
	struct pieces *pieces = xzalloc(sizeof(*pieces));

	pieces->memory = (struct memory){ pieces_read, pieces_skip };
	return pieces;
}

void pieces_free(struct pieces *pieces)
{
	if (!pieces)
		return;
	vec_deinit(&pieces->index);
	free(pieces->bytes);
	free(pieces);
}

void pieces_add(struct pieces *pieces, uint64_t address, const void *data, uint32_t size)
{
	if (!size || size > PIECES_BYTES_MAX - pieces->size || address + size < address)
		return;
	if (pieces->size + size > pieces->capacity) {
		pieces->capacity = 2 * pieces->size + size;
		pieces->bytes = must_alloc(realloc(pieces->bytes, pieces->capacity));
	}
	memcpy(pieces->bytes + pieces->size, data, size);
	vec_push(&pieces->index, (struct piece){ address, size, pieces->size });
	pieces->size += size;
	pieces->sorted = false;
}

void pieces_add_record(struct pieces *pieces, const void *payload, size_t size)
{
	struct cursor cursor = cursor_make(payload, size);

	while (cursor_left(&cursor)) {
		uint64_t address = cursor_u64(&cursor);
		uint32_t length = cursor_u32(&cursor);
		const uint8_t *data = cursor_bytes(&cursor, length);

		if (data)
			pieces_add(pieces, address, data, length);
	}
}

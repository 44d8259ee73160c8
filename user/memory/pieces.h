/* Memory that BPF copied: scattered pieces, which may overlap. */
#pragma once

#include "base/vec.h"
#include "memory/memory.h"

struct piece {
	uint64_t address;
	uint32_t size;
	uint32_t offset; /* in `bytes` */
};

struct pieces {
	struct memory memory;
	VEC(struct piece) index;
	bool sorted;
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

struct pieces *pieces_new(void);
void pieces_free(struct pieces *pieces);
DEFINE_CLEANUP(struct pieces *, pieces_free)

void pieces_add(struct pieces *pieces, uint64_t address, const void *data, uint32_t size);

/* Adds what follows the head of a REC_MEMORY record. */
void pieces_add_record(struct pieces *pieces, const void *payload, size_t size);

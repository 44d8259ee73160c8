/* The tables in which a fake JVM describes itself, with the names that each JDK has. */
#pragma once

#include "heap.h"
#include "runtime/hotspot/layout.h"

struct table_entry {
	const char *name;
	struct field field;
	uint64_t address; /* of its row in the JVM's table */
};

struct jvm_tables {
	struct heap *heap;
	struct hotspot_build build; /* of a library that is loaded at HEAP_BASE */
	VEC(struct table_entry) entries;
};

/* The columns of a row, for fields and types alike. */
enum {
	COLUMN_OWNER = 0,
	COLUMN_NAME = 8,
	COLUMN_TYPE = 16,
	COLUMN_IS_STATIC = 24,
	COLUMN_OFFSET = 32, /* or a type's size */
	COLUMN_ADDRESS = 40,
	ROW_SIZE = 48,
};

void jvm_tables_init(struct heap *heap, unsigned major, struct jvm_tables *ret);
void jvm_tables_deinit(struct jvm_tables *tables);

/* `name` may be only the end of one, from its "::" on. A zeroed entry if this JDK lacks it. */
struct table_entry jvm_tables_find(const struct jvm_tables *tables, const char *name);

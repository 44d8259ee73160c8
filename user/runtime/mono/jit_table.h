/* The code that Mono's JIT made in one process, read from its MonoJitInfo records. */
#pragma once

#include "runtime/code_map.h"
#include "runtime/mono/build.h"
#include "runtime/mono/export.h"

struct jit_table {
	const struct runtime *runtime;
	struct code_map map;
	struct mono_export export;
	uint64_t root_domain; /* Environment.Exit frees it while its code is still on the stack */
};

void jit_table_init(const struct runtime *runtime, struct jit_table *ret);
void jit_table_deinit(struct jit_table *table);

/* Adds what every domain lists. False if some of it could not be read. */
bool jit_table_scan(struct jit_table *table, struct memory *memory);

/* Follows one of the sites that add or remove code. Takes over `copied`. */
void jit_table_update(struct jit_table *table, const struct rec_probe *hit, struct pieces *copied);

void jit_table_list_methods(struct jit_table *table, struct memory *memory,
			    struct method_visitor *visitor);

/* `files` supplies the names that BPF could not read, since their pages were not in memory. */
const struct mono_code *jit_table_find(struct jit_table *table, uint64_t address,
				       struct memory *files);

/* The container of an AOT image: its tables, found through the exported mono_aot_file_info. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "runtime/mono/aot.h"

/* Code is found through tables of `call rel32` instructions, which the linker fills in. */
#define AOT_CALL_SIZE 5
#define AOT_TRAMPOLINE_BLOCKS 6

/* MonoAotFileInfo on x86-64, the same in file versions 171 and 172. Pointers are ELF addresses. */
struct aot_file_info {
	uint32_t version;
	uint32_t padding;
	uint64_t unused_got_and_llvm[5];
	uint64_t code_start;
	uint64_t code_end;
	uint64_t method_addresses;
	uint64_t unused_llvm_unbox[2];
	uint64_t blob;
	uint64_t unused_class_and_method_info[3];
	uint64_t ex_info_offsets;
	uint64_t extra_method_info_offsets;
	uint64_t unused_hash_and_got_info[3];
	uint64_t image_table;
	uint64_t unused_weak_fields_and_end[2];
	uint64_t assembly_guid;
	uint64_t unused_runtime_version;
	uint64_t trampolines[AOT_TRAMPOLINE_BLOCKS];
	uint64_t unused_globals;
	uint64_t assembly_name;
	uint64_t plt;
	uint64_t plt_end;
	uint64_t unwind_info;
	uint64_t unbox_trampolines;
	uint64_t unbox_trampolines_end;
	uint64_t unbox_trampoline_addresses;
	uint32_t unused_got_and_plt_sizes[3];
	uint32_t method_count;
	uint32_t extra_method_count;
	uint32_t flags;
	uint32_t unused_options[26];
	uint32_t trampoline_counts[AOT_TRAMPOLINE_BLOCKS];
	uint32_t unused_got_bases[AOT_TRAMPOLINE_BLOCKS];
	uint32_t trampoline_sizes[AOT_TRAMPOLINE_BLOCKS];
};
_Static_assert(offsetof(struct aot_file_info, method_count) == 324, "Mono's layout");
_Static_assert(offsetof(struct aot_file_info, trampoline_sizes) == 488, "Mono's layout");

/* An assembly that the image was compiled against. */
struct aot_dependency {
	const char *name;
	const char *mvid;
	const struct assembly *assembly;
	bool asked;
};

struct aot_segment {
	uint64_t address;
	struct cursor bytes;
};

struct aot_export {
	char *name;
	uint64_t address;
	uint64_t size;
};

struct aot_file {
	struct aot_file_info info;
	VEC(struct aot_segment) segments;
	VEC(struct aot_export) exports;
	VEC(struct aot_dependency) dependencies;
	uint32_t own; /* the index of the image's own assembly */
	aot_assembly_resolver *resolve;
	void *context;
};

/* Fills a zeroed file, which needs aot_file_deinit() even after a failure. */
int aot_file_init(struct aot_file *file, Elf *elf, const uint8_t *data, size_t size);
void aot_file_deinit(struct aot_file *file);

/* The bytes from an ELF address to the end of its segment. */
struct cursor aot_file_at(const struct aot_file *file, uint64_t address);

const struct aot_export *aot_file_export(const struct aot_file *file, const char *name);

/* NULL if there is no such index. */
struct aot_dependency *aot_file_dependency(const struct aot_file *file, uint32_t index);

/* The assembly of a dependency, or NULL if that is NULL or its assembly cannot be had. */
const struct assembly *aot_file_assembly(const struct aot_file *file,
					 struct aot_dependency *dependency);

/* The address that entry `index` of a table of calls leads to, or 0. */
uint64_t aot_file_call_target(const struct aot_file *file, uint64_t table, uint32_t index);

/* Copies the unwind ops at an offset in the image's pool of them. */
int aot_file_unwind_ops(const struct aot_file *file, uint32_t offset, struct mono_code *code);

/* A compressed integer: as in ECMA-335 blobs, plus a five-byte form for large or negative ones. */
uint32_t aot_value(struct cursor *cursor);

/* One piece of Mono's generated code, as read from the JIT's tables or from an AOT image. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mono_code_kind {
	MONO_CODE_METHOD,
	MONO_CODE_WRAPPER,
	MONO_CODE_TRAMPOLINE,
};

/* Every pointer is owned, and NULL where the fact is unknown. */
struct mono_code {
	uint64_t start; /* in the process for JIT code; the ELF address for AOT code */
	uint32_t size;
	enum mono_code_kind kind;
	char *name;	/* as mono_method_full_name(method, TRUE) prints it */
	char *assembly; /* the simple name, such as "mscorlib" */
	char *mvid;	/* upper case with dashes, as Mono prints it */
	uint32_t token; /* the MethodDef, or 0 */

	uint8_t *unwind_ops; /* Mono's dialect of DWARF call frame instructions */
	uint32_t unwind_size;
	uint32_t epilog_size; /* where DW_CFA_mono_advance_loc leads, counted from the end; or 0 */

	uint8_t *seq_points; /* the entries alone, without the header */
	uint32_t seq_points_size;
	bool seq_points_have_debug_data;
};

void mono_code_free(struct mono_code *code);

/* The name that Mono prints after "(wrapper ", or NULL for a kind that it does not have. */
const char *mono_wrapper_kind_name(unsigned kind);

/* Finds the IL offset that Mono's own traces give for a native offset. */
bool mono_code_il_offset(const struct mono_code *code, uint32_t native_offset, uint32_t *ret);

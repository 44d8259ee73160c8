/* One piece of Mono's generated code, as read from the JIT's tables or from an AOT image. */
#pragma once

#include "ecma/symbol_file.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

enum mono_code_kind {
	MONO_CODE_METHOD,
	MONO_CODE_WRAPPER,
	MONO_CODE_TRAMPOLINE,
};

/* MonoWrapperType, the same in 6.8 and 6.12. */
enum mono_wrapper_kind {
	MONO_WRAPPER_NONE,
	MONO_WRAPPER_DELEGATE_INVOKE,
	MONO_WRAPPER_DELEGATE_BEGIN_INVOKE,
	MONO_WRAPPER_DELEGATE_END_INVOKE,
	MONO_WRAPPER_RUNTIME_INVOKE,
	MONO_WRAPPER_NATIVE_TO_MANAGED,
	MONO_WRAPPER_MANAGED_TO_NATIVE,
	MONO_WRAPPER_MANAGED_TO_MANAGED,
	MONO_WRAPPER_REMOTING_INVOKE,
	MONO_WRAPPER_REMOTING_INVOKE_WITH_CHECK,
	MONO_WRAPPER_XDOMAIN_INVOKE,
	MONO_WRAPPER_XDOMAIN_DISPATCH,
	MONO_WRAPPER_LDFLD,
	MONO_WRAPPER_STFLD,
	MONO_WRAPPER_SYNCHRONIZED,
	MONO_WRAPPER_DYNAMIC_METHOD,
	MONO_WRAPPER_CASTCLASS,
	MONO_WRAPPER_PROXY_ISINST,
	MONO_WRAPPER_STELEMREF,
	MONO_WRAPPER_UNBOX,
	MONO_WRAPPER_LDFLDA,
	MONO_WRAPPER_WRITE_BARRIER,
	MONO_WRAPPER_OTHER,
	MONO_WRAPPER_COMINTEROP_INVOKE,
	MONO_WRAPPER_COMINTEROP,
	MONO_WRAPPER_ALLOC,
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
DEFINE_CLEANUP(struct mono_code *, mono_code_free)

/* The name that Mono prints after "(wrapper ", or NULL for a kind that it does not have. */
const char *mono_wrapper_kind_name(unsigned kind);

/* Finds the IL offset that Mono's own traces give for a native offset. */
bool mono_code_il_offset(const struct mono_code *code, uint32_t native_offset, uint32_t *ret);

/* Appends the points that lie in the code, in order of address, for a table of all its lines. */
void mono_code_list_points(const struct mono_code *code, seq_point_list *points);

/* The bounds in a method's debug info: which offset in its IL each part of its code is for. */
#pragma once

#include "ecma/symbol_file.h"
#include "runtime/coreclr/code.h"

#define IL_OFFSET_NONE UINT32_MAX

/* In order of their native offsets. It stays empty if they cannot be read. */
void debug_info_list_points(const struct clr_code *code, const struct clr_layout *layout,
			    seq_point_list *points);

/* IL_OFFSET_NONE if the compiler kept no record of the address. */
uint32_t debug_info_il_offset(const struct clr_code *code, const struct clr_layout *layout,
			      uint64_t address);

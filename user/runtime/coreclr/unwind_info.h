/* The UNWIND_INFO of Windows on x86-64, with which CoreCLR describes all managed code. */
#pragma once

#include "base/bytes.h"
#include "runtime/coreclr/code.h"

enum step_result unwind_info_step(const struct clr_code *code, struct step *step);

/* Whether the address lies in a catch, finally or filter block that has a frame of its own. */
bool clr_code_is_funclet(const struct clr_code *code, uint64_t address);

/* Whether it is entered from a loop of another version of its method, and never by a call. */
bool clr_code_is_osr(const struct clr_code *code);

/* As DWARF call frame instructions. They do not follow an epilog. */
bool unwind_info_write_rules(const struct clr_code *code, struct bytes *out);

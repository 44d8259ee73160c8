/* Unwinds one native frame by its DWARF call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "target/step.h"

enum step_result cfi_step(Dwarf_Frame *rules, struct step *step);

/* Finds a fault that a runtime has made to look like a call, when no signal frame is left of it. */
#pragma once

#include "compose/scene.h"

/* Looks outwards from `regs`, as far as managed code, and takes the outermost. */
bool forged_call_find(const struct scene *scene, const struct captured_thread *thread,
		      const __u64 *regs, __u64 ret[DWARF_REGS]);

/*
 * Mono reads names straight from its mapped assemblies, which a core omits. A rebuilt one would
 * give other text at those places, so each is checked against the MVID in Mono's own heap.
 */
#pragma once

#include "runtime/runtime.h"

/* Call it before anything else reads the assemblies. */
void mono_refuse_stale_assemblies(const struct runtime *runtime, struct target *target,
				  struct memory *memory);

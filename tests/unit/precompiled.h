/* Reads all that jitscope ever reads of an assembly's ReadyToRun code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRECOMPILED_SAMPLE "framework/System.Collections.NonGeneric.dll"

/* How many methods got through each stage. */
struct precompiled_tally {
	unsigned listed, found_again, named, with_bounds, with_rules, unwound;
};

struct precompiled_tally precompiled_read(const void *data, size_t size, bool packs_bounds);

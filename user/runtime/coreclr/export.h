/* Hands CoreCLR's code to a sink: each method as the JIT makes it, and those of each image. */
#pragma once

#include "runtime/code_map.h"
#include "runtime/coreclr/build.h"

struct clr_export {
	struct code_map sent; /* so that a scan and a probe do not both tell of one method */
	size_t files_seen;
};

void clr_export_init(struct clr_export *export);
void clr_export_deinit(struct clr_export *export);

void clr_export_hit(struct clr_export *export, const struct runtime *runtime,
		    const struct rec_probe *hit, struct memory *copied);

/* As export_code() of runtime.h. */
void clr_export_look(struct clr_export *export, const struct runtime *runtime, bool is_last);

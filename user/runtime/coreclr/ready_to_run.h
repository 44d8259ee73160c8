/* The code that an assembly holds in the ReadyToRun format. All of it is read from the file. */
#pragma once

#include "ecma/assembly.h"
#include "runtime/coreclr/code.h"

struct ready_to_run;

/* `base` is where the assembly is loaded, and it must outlive the result. NULL if it has no code.
 */
struct ready_to_run *ready_to_run_new(const struct assembly *assembly, uint64_t base);
void ready_to_run_free(struct ready_to_run *image);
DEFINE_CLEANUP(struct ready_to_run *, ready_to_run_free)

/* False for a thunk. The token is 0 if the method is not known to be one of this assembly's. */
bool ready_to_run_find(struct ready_to_run *image, uint64_t address, struct clr_code *ret,
		       uint32_t *ret_token);

/* Likewise for each method in turn. False after the last; a damaged one has no size. */
bool ready_to_run_method(struct ready_to_run *image, size_t index, struct clr_code *ret,
			 uint32_t *ret_token);

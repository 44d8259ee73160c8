/* The entries of the methods that the JIT has compiled, for breakpoints. */
#pragma once

#include "runtime/runtime.h"

void clr_list_methods(struct runtime *runtime, struct memory *memory,
		      struct method_visitor *visitor);

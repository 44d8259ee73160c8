/* Reads an unhandled exception: its type, message, inner exceptions and where it was thrown. */
#pragma once

#include "runtime/runtime.h"

void mono_exception_explain(struct memory *memory, uint64_t exception,
			    struct runtime_verdict *verdict);

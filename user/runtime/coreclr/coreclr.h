/* The adapter for CoreCLR, the runtime of .NET. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops coreclr_ops;

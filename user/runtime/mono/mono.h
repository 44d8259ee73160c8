/* The adapter for Mono 6.8 and 6.12. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_ops mono_ops;

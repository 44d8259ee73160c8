/* The methods that have compiled code now, for breakpoints. */
#pragma once

#include "runtime/hotspot/jvm.h"

void jvm_list_methods(const struct jvm *jvm, struct memory *memory, struct method_visitor *visitor);

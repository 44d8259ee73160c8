/* Asks a JVM for a heap dump through its attach listener, as jmap does. */
#pragma once

#include "runtime/hotspot/jvm.h"

int jvm_dump_heap(const struct jvm *jvm, struct memory *memory, const struct heap_request *request);

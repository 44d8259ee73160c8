/* The JVM's performance counters, which jstat shows. -XX:-UsePerfData leaves none. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* The address of that counter's 64-bit value, or 0. */
uint64_t counter_find(const struct jvm *jvm, struct memory *memory, const char *name);

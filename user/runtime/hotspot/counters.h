/* The JVM's performance counters, which jstat shows. -XX:-UsePerfData leaves none. */
#pragma once

#include "counters/counter.h"
#include "runtime/hotspot/jvm.h"

#define COUNTER_BYTES_MAX (2 << 20)

#define GENERATIONS 2
#define SPACES_MAX 3 /* eden and two survivor spaces */

/* For a JVM that has made its second thread, and so its area of counters if it is to have one. */
void jvm_list_counters(const struct jvm *jvm, struct memory *memory, struct counter_set *set);

/* The address of that counter's 64-bit value, or 0. */
uint64_t counter_find(const struct jvm *jvm, struct memory *memory, const char *name);

/* The counters that `mono --stats` prints, an embedder's own, and some of the shared area's. */
#pragma once

#include "counters/counter.h"
#include "runtime/runtime.h"

/* Names that both this and the metrics use. */
#define MONO_CONTENTIONS "Lock contentions"
#define MONO_POOL_THREADS "Thread pool threads"
#define MONO_POOL_ITEMS "Thread pool work items"

void mono_list_counters(struct runtime *runtime, struct memory *memory, struct counter_set *set);

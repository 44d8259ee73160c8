/* What BPF copies of a JVM with each thread's stack: all that the other files here will read. */
#pragma once

#include "runtime/hotspot/thread_list.h"

/* `key_offset` leads from a thread pointer to the thread's record; 0 if that is unknown. */
void hotspot_write_recipes(const struct jvm *jvm, struct record_key key, struct recipe_book *ret);

/* Those of trace events alone, for a JVM of which only the layout is known. */
void hotspot_write_early_recipes(const struct jvm *jvm, struct recipe_book *ret);

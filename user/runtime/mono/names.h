/* Names from Mono's own structures, as mono_method_full_name() spells them. NULL if unreadable. */
#pragma once

#include "memory/memory.h"

char *mono_method_name(struct memory *memory, uint64_t method);

/* With its namespace and the classes around it, but no type arguments. */
char *mono_class_plain_name(struct memory *memory, uint64_t class);
char *mono_class_name(struct memory *memory, uint64_t class);

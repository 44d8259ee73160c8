/* Names from Mono's own structures, as mono_method_full_name() spells them. NULL if unreadable. */
#pragma once

#include "memory/memory.h"

char *mono_method_name(struct memory *memory, uint64_t method);
char *mono_class_name(struct memory *memory, uint64_t class);

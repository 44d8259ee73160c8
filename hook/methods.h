/* The methods that are traced, by the runtime's own id. Lookups take no lock, so none is freed. */
#pragma once

#include "link.h"

struct method {
	struct method *next;
	const void *id;
	struct method_match match;
	char *name;

	/* Only of a Java method. */
	char *signature;
	bool is_static, loops_to_start, returns_at_start;
};

/* Takes over the strings. It hides an earlier one of that id. NULL if memory is short. */
const struct method *methods_add(struct method method);
const struct method *methods_find(const void *id);

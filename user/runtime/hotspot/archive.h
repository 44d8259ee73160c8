/*
 * The class data sharing archive, which holds the JDK's own methods and names. BPF cannot read its
 * pages once they are evicted, so its file fills in. The JVM may have rewritten a pointer there;
 * the file's then leads to no method, and nothing is named.
 */
#pragma once

#include "target/target.h"

struct archive_memory {
	struct memory memory;
	const struct target *target;
};

bool archive_has_magic(const void *head, size_t size);
struct archive_memory archive_memory_make(const struct target *target);

/* C++ and Rust names. libiberty has a file of its own, since its header clashes with ours. */
#pragma once

/* Returns the malloc'ed readable name, or NULL if `symbol` is not mangled. */
char *demangle(const char *symbol);

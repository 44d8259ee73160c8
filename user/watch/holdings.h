/* The files that one process has mapped, and its root folder. */
#pragma once

#include "base/descriptors.h"
#include "base/hash.h"
#include "watch/files.h"
#include "watch/roots.h"

struct holding;

struct holdings {
	struct files *files;
	int proc_fd; /* not owned; negative if the process was gone when it was met */
	struct root root;
	struct holding *table;
	bool has_runtime;
};

/* Takes over `spare`, which serves if the process is gone. */
void holdings_init(struct files *files, int proc_fd, struct root spare, struct holdings *ret);
void holdings_deinit(struct holdings *holdings);

/* Opens the mapping's file unless it is held. NULL if that fails, or if it is mere data. */
const struct mapped_file *holdings_add(struct holdings *holdings, const struct mapping *mapping);

/* Call it after each whole list of mappings. It lets go of what the process has unmapped. */
void holdings_prune(struct holdings *holdings);

/* A new descriptor of a held file, or why there is none. It takes no lock, so a child may call it.
 */
int holdings_open(void *holdings, const struct mapping *mapping);

void holdings_list_descriptors(const struct holdings *holdings, fd_list *list);

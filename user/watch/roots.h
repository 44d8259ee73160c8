/*
 * The root folders of containers. One is held while the first process that was seen in it lives,
 * and a moment longer, so that its files can still be opened when a stranger there has crashed.
 * Any thread may call these.
 */
#pragma once

#include "kernel/kernel.h"

/* With the namespace go the mounts below the folder. Either may be negative. */
struct root {
	int fd, namespace_fd;
};

/* Has no folder if the process is gone. */
struct root root_open(int proc_fd);
void root_deinit(struct root *root);

struct roots *roots_new(struct kernel *kernel);
void roots_free(struct roots *roots);

void roots_add(struct roots *roots, uint64_t key, uint32_t pid);

/* New descriptors. It has no folder unless that one is held. Accepts NULL. */
struct root roots_open(struct roots *roots, uint64_t key);

/* Notes which of their processes have ended. True if roots_release(), which can block, is due. */
bool roots_review(struct roots *roots);
void roots_release(struct roots *roots);

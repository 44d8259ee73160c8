/* A living process's code and privately mapped files, from /proc/PID/maps. */
#pragma once

#include <stdbool.h>

#include "target/mapping.h"

/* The links in /proc/PID, which like the paths in `maps` are seen from the reader's root. */
struct maps_links {
	const char *exe;
	const char *root;
};

/*
 * Appends the mappings that BPF would list, but of a file's identity only the inode is set. Returns
 * false if the file cannot be read to its end.
 */
bool maps_read(FILE *file, const struct maps_links *links, mapping_list *mappings);

/* A device number as the kernel and `struct mapping` have it. */
uint32_t maps_device(dev_t device);

/* The malloc'ed path in the process's own root of a file that /proc names `listed`. */
char *maps_path(const char *listed, const char *root);

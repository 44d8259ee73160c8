/* A living process's address space, from /proc/PID/maps. */
#pragma once

#include <stdbool.h>

#include "target/mapping.h"

/* The links in /proc/PID, which like the paths in `maps` are seen from the reader's root. */
struct maps_links {
	const char *exe;
	const char *root;
};

struct area {
	uint64_t start;
	uint64_t end;
};

struct maps {
	VEC(struct area) areas;
	/* Those that BPF would list at a death, but of a file's identity only the inode is set. */
	mapping_list mappings;
};

/* Replaces what `maps` holds. Returns false if the file cannot be read to its end. */
bool maps_read(FILE *file, const struct maps_links *links, struct maps *maps);

/* Likewise, from the /proc folder of one of the process's living threads. */
bool maps_load(int thread_fd, struct maps *maps);
void maps_deinit(struct maps *maps);

/* The area that holds `address`, or NULL. */
const struct area *maps_find_area(const struct maps *maps, uint64_t address);

/* Opens the file of a mapping that the process still has. Returns a descriptor. */
int maps_open_file(int thread_fd, const struct mapping *mapping);

/* A device number as the kernel and `struct mapping` have it. */
uint32_t maps_device(dev_t device);

/* The malloc'ed path in the process's own root of a file that /proc names `listed`. */
char *maps_path(const char *listed, const char *root);

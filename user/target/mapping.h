/* A process's code, assemblies and privately mapped files, as BPF lists them. */
#pragma once

#include <stdint.h>

#include "base/shared.h"
#include "base/vec.h"

struct module;

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct file_id file;
	uint32_t device; /* the kernel's own number */
	uint32_t flags;	 /* enum mapping_flag */
	char *path;	 /* in the process's root; NULL if there is no file, or it is unknown */
	struct module *module; /* set while a target uses the list */
};

typedef VEC(struct mapping) mapping_list;

/* Joins the parts of a path that BPF has sent, last first. The result is malloc'ed, or NULL. */
char *path_from_parts(const void *parts, size_t size);

/* Decodes a REC_MAPPING record of `size` bytes, and appends it. */
void mapping_list_add(mapping_list *list, const struct rec_mapping *record, size_t size);
void mapping_list_deinit(mapping_list *list);

/* The address space that a report is about: its mappings, and the files behind them. */
#pragma once

#include "base/file.h"
#include "memory/memory.h"
#include "native/image.h"
#include "target/mapping.h"

/* One load of one file, or the vDSO. */
struct module {
	struct mapping *first;
	const struct mapping *code; /* its first executable mapping, or NULL */
	const char *path;
	uint64_t base;
	uint64_t bias; /* address minus ELF address; valid if there is an image */
	int error;     /* why the file could not be opened, or 0 */
	bool is_refused;
	struct file_view view; /* empty if it could not */
	struct image *image;   /* NULL unless it is ELF code */
};

/* For a runtime that can tell whether a data file is the one that the process had. */
void module_judge(struct module *module, bool is_right);

struct target_files {
	/*
	 * Returns a descriptor of the mapped file, proven to be that file; or a negative errno. It
	 * is asked for the vDSO only if that has MAPPING_FILE too.
	 */
	int (*open)(void *context, const struct mapping *mapping);
	void *context;
	int root_fd;
	const struct debug_search *search; /* NULL: use no debug or symbol file */
};

struct target {
	struct memory memory; /* what the files hold of the process's memory */
	struct target_files files;
	mapping_list *mappings;
	VEC(struct module *) modules;
};

/* Opens every mapped file. `mappings` must outlive the target. */
struct target *target_new(mapping_list *mappings, const struct target_files *files);
void target_free(struct target *target);
DEFINE_CLEANUP(struct target *, target_free)

const struct mapping *target_mapping(const struct target *target, uint64_t address);
struct module *target_module(const struct target *target, uint64_t address);
bool target_is_code(const struct target *target, uint64_t address);

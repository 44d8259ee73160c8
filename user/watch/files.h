/*
 * The programs, libraries and assemblies that watched processes map. Each is opened once and held
 * while a process uses it, so that deleting or replacing it costs no frames. None is examined
 * twice.
 */
#pragma once

#include "kernel/kernel.h"
#include "runtime/inspection.h"

struct files;

struct mapped_file {
	struct file_id id;
	uint64_t device;    /* as stat() has it */
	uint64_t head_hash; /* of its headers and build id; these three are the key */
	int fd;
	bool is_examined;
	const struct runtime_build *build; /* NULL unless it is a runtime */
	uint64_t first_cookie;		   /* of the build's sites, which are numbered in order */
};

struct files *files_new(struct kernel *kernel, struct probe_needs needs);
void files_free(struct files *files);

/* Takes over `fd`. Returns NULL for data that no report needs. `mapping` may be NULL. */
const struct mapped_file *files_adopt(struct files *files, int fd, const struct mapping *mapping);

/* For a file that can no longer be opened: the same one, if some process still holds it. */
const struct mapped_file *files_share(struct files *files, const struct mapping *mapping);

/* Finds out whether it is a runtime, or has recipes. That takes a fork, unless it has been done. */
void files_examine(struct files *files, const struct mapped_file *file, const char *path);

/* Whether the file has been overwritten with another build. */
bool mapped_file_has_changed(const struct mapped_file *file);

/* Gives back what files_share() or files_adopt() returned. NULL is ignored. */
void files_release(struct files *files, const struct mapped_file *file);

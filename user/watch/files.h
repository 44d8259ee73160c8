/*
 * The programs, libraries and assemblies that watched processes map. Each is opened once and held
 * while a process uses it, so that deleting or replacing it costs no frames. Each is examined once.
 */
#pragma once

#include "runtime/runtime.h"
#include "watch/kernel.h"

struct files;

struct mapped_file {
	struct file_id id;
	int fd;
	const struct runtime_build *build; /* NULL unless it is a runtime */
	uint64_t first_cookie;		   /* of the build's sites, which are numbered in order */
};

struct files *files_new(struct kernel *kernel);
void files_free(struct files *files);

/* The file, if some process holds it already. */
const struct mapped_file *files_share(struct files *files, const struct file_id *id);

/* Takes over `fd`. Returns NULL unless it is an ELF or PE file. */
const struct mapped_file *files_adopt(struct files *files, int fd);

/* Gives back what files_share() or files_adopt() returned. NULL is ignored. */
void files_release(struct files *files, const struct mapped_file *file);

/* Opens files that a target may have planted: only regular ones, and never through its links. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/shared.h"

/*
 * Opens an absolute path below `root_fd`, with no symlink on the way. Returns a descriptor. In a
 * sandbox, `root_fd` is the socket of a broker that does that.
 */
int file_open_in_root(int root_fd, const char *path);

/* Likewise, but links are followed as if `root_fd` were the root. */
int file_open_in_sysroot(int root_fd, const char *path);

/* Opens a path that the user or the kernel vouches for. Returns a descriptor. */
int file_open_regular(int dir_fd, const char *path);

/* Returns a descriptor of a file in memory that holds those bytes. */
int file_from_bytes(const void *data, size_t size);

int file_get_id(int fd, struct file_id *ret);
bool file_id_equal(const struct file_id *a, const struct file_id *b);

/* Keeps `fd` if it is the file `id`; else closes it and gives -ESTALE. Passes an error on. */
int file_require_id(int fd, const struct file_id *id);

/* A read-only mapping. Reading it raises SIGBUS if the file is cut short meanwhile. */
struct file_view {
	const uint8_t *data;
	size_t size;
};

int file_view_init(int fd, struct file_view *ret);

/* A copy, which nothing can cut short. -EFBIG past `size_max`, -ENODATA if empty. */
int file_view_copy(int fd, size_t size_max, struct file_view *ret);
void file_view_deinit(struct file_view *view);

/* Writes all of the bytes. */
int file_write(int fd, const void *data, size_t size);

/* For large temporary files: $TMPDIR, or else a folder that is on disk. */
const char *file_scratch_folder(void);

/* Returns the descriptor of a new file there, which has no name. */
int file_open_scratch(void);

/* Opens a folder, which it first makes if need be, with those above it. */
int folder_make(const char *path, mode_t mode);

/* The malloc'ed path at which execvp() would find `program`, or NULL. */
char *file_find_program(const char *program);

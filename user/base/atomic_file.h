/* Writes a file so that readers see all of it or none, whenever the writer dies. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define NO_GROUP ((gid_t)-1)

/* A new file of mode 0600, which is gone unless it is published. */
struct draft {
	int dir_fd; /* not owned */
	int fd;
	bool named;
	char name[32];
};

/* `draft` is to be ended even if this fails. */
int draft_init(int dir_fd, struct draft *draft);
void draft_deinit(struct draft *draft);

/* Gives it the name, in place of whatever had that. The caller may first sync it. */
int draft_publish(struct draft *draft, const char *name);

/*
 * Makes `line` and a newline the content of `name`, which only its owner and `readers` may
 * read. Whatever had that name, a symbolic link included, is replaced and not written through. Logs
 * nothing.
 */
int atomic_file_write(int dir_fd, const char *name, const char *line, gid_t readers);

/* Lets that group read an open file or folder. */
int file_share(int fd, gid_t readers);

/* Checks that a file with content can be made in the directory, and leaves none behind. */
int atomic_file_probe(int dir_fd);

/* Removes `name` if it is a temporary file that a killed writer left long ago. */
void atomic_file_sweep(int dir_fd, const char *name);

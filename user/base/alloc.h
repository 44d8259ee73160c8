/*
 * Allocation and scope guards. Every size that comes from a target is bounded before it gets
 * here, so a failed allocation means that the host is out of memory, and it ends the program.
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define cleanup(function) __attribute__((cleanup(function)))

/* Defines `function`p, the form of a destructor that cleanup() takes. */
#define DEFINE_CLEANUP(type, function)                            \
	static inline void function##p(__typeof__(type) *pointer) \
	{                                                         \
		if (*pointer)                                     \
			function(*pointer);                       \
	}

/* Moves a value out of a guarded variable. */
#define take_ptr(pointer)                               \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

#define take_fd(fd)                \
	({                         \
		int taken_ = (fd); \
		(fd) = -1;         \
		taken_;            \
	})

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* Returns `pointer`, or ends the program if it is NULL. */
void *must_alloc(void *pointer) __attribute__((returns_nonnull));

void *xzalloc(size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *data, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

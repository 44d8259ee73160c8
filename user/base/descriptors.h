/* This process's descriptors as a whole, and their way to another process. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

typedef VEC(int) fd_list;

/* For a forked child. It sorts `keep`, in which negative entries are ignored. */
void descriptors_close_others(fd_list *keep);

/* Sends `size` bytes through a socket, and with them `fd` unless that is negative. */
bool descriptor_send(int socket, const void *data, size_t size, int fd);

/* `*ret_fd` is -1 if none came. With NULL in its place, none is accepted. */
bool descriptor_receive(int socket, void *data, size_t size, int *ret_fd);

/* Allows as many as the hard limit does. */
void descriptors_raise_limit(void);

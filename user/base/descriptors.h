/* This process's descriptors as a whole. */
#pragma once

#include "base/vec.h"

typedef VEC(int) fd_list;

/* For a forked child. It sorts `keep`, in which negative entries are ignored. */
void descriptors_close_others(fd_list *keep);

/* Allows as many as the hard limit does. */
void descriptors_raise_limit(void);

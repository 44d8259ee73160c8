/* For a forked child, which must not keep its parent's descriptors open. */
#pragma once

#include "base/vec.h"

typedef VEC(int) fd_list;

/* Sorts `keep`, in which negative entries are ignored. */
void descriptors_close_others(fd_list *keep);

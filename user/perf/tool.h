/* The installed perf. */
#pragma once

#include "base/bytes.h"

/* Its malloc'ed absolute path; or NULL, which has been logged. */
char *perf_find(void);

/*
 * Runs `arguments`, which start with that path, in a folder unless `dir_fd` is negative. Appends
 * all that it prints and a NUL to `output`, and returns its wait status or a negative errno.
 */
int perf_run(char *const *arguments, int dir_fd, struct bytes *output);

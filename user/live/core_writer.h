/* Writes an ELF core of a living process, whose threads are stopped meanwhile. */
#pragma once

#include <stdint.h>

/*
 * The work is done by a child process, and the kernel lets the threads go when that ends, however
 * it does. The thread `first_tid` is listed first. Logs its failure.
 */
int core_write(uint32_t pid, int proc_fd, uint32_t first_tid, int fd);

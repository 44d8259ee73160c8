/* Copies the threads of a process that is known to die but still runs. None is stopped. */
#pragma once

#include "watch/kernel.h"

/* Returns once each thread's records are in the ring, or after a fraction of a second. */
void sweep_threads(struct kernel *kernel, uint32_t pid);

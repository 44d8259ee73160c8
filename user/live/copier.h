/* Copies the registers and stacks of a living process's threads through BPF. It stops none. */
#pragma once

#include "capture/capture.h"
#include "live/maps.h"

struct copier;

/* Where a thread is copied from, and to. */
struct copy {
	const struct maps *maps; /* read while the thread lived */
	struct memory *memory;
	struct capture *capture;
	uint64_t *bytes; /* of its stacks */
};

/* `start_ticks` is as /proc has it. Logs its failure. */
int copier_open(uint32_t pid, uint64_t start_ticks, struct copier **ret);
void copier_free(struct copier *copier);
DEFINE_CLEANUP(struct copier *, copier_free)

/* -ESRCH: the thread has ended. -EBUSY: it is running, or ran during the copy. */
int copier_copy_blocked(struct copier *copier, uint32_t tid, const struct copy *copy);

/* Takes a thread in any state. -EAGAIN: it never stood still, and no timer caught it. */
int copier_copy_running(struct copier *copier, uint32_t tid, const struct copy *copy);

/* Sets the pids and the start time, which are known once a thread has been copied. */
void copier_describe_process(const struct copier *copier, struct rec_process *ret);

/* Copies the registers and stacks of a living process's threads through BPF. It stops none. */
#pragma once

#include "capture/capture.h"

struct copier;

/* Logs its failure. */
int copier_open(uint32_t pid, struct copier **ret);
void copier_free(struct copier *copier);
DEFINE_CLEANUP(struct copier *, copier_free)

/*
 * Both add the thread to `capture`. -ESRCH: it has ended. -EBUSY: it is running. -EAGAIN: it never
 * stood still, and no timer caught it.
 */
int copier_copy_blocked(struct copier *copier, uint32_t tid, struct capture *capture);
int copier_copy_running(struct copier *copier, uint32_t tid, struct capture *capture);

/* Sets the pids and the start time, which are known once a thread has been met. */
void copier_describe_process(const struct copier *copier, struct rec_process *ret);

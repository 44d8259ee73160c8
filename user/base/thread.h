/* Threads that take no signals, so that those reach the thread that waits for them. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/alloc.h"

static inline sigset_t signals_block_all(void)
{
	sigset_t all, earlier;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &earlier);
	return earlier;
}

static inline void signals_restore(const sigset_t *mask)
{
	pthread_sigmask(SIG_SETMASK, mask, NULL);
}

/* Threads that are started in the rest of the scope take none. */
#define signals_block_scope() \
	cleanup(signals_restore) __attribute__((unused)) sigset_t mask_ = signals_block_all()

/* Starts a detached one. */
static inline int thread_start(void *(*run)(void *), void *context)
{
	signals_block_scope();
	pthread_t thread;
	int err = pthread_create(&thread, NULL, run, context);

	return err ? -err : -pthread_detach(thread);
}

int cpus_count_usable(void);

/* Starts one to be joined, on another CPU: the scheduler would leave a short job on its maker's. */
int thread_start_aside(void *(*run)(void *), void *context, pthread_t *ret);

/* A mutex that is held to the end of a scope. */
#pragma once

#include <pthread.h>

#include "base/alloc.h"

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)

#define lock_scope(mutex)                                                               \
	cleanup(pthread_mutex_unlockp) __attribute__((unused)) pthread_mutex_t *held_ = \
		lock_acquire(mutex)

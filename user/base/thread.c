#include "base/thread.h"

#include <sched.h>

int cpus_count_usable(void)
{
	cpu_set_t usable;

	return sched_getaffinity(0, sizeof(usable), &usable) ? 1 : CPU_COUNT(&usable);
}

int thread_start_aside(void *(*run)(void *), void *context, pthread_t *ret)
{
	signals_block_scope();
	cleanup(pthread_attr_destroy) pthread_attr_t attributes;
	cpu_set_t others;

	pthread_attr_init(&attributes);
	if (sched_getaffinity(0, sizeof(others), &others) == 0 && CPU_COUNT(&others) > 1) {
		CPU_CLR(sched_getcpu(), &others);
		pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
	}
	return -pthread_create(ret, &attributes, run, context);
}

#include "live/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/log.h"

struct watchdog {
	unsigned limit_s;
	const char *last_words;
	bool is_resting;
	unsigned idle_s; /* counted in ticks, so that time spent suspended is left out */
	sem_t done;
	pthread_t thread;
};

static void *watchdog_run(void *context)
{
	struct watchdog *watchdog = context;

	for (;;) {
		struct timespec tick = clock_monotonic_at(clock_now_ns() + NS_PER_S);

		if (sem_clockwait(&watchdog->done, CLOCK_MONOTONIC, &tick) == 0)
			return NULL;
		if (errno == ETIMEDOUT &&
		    !__atomic_load_n(&watchdog->is_resting, __ATOMIC_RELAXED) &&
		    __atomic_add_fetch(&watchdog->idle_s, 1, __ATOMIC_RELAXED) >=
			    watchdog->limit_s) {
			log_line("%s", watchdog->last_words);
			_exit(EXIT_FAILURE);
		}
	}
}

struct watchdog *watchdog_new(unsigned limit_s, const char *last_words)
{
	struct watchdog *watchdog = xzalloc(sizeof(*watchdog));

	*watchdog = (struct watchdog){ limit_s, last_words, .idle_s = 0 };
	sem_init(&watchdog->done, 0, 0);
	return must_alloc(
		pthread_create(&watchdog->thread, NULL, watchdog_run, watchdog) ? NULL : watchdog);
}

void watchdog_free(struct watchdog *watchdog)
{
	if (!watchdog)
		return;
	sem_post(&watchdog->done);
	pthread_join(watchdog->thread, NULL);
	free(watchdog);
}

void watchdog_feed(struct watchdog *watchdog)
{
	__atomic_store_n(&watchdog->idle_s, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&watchdog->is_resting, false, __ATOMIC_RELAXED);
}

void watchdog_rest(struct watchdog *watchdog)
{
	__atomic_store_n(&watchdog->is_resting, true, __ATOMIC_RELAXED);
}

#include "watch/sweep.h"

#include "base/clock.h"

#define SWEEP_TIME_NS (300 * NS_PER_MS)
#define THREAD_WAIT_NS (100 * NS_PER_MS) /* for the next thread, before a sweep and after it */
#define SAMPLERS_MAX 256
#define SAMPLE_WAIT_US 500

/* Returns once each thread's records are in the ring, or after a fraction of a second. */
static void sweep_threads(struct kernel *kernel, uint32_t pid, enum sweep_mode mode)
{
	const struct sweep_request request = { .mode = mode };
	uint64_t deadline_ns = clock_now_ns() + SWEEP_TIME_NS;
	uint32_t running[SAMPLERS_MAX];
	int samplers[SAMPLERS_MAX];

	do {
		ssize_t size = kernel_sweep(kernel, pid, request, running, sizeof(running));

		if (size <= 0)
			return;

		size_t count = size / sizeof(*running);
		for (size_t i = 0; i < count; i++)
			samplers[i] = running[i] ? kernel_attach_sampler(kernel, running[i]) : -1;
		usleep(SAMPLE_WAIT_US);
		for (size_t i = 0; i < count; i++)
			closep(&samplers[i]);
	} while (clock_now_ns() < deadline_ns);
}

uint64_t sweep_collect(struct sweep *sweep, const struct capture *capture, struct kernel *kernel,
		       uint32_t pid, bool at_once)
{
	size_t count = HASH_COUNT(capture->threads);

	if (count > sweep->thread_count || !sweep->progress_ns) {
		sweep->thread_count = count;
		sweep->progress_ns = clock_now_ns();
	}
	if (count >= capture->death.thread_count)
		return 0;

	bool stalled = clock_now_ns() >= sweep->progress_ns + THREAD_WAIT_NS;
	if (pid && !sweep->swept && (stalled || at_once)) {
		sweep_threads(kernel, pid,
			      capture->death.trigger == DEATH_SNAPSHOT ? SWEEP_SNAPSHOT
								       : SWEEP_THREADS);
		sweep->swept = true;
		sweep->progress_ns = clock_now_ns();
		stalled = false;
	}
	return stalled ? 0 : sweep->progress_ns + THREAD_WAIT_NS;
}

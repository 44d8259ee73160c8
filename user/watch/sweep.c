#include "watch/sweep.h"

#include "base/clock.h"

#define SWEEP_TIME_NS (300 * NS_PER_MS)
#define SAMPLERS_MAX 256
#define SAMPLE_WAIT_US 500

void sweep_threads(struct kernel *kernel, uint32_t pid)
{
	const struct sweep_request request = { .mode = SWEEP_THREADS };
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

#include "perf/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define QUIET_NS NS_PER_S
#define TERMINAL_PAUSE_NS (200 * NS_PER_MS)
#define LOG_PAUSE_NS (5 * NS_PER_S)

struct progress progress_make(void)
{
	return (struct progress){ .due_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE) + QUIET_NS };
}

void progress_set(struct progress *progress, const char *step, uint64_t done, uint64_t total)
{
	uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);

	if (now_ns < progress->due_ns || !total)
		return;

	/* The cursor goes back to the start, and any message is long enough to cover the line. */
	bool is_terminal = isatty(STDERR_FILENO);
	fprintf(stderr, "jitscope: %s: %u%%%s", step, (unsigned)(done * 100 / total),
		is_terminal ? "\033[K\r" : "\n");
	progress->due_ns = now_ns + (is_terminal ? TERMINAL_PAUSE_NS : LOG_PAUSE_NS);
}

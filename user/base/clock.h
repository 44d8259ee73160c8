/* Time as BPF stamps it: nanoseconds of CLOCK_BOOTTIME. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define NS_PER_DAY (NS_PER_S * 24 * 3600)

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* How far the clock of our time namespace, which /proc uses too, is ahead of BPF's. */
uint64_t clock_namespace_offset_ns(void);

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_BOOTTIME) - clock_namespace_offset_ns();
}

/* The time since 1970 at which BPF's clock was 0. */
static inline uint64_t clock_boot_wall_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
}

/* How far BPF's clock is ahead of the kernel's own CLOCK_MONOTONIC, which perf uses. */
uint64_t clock_suspended_ns(void);

/* The moment `deadline_ns` on CLOCK_MONOTONIC, which is what timed waits take. */
static inline struct timespec clock_monotonic_at(uint64_t deadline_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t ns =
		clock_read_ns(CLOCK_MONOTONIC) + (deadline_ns > now_ns ? deadline_ns - now_ns : 0);

	return (struct timespec){ ns / NS_PER_S, ns % NS_PER_S };
}

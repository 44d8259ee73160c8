#include "base/clock.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define DIFFERENCE_TRIES 3

static uint64_t boot_offset_ns, monotonic_offset_ns;

static void __attribute__((constructor)) clock_read_offsets(void)
{
	cleanup(fclosep) FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[128], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t ns = strtoll(line + strcspn(line, " "), &rest, 10) * NS_PER_S;

		ns += strtoull(rest, NULL, 10);
		if (text_starts_with(line, "boottime"))
			boot_offset_ns = ns;
		else if (text_starts_with(line, "monotonic"))
			monotonic_offset_ns = ns;
	}
}

uint64_t clock_namespace_offset_ns(void)
{
	return boot_offset_ns;
}

/* Being preempted between the two readings can only add to their difference. */
uint64_t clock_suspended_ns(void)
{
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < DIFFERENCE_TRIES; i++) {
		uint64_t monotonic_ns = clock_read_ns(CLOCK_MONOTONIC) - monotonic_offset_ns;
		uint64_t ns = clock_now_ns() - monotonic_ns;

		least_ns = ns < least_ns ? ns : least_ns;
	}
	return least_ns;
}

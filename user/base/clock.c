#include "base/clock.h"

#include <string.h>

#include "base/alloc.h"

static uint64_t offset_ns;

static void __attribute__((constructor)) clock_read_offset(void)
{
	static const char label[] = "boottime";
	cleanup(fclosep) FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[128], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		if (strncmp(line, label, strlen(label)) == 0) {
			offset_ns = strtoll(line + strlen(label), &rest, 10) * NS_PER_S;
			offset_ns += strtoull(rest, NULL, 10);
		}
	}
}

uint64_t clock_namespace_offset_ns(void)
{
	return offset_ns;
}

/* Numbers as people read them. A result lives to the end of the statement that asks for it. */
#pragma once

#include <stdint.h>
#include <time.h>

struct units {
	char text[48];
};

struct units units_count(uint64_t count);			   /* 4,000 */
struct units units_bytes(uint64_t bytes);			   /* 45.2 MiB */
struct units units_duration(uint64_t us);			   /* 18 ms, 4m12s */
struct units units_time(time_t time, const char *strftime_format); /* in UTC */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* How often a bug has been seen. */
#pragma once

#include <stddef.h>
#include <time.h>

struct report_history {
	size_t count; /* reports with one fingerprint; 0 if unknown */
	time_t since; /* the time of the earliest; 0 if unknown */
};

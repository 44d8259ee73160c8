/* The runtime's counters at the time of a report, and its key figures in the minute before. */
#pragma once

#include "compose/scene.h"

/* `figures` has the kernel's, and `time_ns` is the report's. */
void compose_counters(const struct scene *scene, const struct rec_death *figures, uint64_t time_ns,
		      json_t *report);

/* Gives a report the recorder's last events, and each of its threads its own. */
#pragma once

#include <jansson.h>

#include "trace/recorder.h"

/* Those after `until_ns` are left out. */
void report_add_events(json_t *report, const recorded_list *list, const struct trace_state *state,
		       uint64_t until_ns);

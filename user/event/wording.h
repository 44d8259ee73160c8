/* Trace events in words. The results are malloc'ed. */
#pragma once

#include "event/event.h"

/* What happened. It quotes the target's bytes as they are. */
char *event_summary(const struct event *event);

/* For "at ...": the entry of a method, or an id with the summary. Likewise raw. */
char *event_place(const struct event *event);

struct line_style {
	bool has_date;
	bool indents; /* a method by its depth */
};

/* The local time, the pid and tid, the id and the summary, safe for a terminal and with no newline.
 */
char *event_line(const struct event *event, uint32_t pid, uint64_t wall_ns,
		 struct line_style style);

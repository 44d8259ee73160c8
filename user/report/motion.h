/* What a thread did between the samples of a report that has several. */
#pragma once

#include <jansson.h>

enum motion {
	MOTION_UNKNOWN,
	MOTION_MOVED,	/* its stack changed */
	MOTION_BUSY,	/* one stack, and a tenth of a CPU or more */
	MOTION_WAKING,	/* one stack, and less CPU than that */
	MOTION_STILL,	/* one stack, and no CPU at all */
	MOTION_UNMOVED, /* one stack, and no figure for the CPU */
	MOTION_COUNT,
};

enum motion thread_motion(const json_t *report, const json_t *thread);

#include "report/motion.h"

#include "report/query.h"

#define BUSY_SHARE 0.1

enum motion thread_motion(const json_t *report, const json_t *thread)
{
	const json_t *samples = json_object_get(report, "samples");
	const json_t *unmoved = json_object_get(thread, "unmoved");
	uint64_t cpu_ns, count, interval_ns;

	if (!json_is_boolean(unmoved))
		return MOTION_UNKNOWN;
	if (json_is_false(unmoved))
		return MOTION_MOVED;
	if (!member_count(thread, "cpu_delta_ns", &cpu_ns) ||
	    !member_count(samples, "count", &count) ||
	    !member_count(samples, "interval_ns", &interval_ns))
		return MOTION_UNMOVED;
	if (cpu_ns == 0)
		return MOTION_STILL;

	double span_ns = ((double)count - 1) * (double)interval_ns;
	return (double)cpu_ns >= BUSY_SHARE * span_ns ? MOTION_BUSY : MOTION_WAKING;
}

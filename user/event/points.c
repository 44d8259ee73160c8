#include "event/points.h"

#include <string.h>

#include "base/alloc.h"

/* clang-format off */
const struct point points[POINT_COUNT] = {
	[POINT_GC] = { "gc.0", "collection", 1, TYPE_EVENT, { "gclogger", "pauses" },
		"a pause for the collector ends",
		{ "pause_ns", "heap_used_before_bytes", "heap_used_after_bytes",
		  "heap_committed_before_bytes", "heap_committed_after_bytes" }, { "cause", "collector" } },
	[POINT_PAUSE_BEGIN] = { "safepoint.0", "safepoint-begin", 3, TYPE_ENTRY, { NULL },
		"the runtime starts to stop its threads", { NULL }, { NULL } },
	[POINT_PAUSE_END] = { "safepoint.1", "safepoint-end", 3, TYPE_EXIT, { NULL },
		"it lets them go on", { "pause_ns" }, { NULL } },
	[POINT_OTHER_PAUSE] = { "safepoint.2", "pause", 1, TYPE_EVENT, { "pauses" },
		"a pause that was no collection ends", { "pause_ns" }, { NULL } },
	[POINT_CODE_LOAD] = { "jit.0", "code-load", 4, TYPE_EVENT, { "code" },
		"a method has been compiled", { "address", "size" }, { "method" } },
	[POINT_CODE_UNLOAD] = { "jit.1", "code-unload", 4, TYPE_EVENT, { "code" },
		"a method's code is freed", { "address", "size" }, { "method" } },
	[POINT_CLASS_LOAD] = { "class.0", "class-load", 4, TYPE_EVENT, { "verboseclass" },
		"a class or an assembly is loaded", { NULL }, { "class", "assembly" } },
	[POINT_THROW] = { "exception.0", "throw", 5, TYPE_EXCEPTION, { NULL },
		"an exception is thrown; in a JVM, made", { NULL }, { "exception_type" } },
	[POINT_THREAD_START] = { "thread.0", "thread-start", 1, TYPE_EVENT, { "lifecycle" },
		"a thread starts", { "parent_tid" }, { NULL } },
	[POINT_THREAD_NAME] = { "thread.1", "thread-name", 1, TYPE_EVENT, { NULL },
		"a thread gets a name in the kernel", { NULL }, { "old_name" } },
	[POINT_THREAD_END] = { "thread.2", "thread-end", 1, TYPE_EVENT, { "lifecycle" },
		"a thread ends before its process", { "lifetime_ns" }, { NULL } },
	[POINT_SIGNAL_SENT] = { "signal.0", "signal-sent", 1, TYPE_EVENT, { NULL },
		"a signal comes from outside the process", { "signal", "sender_pid", "sender_uid" }, { "sender" } },
	[POINT_SIGNAL_TAKEN] = { "signal.1", "signal-taken", 2, TYPE_EVENT, { NULL },
		"a thread takes a signal, be it a handled fault", { "signal", "address" }, { NULL } },
	[POINT_METHOD_ENTRY] = { "mt.0", "method-entry", 5, TYPE_ENTRY, { NULL },
		"a method of methods= is entered", { "depth" }, { "method", "arguments" } },
	[POINT_METHOD_EXIT] = { "mt.1", "method-exit", 5, TYPE_EXIT, { NULL },
		"it returns", { "depth" }, { "method" } },
	[POINT_METHOD_THROW] = { "mt.2", "method-throw", 5, TYPE_EXIT | TYPE_EXCEPTION, { "throw" },
		"an exception ends it", { "depth" }, { "method", "exception_type" } },
	[POINT_FRAME] = { "stack.0", "frame", 0, TYPE_EVENT, { NULL },
		"a line of a jstacktrace", { "number" }, { "frame" } },
};
/* clang-format on */

const char *const point_type_names[POINT_TYPES] = { "event", "entry", "exit", "exception", "mem" };

uint32_t points_of_component(const char *name)
{
	size_t length = strlen(name);
	uint32_t set = 0;

	point_foreach(point, SELECTABLE_POINTS)
		if (!strcasecmp(name, "all") || (!strncasecmp(points[point].id, name, length) &&
						 points[point].id[length] == '.'))
			set |= POINT_BIT(point);
	return set;
}

uint32_t points_of_group(const char *name)
{
	uint32_t set = 0;

	point_foreach(point, SELECTABLE_POINTS) {
		for (int i = 0; i < POINT_GROUPS; i++)
			if (points[point].groups[i] && !strcasecmp(points[point].groups[i], name))
				set |= POINT_BIT(point);
		for (int i = 0; i < POINT_TYPES; i++)
			if (points[point].types >> i & 1 && !strcasecmp(point_type_names[i], name))
				set |= POINT_BIT(point);
	}
	return set;
}

uint32_t points_up_to_level(unsigned level)
{
	uint32_t set = 0;

	point_foreach(point, SELECTABLE_POINTS)
		if (points[point].level <= level)
			set |= POINT_BIT(point);
	return set;
}

unsigned point_number(enum tracepoint point)
{
	return strtoul(strchr(points[point].id, '.') + 1, NULL, 10);
}

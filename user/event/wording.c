#include "event/wording.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/units.h"

#define INDENT_MAX 100
#define UNREAD "(name unknown)"

static const char *name_or_unread(const char *name)
{
	return *name ? name : UNREAD;
}

static void add_pause(struct strbuf *line, const struct event *event)
{
	uint64_t us = event->head.values[GC_PAUSE_NS] / NS_PER_US;

	if (event_has(event, GC_PAUSE_NS) && us < 1000)
		strbuf_add(line, ", paused %" PRIu64 " us", us);
	else if (event_has(event, GC_PAUSE_NS))
		strbuf_add(line, ", paused %s", units_duration(us).text);
}

static bool add_heap(struct strbuf *line, const struct event *event, enum gc_value before,
		     const char *noun)
{
	if (!event_has(event, before) || !event_has(event, before + 1))
		return false;
	strbuf_add(line, ", %s %s to %s", noun, units_bytes(event->head.values[before]).text,
		   units_bytes(event->head.values[before + 1]).text);
	return true;
}

static void add_collection(struct strbuf *line, const struct event *event)
{
	strbuf_add(line, "GC");
	add_pause(line, event);
	if (!add_heap(line, event, GC_USED_BEFORE, "heap used"))
		add_heap(line, event, GC_COMMITTED_BEFORE, "heap size");
	if (*event->texts[0] || *event->texts[1])
		strbuf_add(line, " (%s%s%s)", event->texts[0],
			   *event->texts[0] && *event->texts[1] ? "; " : "", event->texts[1]);
}

static void add_code(struct strbuf *line, const struct event *event, const char *verb)
{
	const char *name = event->texts[0];

	strbuf_add(line, "%s%s%s", verb, *name ? " " : "", name);
	if (event_has(event, 1))
		strbuf_add(line, ", %ju bytes", (uintmax_t)event->head.values[1]);
	if (event_has(event, 0))
		strbuf_add(line, " at 0x%jx", (uintmax_t)event->head.values[0]);
}

static void add_thread(struct strbuf *line, const struct event *event)
{
	enum tracepoint point = event->head.point;
	uintmax_t value = event->head.values[0];

	strbuf_add(line, "thread %u", event->head.tid);
	if (point == POINT_THREAD_START)
		strbuf_add(line, " started by %ju", value);
	if (point == POINT_THREAD_NAME)
		strbuf_add(line, " named");
	if (*event->thread)
		strbuf_add(line, " \"%s\"", event->thread);
	if (point == POINT_THREAD_END)
		strbuf_add(line, " ended after %s", units_duration(value / NS_PER_US).text);
}

static void add_signal(struct strbuf *line, const struct event *event)
{
	const __u64 *values = event->head.values;

	strbuf_add(line, "%s", signal_name(values[0]).text);
	if (event->head.point == POINT_SIGNAL_TAKEN) {
		strbuf_add(line, " taken");
		if (event_has(event, 1))
			strbuf_add(line, ", for address 0x%jx", (uintmax_t)values[1]);
		return;
	}
	strbuf_add(line, " sent by %s",
		   *event->texts[0]	 ? event->texts[0]
		   : event_has(event, 2) ? "a process"
					 : "the kernel");
	if (event_has(event, 1))
		strbuf_add(line, ", pid %ju", (uintmax_t)values[1]);
	if (event_has(event, 2))
		strbuf_add(line, ", uid %ju", (uintmax_t)values[2]);
}

static void add_method(struct strbuf *line, const struct event *event)
{
	const char *detail = event->texts[1];

	strbuf_add(line, "%c%s", event->head.point == POINT_METHOD_ENTRY ? '>' : '<',
		   event->head.marks & EVENT_MINIMAL ? "???" : name_or_unread(event->texts[0]));
	if (event->head.point == POINT_METHOD_THROW)
		strbuf_add(line, " by exception%s%s", *detail ? " " : "", detail);
	else if (*detail)
		strbuf_add(line, " arguments %s", detail);
}

static void add_summary(struct strbuf *line, const struct event *event)
{
	enum tracepoint point = event->head.point;
	const char *name = event->texts[0];

	if (POINT_BIT(point) & METHOD_POINTS)
		return add_method(line, event);
	if (event->head.marks & EVENT_MINIMAL)
		return strbuf_add(line, "%s ???", points[point].name);
	switch (point) {
	case POINT_GC:
		return add_collection(line, event);
	case POINT_PAUSE_BEGIN:
		return strbuf_add(line, "stopping all threads");
	case POINT_PAUSE_END:
	case POINT_OTHER_PAUSE:
		strbuf_add(line, point == POINT_PAUSE_END ? "resuming all threads" : "safepoint");
		return add_pause(line, event);
	case POINT_CODE_LOAD:
		return add_code(line, event, "compiled");
	case POINT_CODE_UNLOAD:
		return add_code(line, event, "freed the code");
	case POINT_CLASS_LOAD:
		return strbuf_add(line, "loaded %s%s", *event->texts[1] ? "assembly " : "",
				  name_or_unread(*name ? name : event->texts[1]));
	case POINT_THROW:
		return strbuf_add(line, "exception %s", name_or_unread(name));
	case POINT_SIGNAL_SENT:
	case POINT_SIGNAL_TAKEN:
		return add_signal(line, event);
	case POINT_FRAME:
		if (event_has(event, 0))
			strbuf_add(line, "[%ju] ", (uintmax_t)event->head.values[0]);
		return strbuf_add(line, "%s", name);
	default:
		return add_thread(line, event);
	}
}

char *event_summary(const struct event *event)
{
	struct strbuf line = { 0 };

	add_summary(&line, event);
	return xstrdup(line.text);
}

char *event_place(const struct event *event)
{
	enum tracepoint point = event->head.point;

	if (POINT_BIT(point) & METHOD_POINTS)
		return xasprintf("the %s of %s", point == POINT_METHOD_ENTRY ? "entry" : "exit",
				 *event->texts[0] ? event->texts[0] : "a method");

	cleanup(freep) char *summary = event_summary(event);
	return xasprintf("%s (%s)", points[point].id, summary);
}

char *event_line(const struct event *event, uint32_t pid, uint64_t wall_ns, struct line_style style)
{
	bool is_nested = style.indents && POINT_BIT(event->head.point) & METHOD_POINTS &&
			 event_has(event, 0);
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct strbuf line = { 0 };
	struct tm local;

	line.length = strftime(line.text, sizeof(line.text), style.has_date ? "%F %T" : "%T",
			       localtime_r(&seconds, &local));
	strbuf_add(&line, ".%06u %u/%-7u %-11s %*s", (unsigned)(wall_ns % NS_PER_S / NS_PER_US),
		   pid, event->head.tid, points[event->head.point].id,
		   is_nested ? 2 * (int)MIN(event->head.values[0], INDENT_MAX) : 0, "");
	add_summary(&line, event);
	return text_for_terminal(line.text);
}

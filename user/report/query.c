#include "report/query.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

bool member_is_true(const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);

	return json_is_true(member);
}

bool member_equals(const json_t *object, const char *key, const char *text)
{
	const char *member = json_get_text(object, key);

	return member && strcmp(member, text) == 0;
}

const char *member_text(const json_t *object, const char *key, const char *fallback)
{
	const char *member = json_get_text(object, key);

	return member && *member ? member : fallback;
}

bool member_count(const json_t *object, const char *key, uint64_t *ret)
{
	const json_t *member = json_object_get(object, key);

	if (!json_is_integer(member) || json_integer_value(member) < 0)
		return false;
	*ret = json_integer_value(member);
	return true;
}

bool member_time(const json_t *object, const char *key, int64_t *ret_us)
{
	struct tm parts = { 0 };
	const char *rest = strptime(member_text(object, key, ""), "%Y-%m-%dT%H:%M:%S", &parts);
	int64_t fraction_us = 0, digit_us = MICROSECONDS;

	if (rest && *rest == '.') {
		for (rest++; isdigit((unsigned char)*rest); rest++) {
			digit_us /= 10;
			fraction_us += (*rest - '0') * digit_us;
		}
	}
	if (!rest || !strptime(rest, "%z", &parts))
		return false;

	long zone_seconds = parts.tm_gmtoff; /* timegm() clears it */
	*ret_us = (timegm(&parts) - zone_seconds) * MICROSECONDS + fraction_us;
	return true;
}

char *member_time_text(const json_t *object, const char *key, const char *format)
{
	int64_t time_us;

	return xstrdup(member_time(object, key, &time_us)
			       ? units_time(time_us / MICROSECONDS, format).text
			       : "-");
}

void member_copy(json_t *to, const json_t *from, const char *key)
{
	json_t *member = json_object_get(from, key);

	if (member)
		json_object_set(to, key, member);
}

const char *report_service(const json_t *report)
{
	const json_t *process = json_object_get(report, "process");
	const char *exe = member_text(process, "exe", NULL);

	return member_text(process, "service",
			   exe ? text_basename(exe) : member_text(process, "name", NULL));
}

static const json_t *find_flagged(const json_t *threads, const char *flag)
{
	const json_t *thread;
	size_t i;

	json_array_foreach(threads, i, thread)
		if (member_is_true(thread, flag))
			return thread;
	return NULL;
}

const json_t *report_lead_thread(const json_t *report)
{
	const json_t *threads = json_object_get(report, "threads");

	return find_flagged(threads, "crashed") ?:
		       find_flagged(threads, "main") ?: json_array_get(threads, 0);
}

const json_t *report_find_thread(const json_t *report, const json_t *tid)
{
	const json_t *threads = json_object_get(report, "threads"), *thread;
	size_t i;

	json_array_foreach(threads, i, thread)
		if (json_equal(json_object_get(thread, "tid"), tid))
			return thread;
	return NULL;
}

const json_t *report_deadlocks(const json_t *report)
{
	return json_object_get(json_object_get(report, "locks"), "deadlocks");
}

size_t report_count_deadlocked(const json_t *report)
{
	const json_t *cycles = report_deadlocks(report), *cycle;
	size_t count = 0, i;

	json_array_foreach(cycles, i, cycle)
		count += json_array_size(cycle);
	return count;
}

bool report_is_snapshot(const json_t *report)
{
	return member_equals(json_object_get(report, "cause"), "kind", "snapshot");
}

bool report_is_kill(const json_t *report)
{
	const json_t *cause = json_object_get(report, "cause");
	const json_t *sender = json_object_get(cause, "sender");
	const json_t *pid = json_object_get(json_object_get(report, "process"), "pid");

	if (report_is_snapshot(report))
		return false;
	return member_equals(cause, "kind", "killed") || member_equals(cause, "kind", "oom-kill") ||
	       (json_is_object(sender) && !json_equal(json_object_get(sender, "pid"), pid));
}

const json_t *report_frame_module(const json_t *report, const json_t *frame)
{
	const json_t *modules = json_object_get(report, "modules"), *module;
	uint64_t address, offset, base;
	size_t i;

	if (!json_get_hex(frame, "address", &address) ||
	    !json_get_hex(frame, "module_offset", &offset))
		return NULL;
	json_array_foreach(modules, i, module)
		if (json_get_hex(module, "base", &base) && base == address - offset)
			return module;
	return NULL;
}

bool frames_have_managed(const json_t *frames)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(frames, i, frame)
		if (member_equals(frame, "kind", "managed"))
			return true;
	return false;
}

const char *method_skip_wrapper(const char *name)
{
	const char *end = strncmp(name, "(wrapper ", 9) == 0 ? strstr(name, ") ") : NULL;

	return end ? end + 2 : name;
}

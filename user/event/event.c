#include "event/event.h"

#include <string.h>

#include "base/json.h"
#include "base/redaction.h"
#include "base/signals.h"
#include "base/text.h"

bool event_decode(const void *bytes, size_t size, struct event *ret)
{
	struct trace_event *head = &ret->head;

	if (size < sizeof(*head))
		return false;
	memcpy(head, bytes, sizeof(*head));
	if (head->point >= POINT_COUNT || head->text_size > EVENT_TEXT_MAX ||
	    event_size(head) > size)
		return false;
	snprintf(ret->thread, sizeof(ret->thread), "%.*s", COMM_SIZE, head->comm);

	const char *text = (const char *)bytes + sizeof(*head), *end = text + head->text_size;
	for (int i = 0; i < 2; i++) {
		size_t length = strnlen(text, end - text);
		bool is_cut = head->marks & EVENT_CUT && length && text + length == end;

		memcpy(ret->texts[i], text, length);
		snprintf(ret->texts[i] + length, sizeof(ret->texts[i]) - length, "%s",
			 is_cut ? "\u2026" : "");
		text += length + (text + length < end);
	}
	if (head->marks & EVENT_SLASHES)
		text_dot_class_name(ret->texts[0]);
	return true;
}

void event_redact(struct trace_event *event)
{
	char *text = (char *)(event + 1);
	size_t kept = event->text_size, first = strnlen(text, kept);

	/* A method's arguments come after its name. A string among them may be a path. */
	if (event->point == POINT_METHOD_ENTRY &&
	    (redacts(REDACT_ARGS) ||
	     (redacts(REDACT_PATHS) && (memchr(text + first, '/', kept - first) ||
					memchr(text + first, '\\', kept - first)))))
		kept = first;
	if (redacts(REDACT_NAMES)) {
		memset(event->comm, 0, sizeof(event->comm));
		kept = event->point == POINT_GC ? kept : 0;
	}
	memset(text + kept, 0, event->text_size - kept);
}

json_t *event_to_json(const struct event *event, uint64_t wall_ns)
{
	const struct point *point = &points[event->head.point];
	json_t *json =
		json_pack("{ss ss ss sI}", "time", wall_time_text(wall_ns).text, "id", point->id,
			  "name", point->name, "tid", (json_int_t)event->head.tid);

	json_set_text(json, "thread", event->thread);
	if (event->head.marks & EVENT_MINIMAL)
		json_object_set_new(json, "minimal", json_true());
	for (int i = 0; i < 2; i++)
		if (point->texts[i])
			json_set_text(json, point->texts[i], event->texts[i]);
	for (int i = 0; i < EVENT_VALUES; i++) {
		const char *key = point->values[i];
		uint64_t value = event->head.values[i];

		if (!key || !event_has(event, i))
			continue;
		if (!strcmp(key, "address"))
			json_set_hex(json, key, value);
		else if (!strcmp(key, "signal"))
			json_set_text(json, key, signal_name(value).text);
		else
			json_set_int(json, key, (int64_t)value);
	}
	return json;
}

static bool value_from_json(const json_t *json, const char *key, uint64_t *ret)
{
	if (!strcmp(key, "address"))
		return json_get_hex(json, key, ret);
	if (!strcmp(key, "signal"))
		return (*ret = signal_parse(json_get_text(json, key) ?: ""));
	*ret = json_integer_value(json_object_get(json, key));
	return json_is_integer(json_object_get(json, key));
}

bool event_from_json(const json_t *json, struct event *ret)
{
	const char *id = json_get_text(json, "id") ?: "";
	const struct point *point = points;

	while (point < points + POINT_COUNT && strcmp(point->id, id) != 0)
		point++;
	if (point == points + POINT_COUNT)
		return false;
	ret->head = (struct trace_event){
		.tid = json_integer_value(json_object_get(json, "tid")),
		.point = point - points,
		.marks = json_is_true(json_object_get(json, "minimal")) ? EVENT_MINIMAL : 0,
	};
	snprintf(ret->thread, sizeof(ret->thread), "%s", json_get_text(json, "thread") ?: "");
	for (int i = 0; i < 2; i++)
		snprintf(ret->texts[i], sizeof(ret->texts[i]), "%s",
			 json_get_text(json, point->texts[i] ?: "") ?: "");
	for (int i = 0; i < EVENT_VALUES; i++) {
		uint64_t value;

		if (!point->values[i] || !value_from_json(json, point->values[i], &value))
			continue;
		ret->head.values[i] = value;
		ret->head.marks |= 1 << i;
	}
	return true;
}

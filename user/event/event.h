/* One trace event, from the bytes that BPF made or from its JSON form. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "event/points.h"

struct event {
	struct trace_event head;
	char thread[COMM_SIZE + 1];
	char texts[2][EVENT_TEXT_MAX + sizeof("\u2026")]; /* any bytes; empty if unknown */
};

/* `bytes` are a struct trace_event and its text. False if they are no such thing. */
bool event_decode(const void *bytes, size_t size, struct event *ret);

static inline size_t event_size(const struct trace_event *head)
{
	return sizeof(*head) + head->text_size;
}

/* Blanks what --redact keeps back. Each event passes it as it comes from the kernel. */
void event_redact(struct trace_event *event);

static inline bool event_has(const struct event *event, unsigned value)
{
	return event->head.marks >> value & 1;
}

/* `wall_ns` is its time since 1970. */
json_t *event_to_json(const struct event *event, uint64_t wall_ns);

/* All but the time. It accepts any JSON, and is false unless that names a tracepoint. */
bool event_from_json(const json_t *json, struct event *ret);

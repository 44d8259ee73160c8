#include "event/stack_lines.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/strbuf.h"
#include "base/text.h"

struct lines {
	struct stack_style style;
	stack_line_handler *handler;
	void *context;
	bool is_managed;
	unsigned count;
};

static bool frame_is(const json_t *frame, const char *kind)
{
	return !strcmp(json_get_text(frame, "kind") ?: "", kind);
}

static bool frame_is_method(const json_t *frame)
{
	return frame_is(frame, "managed") && !json_is_true(json_object_get(frame, "wrapper")) &&
	       !json_is_true(json_object_get(frame, "hidden"));
}

/* With no package, namespace or parameters. A method follows a colon, or else the last dot. */
static void add_short_name(struct strbuf *line, const char *name)
{
	size_t length = strstr(name, " (") ? (size_t)(strstr(name, " (") - name) : strlen(name);
	const char *class_end =
		strchr(name, ':') ? name + strcspn(name, ":<") : memrchr(name, '.', length);
	const char *dot = class_end ? memrchr(name, '.', class_end - name) : NULL;
	const char *start = dot && dot < name + length ? dot + 1 : name;

	strbuf_add(line, "%.*s", (int)(name + length - start), start);
}

static void lines_add(struct lines *lines, const json_t *frame)
{
	const char *name = json_get_text(frame, "name"), *file = json_get_text(frame, "file");
	json_int_t number = json_integer_value(json_object_get(frame, "line"));
	struct strbuf line = { 0 };

	if (frame_is(frame, "gap")) {
		strbuf_add(&line, "(a gap: %s)", json_get_text(frame, "message") ?: "");
		return lines->handler(lines->context, 0, line.text);
	}
	if (lines->is_managed && !frame_is_method(frame))
		return;
	if (name && lines->style.compression && lines->is_managed)
		add_short_name(&line, name);
	else
		strbuf_add(&line, "%s", name ?: json_get_text(frame, "address") ?: "");
	if (lines->style.compression < 2 && file && number)
		strbuf_add(&line, " (%s:%lld)", text_basename(file), number);
	else if (lines->style.compression < 2 && json_get_text(frame, "module") &&
		 !lines->is_managed)
		strbuf_add(&line, " (%s)", json_get_text(frame, "module"));
	lines->handler(lines->context, ++lines->count, line.text);
}

void stack_lines_visit(const json_t *frames, struct stack_style style, stack_line_handler *handler,
		       void *context)
{
	struct lines lines = { style, handler, context, false, 0 };
	const json_t *frame;
	size_t at;

	json_array_foreach(frames, at, frame)
		lines.is_managed |= frame_is_method(frame);
	for (at = 0; at < json_array_size(frames);) {
		const json_t *repeat = json_object_get(json_array_get(frames, at), "repeat");
		size_t period = json_integer_value(json_object_get(repeat, "frames")) ?: 1;
		size_t total = period * (json_integer_value(json_object_get(repeat, "count")) ?: 1);

		for (size_t i = 0; i < total && lines.count < style.depth; i++)
			lines_add(&lines, json_array_get(frames, at + i % period));
		at += period;
	}
}

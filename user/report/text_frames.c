#include "report/text_frames.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"
#include "report/query.h"
#include "report/text_runtime.h"

enum {
	KIND_COLUMNS = 8,
	/* Places line up after names up to this wide; a longer name pushes its own along. */
	NAME_COLUMNS_ALIGNED = 50,
	NAME_COLUMNS_MIN = 36,
	BUILD_ID_DIGITS = 12,
	MVID_DIGITS = 8,
};

struct layout {
	VEC(size_t) listed;	   /* the indices of the frames that are not hidden */
	size_t skip_from, skip_to; /* the part of that list which is not shown */
	size_t kind_at, name_at, place_at, columns;
};

static const char *frame_build_id(const json_t *report, const json_t *frame)
{
	return member_text(report_frame_module(report, frame), "build_id", NULL);
}

static char *frame_without_name(const json_t *report, const json_t *frame)
{
	const char *token = member_text(frame, "token", NULL);
	const char *module = member_text(frame, "module", NULL);
	const char *offset = member_text(frame, "module_offset", NULL);

	if (token)
		return xasprintf("method %s", token);
	if (member_is_true(frame, "wrapper"))
		return xstrdup("(wrapper)");
	if (member_is_true(frame, "signal_frame"))
		return xstrdup("(signal handler called)");
	if (module && offset)
		return xasprintf("%s+%s", module, offset);

	const char *build_id = frame_build_id(report, frame);
	if (build_id && offset)
		return xasprintf("%.*s+%s", BUILD_ID_DIGITS, build_id, offset);
	return xstrdup(member_text(frame, "address", "(unknown)"));
}

/* The "(" that opens the parameter list with which `name` ends, or NULL. */
static const char *find_parameters(const char *name)
{
	const char *at = strrchr(name, ')');
	size_t depth = 0;

	if (!at || (at[1] && strcmp(at + 1, " const") != 0))
		return NULL;
	for (; at > name; at--) {
		depth += *at == ')';
		if (*at == '(' && --depth == 0)
			return at;
	}
	return NULL;
}

char *frame_brief(const json_t *report, const json_t *frame)
{
	const char *name = member_text(frame, "name", NULL);

	if (!name)
		return frame_without_name(report, frame);
	name = method_skip_wrapper(name);

	const char *end = find_parameters(name);
	if (!end)
		return xstrdup(name);
	return xasprintf("%.*s", (int)(end - name) - (end[-1] == ' '), name);
}

static char *frame_name(const json_t *report, const json_t *frame)
{
	const char *name = member_text(frame, "name", NULL);
	const char *offset = member_text(frame, "offset", NULL);

	if (!name)
		return frame_without_name(report, frame);
	if (offset && member_equals(frame, "kind", "native") && !member_is_true(frame, "inlined") &&
	    (member_is_true(frame, "interrupted") || !json_object_get(frame, "line")))
		return xasprintf("%s+%s", name, offset);
	return xstrdup(name);
}

static void place_add_home(struct strbuf *place, const json_t *report, const json_t *frame)
{
	const char *space = place->length ? " " : "";
	const char *assembly = member_text(frame, "assembly", NULL);
	const char *module = member_text(frame, "module", NULL);
	const char *mvid = member_text(frame, "mvid", NULL);

	if (assembly)
		strbuf_add(place, "%s(%s)", space, assembly);
	else if (mvid)
		strbuf_add(place, "%s(MVID %.*s)", space, MVID_DIGITS, mvid);
	else if (module && member_text(frame, "name", NULL))
		strbuf_add(place, "%s(%s)", space, module);
	else if (!module && !json_object_get(frame, "name") && frame_build_id(report, frame))
		strbuf_add(place, "%s(build id)", space);
}

static void frame_place(const json_t *report, const json_t *frame, struct strbuf *place)
{
	const char *file = member_text(frame, "file", NULL);
	bool managed = member_equals(frame, "kind", "managed");
	uint64_t number;

	if (member_is_true(frame, "wrapper"))
		return;
	if (member_is_true(frame, "native_method")) {
		strbuf_add(place, "native method");
		return;
	}
	if (file) {
		/* An assembly built on Windows has that system's paths. */
		const char *base = text_basename(file), *backslash = strrchr(base, '\\');

		strbuf_add(place, "%s", backslash ? backslash + 1 : base);
		if (member_count(frame, "line", &number))
			strbuf_add(place, ":%" PRIu64, number);
	} else if (json_get_hex(frame, "il_offset", &number)) {
		strbuf_add(place, "IL_%04" PRIx64, number);
	} else if (member_count(frame, "bytecode_index", &number)) {
		strbuf_add(place, "bytecode %" PRIu64, number);
	}
	if (member_is_true(frame, "imprecise"))
		strbuf_add(place, "%sor an inlined call", place->length ? ", " : "");
	else if (member_is_true(frame, "inlined"))
		strbuf_add(place, "%sinlined", place->length ? ", " : "");
	else if (!managed || !file)
		place_add_home(place, report, frame);
}

/* A name that is too long loses its parameters before any of the function's own name. */
static void page_add_name(struct page *page, enum style style, const char *name, size_t width)
{
	const char *parameters = find_parameters(name);
	cleanup(freep) char *shorter = NULL;

	if (!page->all && parameters && strlen(parameters) > strlen("(...)") &&
	    page_width(name) > width)
		shorter = xasprintf("%.*s(...)", (int)(parameters - name), name);
	page_add_fitted(page, style, shorter ?: name, width);
}

static void page_add_gap(struct page *page, const json_t *frame)
{
	uint64_t bytes;

	if (member_count(frame, "bytes", &bytes))
		page_add(page, STYLE_WARNING, "%s: ", units_bytes(bytes).text);
	page_add_fitted(page, STYLE_WARNING, member_text(frame, "message", "not captured"),
			2 * PAGE_COLUMNS);
}

static void page_add_function(struct page *page, const json_t *report, const json_t *frame,
			      const struct layout *layout)
{
	cleanup(freep) char *name = frame_name(report, frame);
	struct strbuf place = { 0 };
	enum style style = STYLE_PLAIN;

	if (member_is_true(frame, "wrapper") || member_is_true(frame, "hidden") ||
	    member_equals(frame, "kind", "stub"))
		style = STYLE_FAINT;
	else if (member_equals(frame, "kind", "managed"))
		style = STYLE_MANAGED;
	frame_place(report, frame, &place);

	size_t room = layout->columns - layout->name_at;
	size_t wanted = place.length ? page_width(place.text) + 2 : 0;
	page_add_name(page, style, name,
		      wanted + NAME_COLUMNS_MIN < room ? room - wanted : NAME_COLUMNS_MIN);
	if (!place.length)
		return;
	page_pad(page, page->column + 2);
	if (wanted < PAGE_COLUMNS)
		page_pad(page, MIN(layout->place_at, PAGE_COLUMNS + 2 - wanted));
	page_add_fitted(page, STYLE_PLAIN, place.text,
			page->column < layout->columns ? layout->columns - page->column : 0);
}

void page_add_call(struct page *page, const json_t *report, const json_t *frame)
{
	cleanup(freep) char *name = frame_brief(report, frame);
	struct strbuf place = { 0 };

	frame_place(report, frame, &place);
	page_add_fitted(page, STYLE_PLAIN, name, PAGE_COLUMNS);
	if (place.length) {
		page_add(page, STYLE_PLAIN, ", ");
		page_add_fitted(page, STYLE_PLAIN, place.text, PAGE_COLUMNS);
	}
}

static void page_add_repeat(struct page *page, const json_t *repeat, size_t index,
			    const struct layout *layout)
{
	uint64_t count, frames;

	if (!member_count(repeat, "count", &count) || !member_count(repeat, "frames", &frames))
		return;
	page_pad(page, layout->kind_at);
	if (frames > 1)
		page_add(page, STYLE_WARNING, "frames #%zu to #%" PRIu64 " occur", index,
			 index + frames - 1);
	else
		page_add(page, STYLE_WARNING, "frame #%zu occurs", index);
	page_add(page, STYLE_WARNING, " %s times in a row:", units_count(count).text);
	page_end_line(page);
}

static void page_add_frame(struct page *page, const json_t *report, const json_t *frames,
			   size_t index, const struct layout *layout)
{
	const json_t *frame = json_array_get(frames, index);
	const char *kind = member_text(frame, "kind", "?");

	page_add_repeat(page, json_object_get(frame, "repeat"), index, layout);
	page_add(page, STYLE_FAINT, "  #%zu", index);
	page_pad(page, layout->kind_at);
	page_add(page, STYLE_FAINT, "%.*s", KIND_COLUMNS - 1,
		 strcmp(kind, "managed") == 0 ? report_runtime_words(report)->label : kind);
	page_pad(page, layout->name_at);
	if (strcmp(kind, "gap") == 0)
		page_add_gap(page, frame);
	else
		page_add_function(page, report, frame, layout);
	page_end_line(page);
}

static size_t layout_next(const struct layout *layout, size_t index)
{
	return index + 1 == layout->skip_from ? layout->skip_to : index + 1;
}

/* A hidden frame is listed only where the thread is, or where it starts a cycle. */
static bool frame_is_listed(const json_t *frames, size_t index)
{
	const json_t *frame = json_array_get(frames, index);

	return index == 0 || !member_is_true(frame, "hidden") || json_object_get(frame, "repeat");
}

static void layout_deinit(struct layout *layout)
{
	vec_deinit(&layout->listed);
}

static struct layout layout_make(const struct page *page, const json_t *report,
				 const json_t *frames, struct stack_limits limits)
{
	size_t count = json_array_size(frames), widest = 0;
	struct layout layout = { .columns = limits.columns };

	for (size_t i = 0; i < count; i++)
		if (page->all || frame_is_listed(frames, i))
			vec_push(&layout.listed, i);
	if (!page->all && layout.listed.count > limits.whole) {
		layout.skip_from = limits.inner;
		layout.skip_to = layout.listed.count - limits.outer;
	}
	layout.kind_at = snprintf(NULL, 0, "  #%zu ", count > 10 ? count - 1 : 10);
	layout.name_at = layout.kind_at + KIND_COLUMNS;

	for (size_t i = 0; i < layout.listed.count; i = layout_next(&layout, i)) {
		const json_t *frame = json_array_get(frames, layout.listed.items[i]);
		cleanup(freep) char *name = frame_name(report, frame);
		size_t width = member_is_true(frame, "wrapper") ? 0 : page_width(name);

		if (width > widest && width <= NAME_COLUMNS_ALIGNED)
			widest = width;
	}
	layout.place_at = layout.name_at + widest + 2;
	return layout;
}

static void page_add_stack_end(struct page *page, const json_t *thread, const struct layout *layout)
{
	const json_t *incomplete = json_object_get(thread, "incomplete");
	bool empty = json_array_size(json_object_get(thread, "frames")) == 0;

	if (!incomplete && !empty)
		return;
	page_pad(page, layout->kind_at);
	page_add(page, STYLE_WARNING, "%s", empty ? "no frames" : "the rest is missing");
	if (incomplete) {
		page_add(page, STYLE_WARNING, ": ");
		page_add_fitted(page, STYLE_WARNING,
				member_text(incomplete, "message",
					    member_text(incomplete, "code", "no reason given")),
				2 * PAGE_COLUMNS);
	}
	page_end_line(page);
}

void page_add_stack(struct page *page, const json_t *report, const json_t *thread,
		    struct stack_limits limits)
{
	const json_t *frames = json_object_get(thread, "frames");
	cleanup(layout_deinit) struct layout layout = layout_make(page, report, frames, limits);

	for (size_t i = 0; i < layout.listed.count; i = layout_next(&layout, i)) {
		page_add_frame(page, report, frames, layout.listed.items[i], &layout);
		if (i + 1 != layout.skip_from)
			continue;
		page_pad(page, layout.kind_at);
		page_add(page, STYLE_FAINT, "... %s more frames; --all shows them",
			 units_count(layout.skip_to - layout.skip_from).text);
		page_end_line(page);
	}
	page_add_stack_end(page, thread, &layout);
}

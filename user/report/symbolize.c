#include "report/symbolize.h"

#include <fcntl.h>
#include <string.h>

#include "base/vec.h"
#include "native/debug_file.h"
#include "native/describe.h"
#include "report/query.h"

struct debug_module {
	const json_t *module;
	struct image *image; /* NULL if it has no debug file */
};

struct symbolizer {
	const json_t *report;
	const struct debug_search *search;
	VEC(struct debug_module) modules;
};

static void symbolizer_deinit(struct symbolizer *symbolizer)
{
	vec_foreach(entry, &symbolizer->modules)
		image_free(entry->image);
	vec_deinit(&symbolizer->modules);
}

static struct image *symbolizer_image(struct symbolizer *symbolizer, const json_t *module)
{
	const struct image_origin origin = { .root_fd = AT_FDCWD, .search = symbolizer->search };
	const char *id = json_get_text(module, "build_id");
	struct debug_module found = { module, NULL };

	if (!id || id[strspn(id, "0123456789abcdef")])
		return NULL;
	vec_foreach(entry, &symbolizer->modules)
		if (entry->module == module)
			return entry->image;

	cleanup(closep) int fd =
		debug_file_open(symbolizer->search, &(struct debug_wanted){ .build_id = id });
	if (fd >= 0)
		image_open(fd, &origin, &found.image);
	vec_push(&symbolizer->modules, found);
	return found.image;
}

/* Appends the frame, named and preceded by its inlined calls if it had no line so far. */
static void symbolize_frame(struct symbolizer *symbolizer, json_t *frame, bool has_inlined,
			    json_t *out)
{
	struct image *image = NULL;
	uint64_t offset;

	if (member_equals(frame, "kind", "native") && !has_inlined &&
	    !member_is_true(frame, "inlined") && !json_object_get(frame, "line") &&
	    json_get_hex(frame, "module_offset", &offset))
		image = symbolizer_image(symbolizer,
					 report_frame_module(symbolizer->report, frame));
	if (image)
		native_describe(image, image_first_address(image) + offset, frame, out);
	else
		json_array_append(out, frame);
}

/* A cycle grows by the inlined calls that are found in it. */
static json_t *symbolize_frames(struct symbolizer *symbolizer, const json_t *frames)
{
	json_t *out = json_array();

	for (size_t at = 0, count = json_array_size(frames); at < count;) {
		json_t *head = json_array_get(frames, at);
		cleanup(json_decrefp) json_t *repeat = json_incref(json_object_get(head, "repeat"));
		size_t first = json_array_size(out);
		uint64_t length = 1;

		member_count(repeat, "frames", &length);
		json_object_del(head, "repeat");
		for (size_t start = at; at < count && (at == start || at - start < length); at++) {
			bool has_inlined =
				at && member_is_true(json_array_get(frames, at - 1), "inlined");

			symbolize_frame(symbolizer, json_array_get(frames, at), has_inlined, out);
		}
		if (repeat) {
			json_set_int(repeat, "frames", json_array_size(out) - first);
			json_object_set(json_array_get(out, first), "repeat", repeat);
		}
	}
	return out;
}

int report_symbolize(json_t *report, const struct debug_search *search)
{
	cleanup(symbolizer_deinit) struct symbolizer symbolizer = { .report = report,
								    .search = search };
	int err = debug_search_check(search);
	json_t *thread;
	size_t i;

	if (err)
		return err;
	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		const json_t *frames = json_object_get(thread, "frames");

		if (json_is_array(frames))
			json_object_set_new(thread, "frames",
					    symbolize_frames(&symbolizer, frames));
	}
	return 0;
}

#include "compose/frames.h"

#include "base/json.h"
#include "base/text.h"
#include "native/describe.h"
#include "report/fold.h"

/* Thousands of threads share a few frames, so each is described once. */
struct known_frame {
	uint64_t key;
	json_t *calls; /* the frame, after those that are inlined into it */
	UT_hash_handle hh;
};

/* Equal for frames that read the same. Code lies in the lower half of the address space. */
static uint64_t frame_key(const struct frame *frame)
{
	if (frame->gap)
		return (uintptr_t)frame | 1ULL << 60;
	if (frame->detail.method || frame->detail.position)
		return XXH3_64bits_withSeed(&frame->detail, sizeof(frame->detail),
					    frame->ip ^ (uint64_t)frame->interrupted << 63);
	return frame->ip ^ (uint64_t)frame->interrupted << 63 ^
	       (uint64_t)frame->signal_frame << 62 ^ (uint64_t)frame->from_exception << 61;
}

static void set_flag(json_t *json, const char *key, bool value)
{
	if (value)
		json_object_set_new(json, key, json_true());
}

static json_t *frame_describe(struct scene *scene, const struct frame *frame)
{
	const struct module *module = target_module(scene->target, frame_address(frame));
	cleanup(json_decrefp) json_t *common = json_object();
	struct runtime *runtime = scene->runtime;
	json_t *calls = json_array();

	json_set_text(common, "kind", frame->signal_frame ? "stub" : "native");
	json_set_hex(common, "address", frame->ip);
	set_flag(common, "interrupted", frame->interrupted);
	set_flag(common, "signal_frame", frame->signal_frame);
	set_flag(common, "from_exception", frame->from_exception);
	if (module) {
		json_set_text(common, "module", module->path ? text_basename(module->path) : NULL);
		json_set_hex(common, "module_offset", frame->ip - module->base);
	}

	if (runtime && runtime->ops->describe_frame(runtime, frame, common, calls))
		return calls;
	if (module && module->image) {
		native_describe(module->image, frame->ip - module->bias, common, calls);
		return calls;
	}
	if (!module && (frame->from_exception || target_is_code(scene->target, frame->ip))) {
		json_set_text(common, "kind", "stub");
		scene->has_unknown_code = true;
	}
	json_array_append(calls, common);
	return calls;
}

static void frame_append(struct scene *scene, const struct frame *frame, json_t *list)
{
	uint64_t key = frame_key(frame);
	struct known_frame *known;

	if (frame->gap) {
		json_t *gap = json_pack("{ss ss}", "kind", "gap", "message", frame->gap);

		if (frame->gap_bytes)
			json_set_int(gap, "bytes", frame->gap_bytes);
		json_array_append_new(list, gap);
		return;
	}
	HASH_FIND(hh, scene->known_frames, &key, sizeof(key), known);
	if (!known) {
		known = xzalloc(sizeof(*known));
		known->key = key;
		known->calls = frame_describe(scene, frame);
		HASH_ADD(hh, scene->known_frames, key, sizeof(key), known);
	}
	json_array_extend(list, known->calls);
}

static void list_mark_cycle(json_t *list, size_t first, size_t repeats)
{
	json_t *head = json_copy(json_array_get(list, first));
	json_t *repeat = json_ensure_object(head, "repeat");

	json_set_int(repeat, "count", repeats);
	json_set_int(repeat, "frames", json_array_size(list) - first);
	json_array_set_new(list, first, head);
}

json_t *compose_frames(struct scene *scene, const frame_list *frames)
{
	cleanup(freep) uint64_t *keys = xzalloc((frames->count + 1) * sizeof(*keys));
	json_t *list = json_array();

	for (size_t i = 0; i < frames->count; i++)
		keys[i] = frame_key(&frames->items[i]);
	for (size_t at = 0; at < frames->count;) {
		struct fold fold = { 1, 1 };
		bool is_cycle = fold_find(keys, frames->count, at, &fold);
		size_t first = json_array_size(list);

		for (size_t i = 0; i < fold.period; i++)
			frame_append(scene, &frames->items[at + i], list);
		if (is_cycle)
			list_mark_cycle(list, first, fold.repeats);
		at += fold.period * fold.repeats;
	}
	return list;
}

void compose_frames_forget(struct scene *scene)
{
	hash_drain(known, scene->known_frames) {
		json_decref(known->calls);
		free(known);
	}
}

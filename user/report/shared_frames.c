#include "report/shared_frames.h"

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "report/file.h"

#define POOL "frame_pool"
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY)

/* Where a frame is in the pool, or its text in the output. */
struct place {
	const json_t *frame;
	size_t at, size;
	UT_hash_handle hh;
};

static void places_free(struct place **places)
{
	hash_drain(place, *places)
		free(place);
}

/* A new one has no size yet. */
static struct place *places_find(struct place **places, const json_t *frame)
{
	struct place *place;

	HASH_FIND_PTR(*places, &frame, place);
	if (!place) {
		place = xzalloc(sizeof(*place));
		place->frame = frame;
		HASH_ADD_PTR(*places, frame, place);
	}
	return place;
}

void report_pool_frames(json_t *report)
{
	cleanup(json_decrefp) json_t *pool = json_array();
	cleanup(places_free) struct place *places = NULL;
	json_t *thread, *frame;
	size_t i, j;

	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		json_t *frames = json_object_get(thread, "frames");

		json_array_foreach(frames, j, frame) {
			struct place *place = places_find(&places, frame);

			if (!place->size) {
				place->at = json_array_size(pool);
				place->size = 1;
				json_array_append(pool, frame);
			}
			json_array_set_new(frames, j, json_integer(place->at));
		}
	}
	if (json_array_size(pool))
		json_object_set(report, POOL, pool);
}

bool report_unpool_frames(json_t *report)
{
	cleanup(json_decrefp) json_t *pool = json_incref(json_object_get(report, POOL));
	cleanup(places_free) struct place *places = NULL;
	json_t *thread, *number;
	size_t bytes = 0, i, j;

	json_object_del(report, POOL);
	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		json_t *frames = json_object_get(thread, "frames");

		json_array_foreach(frames, j, number) {
			json_t *frame = json_array_get(pool, json_integer_value(number));

			if (!json_is_integer(number) || !json_is_object(frame))
				return false;

			struct place *place = places_find(&places, frame);
			place->size = place->size ?: json_dumpb(frame, NULL, 0, DUMP_FLAGS);
			bytes += place->size;
			if (bytes > REPORT_BYTES_MAX)
				return false;
			json_array_set(frames, j, frame);
		}
	}
	return true;
}

struct dump {
	struct bytes text;
	struct place *places;
	bool has_failed;
};

static int dump_add(const char *text, size_t size, void *dump)
{
	bytes_add(&((struct dump *)dump)->text, text, size);
	return 0;
}

static void dump_whole(struct dump *dump, json_t *value)
{
	dump->has_failed |= json_dump_callback(value, dump_add, dump, DUMP_FLAGS) != 0;
}

static void dump_frame(struct dump *dump, json_t *frame)
{
	struct place *place = places_find(&dump->places, frame);
	size_t at = dump->text.size;

	if (place->size) {
		dump_add(NULL, place->size, dump);
		memcpy(dump->text.data + at, dump->text.data + place->at, place->size);
		return;
	}
	dump_whole(dump, frame);
	place->at = at;
	place->size = dump->text.size - at;
}

typedef void dumper(struct dump *dump, json_t *value);

static void dump_list(struct dump *dump, json_t *list, dumper *dump_item)
{
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		dump_add(i ? "," : "[", 1, dump);
		dump_item(dump, item);
	}
	dump_add("]", 1, dump);
}

/* The items of the object's list `name` go to `dump_item`. */
static void dump_holder(struct dump *dump, json_t *object, const char *name, dumper *dump_item)
{
	const char *key, *mark = "{";
	json_t *value;

	if (!json_array_size(json_object_get(object, name)))
		return dump_whole(dump, object);
	json_object_foreach(object, key, value) {
		cleanup(json_decrefp) json_t *key_value = json_string(key);

		dump_add(mark, 1, dump);
		dump_whole(dump, key_value);
		dump_add(":", 1, dump);
		if (strcmp(key, name) == 0)
			dump_list(dump, value, dump_item);
		else
			dump_whole(dump, value);
		mark = ",";
	}
	dump_add("}", 1, dump);
}

static void dump_thread(struct dump *dump, json_t *thread)
{
	dump_holder(dump, thread, "frames", dump_frame);
}

char *report_dump_shared(json_t *report)
{
	struct dump dump = { 0 };

	dump_holder(&dump, report, "threads", dump_thread);
	dump_add("", 1, &dump);
	places_free(&dump.places);
	if (dump.has_failed)
		bytes_deinit(&dump.text);
	return dump.has_failed ? NULL : (char *)dump.text.data;
}

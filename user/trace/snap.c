#include "trace/snap.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/lock.h"
#include "trace/recorder.h"

typedef VEC(struct trace_source) source_list;

json_t *trace_state_to_json(const struct trace_state *state)
{
	json_t *json = json_object();

	json_set_int(json, "recorded", (int64_t)state->recorded);
	json_set_int(json, "unrecorded", (int64_t)state->unrecorded);
	point_foreach(point, SELECTABLE_POINTS)
		if (state->counts[point])
			json_set_int(json_ensure_object(json, "counts"), points[point].id,
				     (int64_t)state->counts[point]);
	return json;
}

static int source_compare(const void *left, const void *right)
{
	const struct trace_source *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

/* The wall clock may have been set since a process was first described. */
static void sources_list(struct engine *engine, uint64_t process_key, source_list *sources)
{
	lock_scope(&engine->lock);
	for (const struct engine_member *member = engine->members; member; member = member->next) {
		if (!member->source.description ||
		    (process_key && member->source.id != process_key))
			continue;

		cleanup(json_decrefp) json_t *json =
			json_loads(member->source.description, 0, NULL);
		struct trace_state state;

		recorder_read_state(engine->kernel, member->source.id, &state);
		json_object_set_new(json, "recorder", trace_state_to_json(&state));
		json_set_int(json, "boot_time_ns", (int64_t)clock_boot_wall_ns());
		vec_push(sources,
			 (struct trace_source){ member->source.id, 0,
						must_alloc(json_dumps(json, JSON_COMPACT)) });
	}
	if (sources->count)
		qsort(sources->items, sources->count, sizeof(*sources->items), source_compare);
}

int snap_write(struct engine *engine, uint64_t process_key, int fd)
{
	cleanup(recorded_list_deinit) recorded_list events = { 0 };
	cleanup(freep) char *options = engine_describe(engine, ",");
	struct writer *writer = writer_new(fd, options);
	source_list sources = { 0 };

	recorder_read(engine->kernel, process_key, &events);
	sources_list(engine, process_key, &sources);
	vec_foreach(source, &sources)
		writer_describe(writer, source);
	vec_foreach(recorded, &events) {
		const struct trace_source *source = vec_floor(&sources, id, recorded->process_key);

		if (source && source->id == recorded->process_key)
			writer_add(writer, source, recorded->event);
	}
	vec_foreach(source, &sources)
		free(source->description);
	vec_deinit(&sources);
	return writer_close(writer, &(uint64_t){ 0 });
}

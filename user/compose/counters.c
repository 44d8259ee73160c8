#include "compose/counters.h"

#include "base/clock.h"
#include "base/json.h"
#include "memory/cached.h"

/* Text may hold the program's arguments, and JSON readers differ on integers past 2^63. */
static json_t *reading_numbers(const struct reading *reading)
{
	json_t *numbers = json_object();

	vec_foreach(entry, &reading->set->all) {
		const struct counter *counter = *entry;
		const struct counter_value *value = reading_value(reading, counter);

		if (!value || counter->type == TYPE_STRING)
			continue;
		if (counter->type == TYPE_DOUBLE ||
		    (counter->type == TYPE_ULONG && value->integer < 0))
			json_object_set_new(numbers, counter->name,
					    json_real(counter_number(counter, value)));
		else
			json_set_int(numbers, counter->name, value->integer);
	}
	return numbers;
}

static struct reading *scene_read_counters(const struct scene *scene, uint64_t time_ns)
{
	cleanup(cached_memory_deinit) struct cached_memory cached =
		cached_memory_make(scene->memory);
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();

	scene->runtime->ops->list_counters(scene->runtime, scene->memory, set);

	cleanup(reader_freep) struct reader *reader = reader_new(set);
	reader_copy(reader, &cached.memory);
	return reader_decode(reader, &(struct system_figures){ 0 }, 0, time_ns);
}

static void describe_trail(const vitals_list *trail, uint64_t time_ns, json_t *report)
{
	vec_foreach(vitals, trail)
		if (vitals->time_ns <= time_ns && vitals->time_ns + VITALS_TRAIL_NS >= time_ns)
			json_array_append_new(json_ensure_array(report, "vitals_history"),
					      vitals_to_json(vitals));
}

void compose_counters(const struct scene *scene, const struct rec_death *figures, uint64_t time_ns,
		      json_t *report)
{
	if (!scene->runtime)
		return;

	cleanup(reading_unrefp) struct reading *reading =
		scene_read_counters(scene, scene->input->core ? 0 : time_ns);
	cleanup(json_decrefp) json_t *numbers = reading_numbers(reading);
	struct vitals vitals = reading->vitals;

	json_set_text(report, "counters_missing", reading->set->lack);
	if (scene->input->trail)
		describe_trail(scene->input->trail, time_ns, report);
	if (!json_object_size(numbers))
		return;
	if (figures->virtual_pages)
		vitals_set(
			&vitals, VITAL_RESIDENT,
			(figures->anonymous_pages + figures->file_pages + figures->shared_pages) *
				sysconf(_SC_PAGESIZE));
	if (figures->thread_count)
		vitals_set(&vitals, VITAL_THREADS, figures->thread_count);
	json_object_set_new(report, "vitals", vitals_to_json(&vitals));
	json_object_set(report, "counters", numbers);
}

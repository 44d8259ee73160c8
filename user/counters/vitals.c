#include "counters/vitals.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"

#define TRAIL_UNTHINNED 8
#define TRAIL_STEP_NS (NS_PER_S / 2)
#define TREND_NS (NS_PER_S * 3600 * 12)
#define TREND_MAX 127

const char *vital_name(enum vital vital)
{
	static const char *const names[VITAL_COUNT] = {
		[VITAL_HEAP_USED] = "heap_used_bytes",
		[VITAL_HEAP_COMMITTED] = "heap_committed_bytes",
		[VITAL_HEAP_LIMIT] = "heap_limit_bytes",
		[VITAL_GC_COUNT] = "gc_count",
		[VITAL_GC_TIME] = "gc_time_ns",
		[VITAL_COMPILATIONS] = "compilations",
		[VITAL_COMPILE_TIME] = "compile_time_ns",
		[VITAL_EXCEPTIONS] = "exceptions",
		[VITAL_CLASSES] = "classes",
		[VITAL_RESIDENT] = "resident_bytes",
		[VITAL_CPU] = "cpu_ns",
		[VITAL_THREADS] = "threads",
		[VITAL_PAUSE_COUNT] = "pause_count",
		[VITAL_PAUSE_TIME] = "pause_time_ns",
		[VITAL_PAUSE_MAX] = "pause_max_ns",
		[VITAL_THREAD_STARTS] = "thread_starts",
	};

	return names[vital];
}

json_t *vitals_to_json(const struct vitals *vitals)
{
	json_t *json = json_object();

	if (vitals->time_ns)
		json_set_boot_time(json, "time", vitals->time_ns);
	for (enum vital vital = VITAL_NONE + 1; vital < VITAL_COUNT; vital++)
		if (vitals_have(vitals, vital))
			json_set_int(json, vital_name(vital), vitals->value[vital]);
	return json;
}

static void trail_remove(vitals_list *trail, size_t index)
{
	trail->count--;
	memmove(trail->items + index, trail->items + index + 1,
		(trail->count - index) * sizeof(*trail->items));
}

void vitals_trend_add(vitals_list *trend, const struct vitals *vitals)
{
	size_t closest = 1;

	vec_push(trend, *vitals);
	while (trend->items[0].time_ns + TREND_NS < vitals->time_ns)
		trail_remove(trend, 0);
	if (trend->count <= TREND_MAX)
		return;

	const struct vitals *all = trend->items;
	for (size_t i = 2; i + 1 < trend->count; i++)
		if (all[i + 1].time_ns - all[i - 1].time_ns <
		    all[closest + 1].time_ns - all[closest - 1].time_ns)
			closest = i;
	trail_remove(trend, closest);
}

void vitals_trail_add(vitals_list *trail, const struct vitals *vitals)
{
	vec_push(trail, *vitals);
	vitals_drop_unset(&trail->items[trail->count - 1]);
	while (trail->items[0].time_ns + VITALS_TRAIL_NS < vitals->time_ns)
		trail_remove(trail, 0);
	if (trail->count <= TRAIL_UNTHINNED + 1)
		return;

	size_t index = trail->count - TRAIL_UNTHINNED - 1;
	if (trail->items[index].time_ns < trail->items[index - 1].time_ns + TRAIL_STEP_NS)
		trail_remove(trail, index);
}

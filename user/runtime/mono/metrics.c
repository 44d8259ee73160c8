#include "runtime/mono/metrics.h"

#include "base/text.h"
#include "runtime/mono/counters.h"

/* clang-format off */
const struct family mono_raw_family = { "mono_raw_value", FAMILY_GAUGE, "One of Mono's counters; a time is in seconds." };

static const struct family
	gc_duration = { "mono_gc_duration_seconds", FAMILY_HISTOGRAM, "Length of each collection's pause." },
	gc_count = { "mono_gc_collections", FAMILY_COUNTER, "Collections since Mono started." },
	gc_time = { "mono_gc_time_seconds", FAMILY_COUNTER, "Time in those collections." },
	pause_duration = { "mono_world_pause_seconds", FAMILY_HISTOGRAM, "Length of each stop of all threads, with the time to stop them." },
	cpu = { "mono_cpu_time_seconds", FAMILY_COUNTER, "CPU time of the process." };

static const struct {
	const char *counter;
	struct family family;
} plain[] = {
	{ "Memgov alloc", { "mono_gc_heap_bytes", FAMILY_GAUGE, "Memory that the collector has taken from the system." } },
	{ "Compiled methods", { "mono_jit_methods", FAMILY_COUNTER, "Methods compiled since Mono started." } },
	{ "Total time spent JITting", { "mono_jit_time_seconds", FAMILY_COUNTER, "Time that the compiler took." } },
	{ "Native code size", { "mono_jit_code_bytes", FAMILY_COUNTER, "Code that the compiler made." } },
	{ "Methods from AOT", { "mono_aot_methods", FAMILY_COUNTER, "Methods loaded from AOT images." } },
	{ "Exceptions thrown", { "mono_exceptions", FAMILY_COUNTER, "Exceptions thrown." } },
	{ MONO_CONTENTIONS, { "mono_lock_contentions", FAMILY_COUNTER, "Times that a thread had to wait for a monitor." } },
	{ MONO_POOL_THREADS, { "mono_thread_pool_threads", FAMILY_GAUGE, "Workers in the thread pool." } },
	{ MONO_POOL_ITEMS, { "mono_thread_pool_work_items", FAMILY_COUNTER, "Work items that the thread pool was given." } },
};
/* clang-format on */

void mono_add_metrics(const struct measures *measures, struct series *series)
{
	const struct reading *reading = measures->reading;
	const struct counter_set *set = reading->set;

	for (size_t i = 0; i < set->collector_count; i++) {
		const struct counter_collector *collector = &set->collectors[i];
		const char *const *labels = LABELS(
			"generation",
			text_starts_with(collector->count->name, "Minor") ? "minor" : "major");

		series_add_counter(series, &gc_count, labels, reading, collector->count);
		series_add_counter(series, &gc_time, labels, reading, collector->time);
		if (measures->collections)
			series_add_histogram(series, &gc_duration, labels,
					     &measures->collections[i]);
	}
	if (measures->pauses)
		series_add_histogram(series, &pause_duration, NULL, measures->pauses);
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		series_add_counter(series, &plain[i].family, NULL, reading,
				   counter_set_find(set, "%s", plain[i].counter));
	series_add_vital(series, &cpu, &reading->vitals, VITAL_CPU);
}

#include "runtime/coreclr/metrics.h"

#include "counters/vitals.h"
#include "runtime/coreclr/counters.h"

#define GENERATION_LABEL "gc_heap_generation"

/* clang-format off */
const struct family clr_raw_family = { "dotnet_raw_value", FAMILY_GAUGE, "One of .NET's counters; a time is in seconds." };

static const struct family
	collections = { "dotnet_gc_collections", FAMILY_COUNTER, "Collections whose oldest generation was this one." },
	heap_size = { "dotnet_gc_last_collection_heap_size_bytes", FAMILY_GAUGE, "The generation after the last collection, with its gaps." },
	fragmentation = { "dotnet_gc_last_collection_heap_fragmentation_size_bytes", FAMILY_GAUGE, "Those gaps." },
	committed = { "dotnet_gc_last_collection_memory_committed_size_bytes", FAMILY_GAUGE, "Memory that the collector had committed then." },
	gc_duration = { "dotnet_gc_duration_seconds", FAMILY_HISTOGRAM, "Length of each collection's pause." },
	pause_duration = { "dotnet_suspension_pause_seconds", FAMILY_HISTOGRAM, "Length of each stop of all threads, with the time to stop them." },
	cpu = { "dotnet_process_cpu_time_seconds", FAMILY_COUNTER, "CPU time of the process." };

static const struct {
	const char *counter;
	struct family family;
} plain[] = {
	{ DOTNET_PAUSE_TIME, { "dotnet_gc_pause_time_seconds", FAMILY_COUNTER, "Time paused for collections." } },
	{ DOTNET_METHODS, { "dotnet_jit_compiled_methods", FAMILY_COUNTER, "Methods compiled since .NET started." } },
	{ DOTNET_IL_SIZE, { "dotnet_jit_compiled_il_size_bytes", FAMILY_COUNTER, "Their IL." } },
	{ DOTNET_JIT_TIME, { "dotnet_jit_compilation_time_seconds", FAMILY_COUNTER, "Time that the compiler took." } },
	{ DOTNET_EXCEPTIONS, { "dotnet_exceptions", FAMILY_COUNTER, "Exceptions thrown." } },
	{ DOTNET_ASSEMBLIES, { "dotnet_assembly_count", FAMILY_GAUGE, "Assemblies that are loaded now." } },
	{ DOTNET_THREADS, { "dotnet_thread_count", FAMILY_GAUGE, "Threads that the runtime lists, with those not started or not yet collected." } },
	{ DOTNET_WORKING_SET, { "dotnet_process_memory_working_set_bytes", FAMILY_GAUGE, "Resident memory of the process." } },
};
/* clang-format on */

/* The runtime counts a collection for each younger generation too. */
static void add_collections(const struct reading *reading, struct series *series)
{
	int64_t older = 0, count;

	for (int age = AGES; age-- > 0; older = count) {
		if (!reading_integer(reading,
				     counter_set_find(reading->set, DOTNET_COLLECTIONS ".%s",
						      generation_names[age]),
				     &count))
			return;
		series_add(series, &collections, LABELS(GENERATION_LABEL, generation_names[age]),
			   count > older ? (double)(count - older) : 0);
	}
}

static void add_heap(const struct reading *reading, struct series *series)
{
	const struct counter_set *set = reading->set;

	for (int i = 0; i < GENERATIONS; i++) {
		const char *name = generation_names[i];

		series_add_counter(series, &heap_size, LABELS(GENERATION_LABEL, name), reading,
				   counter_set_find(set, DOTNET_HEAP_SIZE ".%s", name));
		series_add_counter(series, &fragmentation, LABELS(GENERATION_LABEL, name), reading,
				   counter_set_find(set, DOTNET_FRAGMENTATION ".%s", name));
	}
	series_add_counter(series, &committed, NULL, reading,
			   counter_set_find(set, DOTNET_COMMITTED));
}

void clr_add_metrics(const struct measures *measures, struct series *series)
{
	static const char *const modes[] = { "user", "system" };
	const struct reading *reading = measures->reading;

	add_collections(reading, series);
	if (vitals_have(&reading->vitals, VITAL_HEAP_USED))
		add_heap(reading, series);
	if (measures->collections && reading->set->collector_count)
		series_add_histogram(series, &gc_duration, NULL, measures->collections);
	if (measures->pauses)
		series_add_histogram(series, &pause_duration, NULL, measures->pauses);
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		series_add_counter(series, &plain[i].family, NULL, reading,
				   counter_set_find(reading->set, "%s", plain[i].counter));
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		series_add_counter(series, &cpu, LABELS("cpu_mode", modes[i]), reading,
				   counter_set_find(reading->set, DOTNET_CPU_TIME ".%s", modes[i]));
}

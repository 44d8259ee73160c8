#include "runtime/hotspot/metrics.h"

#include <sys/param.h>

#include "base/text.h"
#include "counters/vitals.h"
#include "runtime/hotspot/counters.h"

#define G1_PADDING 8 /* which it adds to each size, so that jstat never divides by 0 */

#define MINOR "end of minor GC"
#define MAJOR "end of major GC"
#define PAUSE "end of GC pause"

/* clang-format off */
const struct family jvm_raw_family = { "jvm_raw_value", FAMILY_GAUGE, "One of the JVM's performance counters; a time is in seconds." };

static const struct family
	used = { "jvm_memory_used_bytes", FAMILY_GAUGE, "Memory in use." },
	committed = { "jvm_memory_committed_bytes", FAMILY_GAUGE, "Memory that is committed." },
	limit = { "jvm_memory_limit_bytes", FAMILY_GAUGE, "The most memory that the pool can have." },
	gc_duration = { "jvm_gc_duration_seconds", FAMILY_HISTOGRAM, "Length of each collection's pause." },
	gc_count = { "jvm_gc_collections", FAMILY_COUNTER, "Collections since the JVM started." },
	gc_time = { "jvm_gc_time_seconds", FAMILY_COUNTER, "Time in those collections." },
	pause_duration = { "jvm_safepoint_pause_seconds", FAMILY_HISTOGRAM, "Length of each safepoint, with the time to reach it." },
	threads = { "jvm_thread_count", FAMILY_GAUGE, "Platform threads that are running." },
	loaded = { "jvm_class_loaded", FAMILY_COUNTER, "Classes loaded since the JVM started." },
	unloaded = { "jvm_class_unloaded", FAMILY_COUNTER, "Classes unloaded since the JVM started." },
	classes = { "jvm_class_count", FAMILY_GAUGE, "Classes that are loaded now." },
	cpu = { "jvm_cpu_time_seconds", FAMILY_COUNTER, "CPU time of the process." },
	compilations = { "jvm_compilations", FAMILY_COUNTER, "Methods compiled since the JVM started." },
	compile_time = { "jvm_compilation_time_seconds", FAMILY_COUNTER, "Time that the compilers took." };
/* clang-format on */

/* The names that the management beans have, which OpenTelemetry uses as labels. */
static const struct gc_names {
	const char *prefixes[2]; /* of the name of the first collector, in old and new JDKs */
	const char *eden, *survivor, *old;
	bool young_has_limit;
	struct {
		const char *name, *action;
	} collectors[COLLECTORS_MAX]; /* by their numbers in the counters' names */
} known_gcs[] = {
	{ { "G1", "G1" },
	  "G1 Eden Space",
	  "G1 Survivor Space",
	  "G1 Old Gen",
	  false,
	  { { "G1 Young Generation", MINOR },
	    { "G1 Old Generation", MAJOR },
	    { "G1 Concurrent GC", "end of concurrent GC pause" } } },
	{ { "PSScavenge", "Parallel" },
	  "PS Eden Space",
	  "PS Survivor Space",
	  "PS Old Gen",
	  true,
	  { { "PS Scavenge", MINOR }, { "PS MarkSweep", MAJOR } } },
	{ { "Copy", "Serial" },
	  "Eden Space",
	  "Survivor Space",
	  "Tenured Gen",
	  true,
	  { { "Copy", MINOR }, { "MarkSweepCompact", MAJOR } } },
	{ { "PCopy", "ParNew" },
	  "Par Eden Space",
	  "Par Survivor Space",
	  "CMS Old Gen",
	  true,
	  { { "ParNew", MINOR }, { "ConcurrentMarkSweep", MAJOR } } },
	{ { "ZGC minor", "ZGC minor" },
	  "ZGC Young Generation",
	  NULL,
	  "ZGC Old Generation",
	  false,
	  { { "ZGC Minor Pauses", PAUSE }, [2] = { "ZGC Major Pauses", PAUSE } } },
	{ { "Z ", "Z " }, NULL, NULL, "ZHeap", false, { [2] = { "ZGC Pauses", PAUSE } } },
};

static const struct gc_names other_gc = { .eden = "young", .survivor = "survivor", .old = "old" };

/* Its number in the counters' names. */
static unsigned collector_number(const struct counter_collector *collector)
{
	return strtoul(collector->count->name + strlen("sun.gc.collector."), NULL, 10);
}

static const char *collector_own_name(const struct reading *reading, size_t index)
{
	unsigned number = collector_number(&reading->set->collectors[index]);

	return reading_text(reading,
			    counter_set_find(reading->set, "sun.gc.collector.%u.name", number));
}

static const struct gc_names *gc_names_find(const struct reading *reading)
{
	const char *first = reading->set->collector_count ? collector_own_name(reading, 0) : NULL;

	for (size_t i = 0; first && i < ARRAY_SIZE(known_gcs); i++)
		if (text_starts_with(first, known_gcs[i].prefixes[0]) ||
		    text_starts_with(first, known_gcs[i].prefixes[1]))
			return &known_gcs[i];
	return &other_gc;
}

static void add_collectors(const struct measures *measures, const struct gc_names *names,
			   struct series *series)
{
	const struct reading *reading = measures->reading;

	for (size_t i = 0; i < reading->set->collector_count; i++) {
		const struct counter_collector *collector = &reading->set->collectors[i];
		unsigned number = collector_number(collector) % COLLECTORS_MAX;
		const char *name = names->collectors[number].name ?: collector_own_name(reading, i);
		const char *const *labels = LABELS("jvm_gc_name", name, "jvm_gc_action",
						   names->collectors[number].action ?: PAUSE);

		if (!name)
			continue;
		series_add_counter(series, &gc_count, labels, reading, collector->count);
		series_add_counter(series, &gc_time, labels, reading, collector->time);
		if (measures->collections)
			series_add_histogram(series, &gc_duration, labels,
					     &measures->collections[i]);
	}
}

struct pool {
	bool is_known, is_counted; /* the latter is about `used` */
	int64_t used, committed, limit;
};

static struct pool pool_read(const struct reading *reading, const char *prefix)
{
	const struct counter_set *set = reading->set;
	struct pool pool = { .is_counted = vitals_have(&reading->vitals, VITAL_HEAP_USED) };

	pool.is_known =
		reading_integer(reading, counter_set_find(set, "%s.used", prefix), &pool.used) &&
		reading_integer(reading, counter_set_find(set, "%s.capacity", prefix),
				&pool.committed) &&
		reading_integer(reading, counter_set_find(set, "%s.maxCapacity", prefix),
				&pool.limit);
	pool.is_counted |= pool.used != 0;
	return pool;
}

static void add_pool(struct pool pool, const char *type, const char *name, bool has_limit,
		     struct series *series)
{
	const char *const *labels = LABELS("jvm_memory_type", type, "jvm_memory_pool_name", name);

	if (!pool.is_known || !name)
		return;
	if (pool.is_counted)
		series_add(series, &used, labels, (double)pool.used);
	series_add(series, &committed, labels, (double)(pool.committed & ~G1_PADDING));
	if (has_limit)
		series_add(series, &limit, labels, (double)(pool.limit & ~G1_PADDING));
}

static void add_pools(const struct reading *reading, const struct gc_names *names,
		      struct series *series)
{
	struct pool first = pool_read(reading, "sun.gc.generation.0.space.1");
	struct pool second = pool_read(reading, "sun.gc.generation.0.space.2");
	struct pool metadata = pool_read(reading, "sun.gc.metaspace");
	struct pool class_space = pool_read(reading, "sun.gc.compressedclassspace");

	add_pool(pool_read(reading, "sun.gc.generation.0.space.0"), "heap", names->eden,
		 names->young_has_limit, series);
	/* The pool is whichever of the two survivor spaces holds the objects. */
	add_pool(first.used > second.used ? first : second, "heap", names->survivor,
		 names->young_has_limit, series);
	add_pool(pool_read(reading, "sun.gc.generation.1.space.0"), "heap", names->old, true,
		 series);
	/* These are 0 until the first collection sets them. */
	if (metadata.used)
		add_pool(metadata, "non_heap", "Metaspace", false, series);
	if (class_space.used)
		add_pool(class_space, "non_heap", "Compressed Class Space", false, series);
}

/* False unless both have a value. */
static bool pair_read(const struct reading *reading, const char *first, const char *second,
		      int64_t ret[2])
{
	return reading_integer(reading, counter_set_find(reading->set, "%s", first), &ret[0]) &&
	       reading_integer(reading, counter_set_find(reading->set, "%s", second), &ret[1]);
}

void jvm_add_metrics(const struct measures *measures, struct series *series)
{
	const struct reading *reading = measures->reading;
	const struct gc_names *names = gc_names_find(reading);
	int64_t pair[2];

	add_pools(reading, names, series);
	add_collectors(measures, names, series);
	if (measures->pauses)
		series_add_histogram(series, &pause_duration, NULL, measures->pauses);
	if (pair_read(reading, "java.threads.live", "java.threads.daemon", pair)) {
		series_add(series, &threads, LABELS("jvm_thread_daemon", "true"), (double)pair[1]);
		series_add(series, &threads, LABELS("jvm_thread_daemon", "false"),
			   MAX((double)pair[0] - (double)pair[1], 0));
	}
	if (pair_read(reading, "java.cls.loadedClasses", "java.cls.sharedLoadedClasses", pair))
		series_add(series, &loaded, NULL, (double)pair[0] + (double)pair[1]);
	if (pair_read(reading, "java.cls.unloadedClasses", "java.cls.sharedUnloadedClasses", pair))
		series_add(series, &unloaded, NULL, (double)pair[0] + (double)pair[1]);
	series_add_vital(series, &classes, &reading->vitals, VITAL_CLASSES);
	series_add_vital(series, &cpu, &reading->vitals, VITAL_CPU);
	series_add_vital(series, &compilations, &reading->vitals, VITAL_COMPILATIONS);
	series_add_vital(series, &compile_time, &reading->vitals, VITAL_COMPILE_TIME);
}

#include "runtime/coreclr/counters.h"

#include "runtime/coreclr/build.h"

#define NOT_FOUND "it was not found in this build"
#define IN_MANAGED_CODE "only managed code keeps it, and no code is run in the process"
#define IN_EACH_THREAD "it is a sum over all threads, which only the runtime can take"
#define OTHER_COLLECTOR "the collector is a standalone one, or was not found in this build"

const char *const generation_names[GENERATIONS] = { "gen0", "gen1", "gen2", "loh", "poh" };

/* What several counters have in common. */
struct counter_kind {
	enum counter_topic topic;
	enum counter_type type;
	enum counter_unit unit;
	enum counter_variance variance;
};

#define KIND(topic, type, unit, variance) \
	((struct counter_kind){ TOPIC_##topic, TYPE_##type, UNIT_##unit, VARIANCE_##variance })

/* With no address, it has the lack. */
static struct counter *set_add(struct counter_set *set, const char *name, const char *part,
			       struct counter_kind kind, uint64_t address, const char *lack)
{
	static const char *const sections[TOPIC_COUNT] = {
		[TOPIC_JIT] = "JIT",	     [TOPIC_GC] = "GC",
		[TOPIC_METADATA] = "Loader", [TOPIC_EXCEPTIONS] = "Exceptions",
		[TOPIC_THREADS] = "Threads", [TOPIC_THREAD_POOL] = "Thread pool",
		[TOPIC_IO] = "Process",
	};
	cleanup(freep) char *whole = xasprintf("%s%s%s", name, part ? "." : "", part ?: "");
	size_t size = kind.type <= TYPE_UINT ? sizeof(uint32_t) : sizeof(uint64_t);

	return counter_set_add(set, &(struct counter){ .name = whole,
						       .section = (char *)sections[kind.topic],
						       .type = kind.type,
						       .unit = kind.unit,
						       .variance = kind.variance,
						       .topic = kind.topic,
						       .address = address,
						       .size = address ? size : 0,
						       .lack = address ? NULL : lack });
}

static const struct clr_collector *find_collector(const struct clr *clr, uint64_t heap)
{
	struct peek peek = { clr->memory, false };
	uint64_t vtable = peek_u64(&peek, heap);

	for (int i = 0; i < COLLECTOR_KINDS; i++) {
		const struct clr_collector *collector = &clr->build->collectors[i];

		if (collector->vtable && clr->base + collector->vtable == vtable)
			return collector;
	}
	return NULL;
}

/* As GC.GetGCMemoryInfo() chooses. The set is made anew when the choice may have changed. */
static uint64_t find_last_record(const struct clr *clr, const struct clr_collector *collector,
				 struct counter_set *set)
{
	struct peek peek = { clr->memory, false };
	uint64_t ephemeral = clr->base + collector->ephemeral, full = clr->base + collector->full;
	uint64_t ephemeral_index = counter_set_guard(set, &peek, ephemeral + RECORD_INDEX);
	uint64_t full_index = counter_set_guard(set, &peek, full + RECORD_INDEX);
	uint64_t turns = counter_set_guard(set, &peek, clr->base + collector->last_was_background);
	uint32_t is_running =
		counter_set_guard(set, &peek, clr->base + collector->background_is_running);

	if (peek.failed)
		return 0;
	if ((uint8_t)turns)
		return clr->base + collector->background +
		       (!!(turns >> 32) != !!is_running ? RECORD_SIZE : 0);
	return ephemeral_index > full_index ? ephemeral : full;
}

/* Where a collector's figures lie in the process; all 0 for an unknown one. */
struct gc_places {
	uint64_t counts, count_stride, pause, sizes, record;
};

static struct gc_places find_places(const struct clr *clr, const struct clr_collector *collector,
				    struct counter_set *set)
{
	struct peek peek = { clr->memory, false };
	uint64_t home = collector->heaps
				? peek_u64(&peek, peek_u64(&peek, clr->base + collector->heaps))
				: clr->base;

	set->is_started &= home != 0;
	return (struct gc_places){ home ? home + collector->counts : 0, collector->count_stride,
				   clr->base + collector->pause_us,
				   clr->base + collector->generation_sizes,
				   find_last_record(clr, collector, set) };
}

static uint64_t offset_from(uint64_t address, uint64_t offset)
{
	return address ? address + offset : 0;
}

static void set_add_gc(struct counter_set *set, const struct clr *clr, uint64_t heap)
{
	const struct counter_kind count = KIND(GC, UINT, COUNT, MONOTONIC),
				  bytes = KIND(GC, ULONG, BYTES, VARIABLE);
	const struct clr_collector *collector = find_collector(clr, heap);
	struct gc_places places =
		collector ? find_places(clr, collector, set) : (struct gc_places){ 0 };
	const char *lack = collector ? "its memory cannot be read" : OTHER_COLLECTOR;
	struct counter *all = set_add(set, DOTNET_COLLECTIONS, NULL, count, places.counts, lack);

	for (size_t i = 0; i < AGES; i++)
		set_add(set, DOTNET_COLLECTIONS, generation_names[i], count,
			offset_from(places.counts, i * places.count_stride), lack);
	counter_set_add_collector(set, collector && collector->heaps ? "server" : "workstation",
				  all,
				  set_add(set, DOTNET_PAUSE_TIME, NULL,
					  KIND(GC, ULONG, US, MONOTONIC), places.pause, lack));
	for (size_t i = 0; i < GENERATIONS; i++)
		counter_add_to_vital(set_add(set, DOTNET_HEAP_SIZE, generation_names[i], bytes,
					     offset_from(places.sizes, i * sizeof(uint64_t)), lack),
				     VITAL_HEAP_USED, 1);
	for (size_t i = 0; i < GENERATIONS; i++)
		set_add(set, DOTNET_FRAGMENTATION, generation_names[i], bytes,
			offset_from(places.record,
				    RECORD_FRAGMENTS_AFTER + i * RECORD_GENERATION_STRIDE),
			lack);

	struct counter *committed = set_add(set, DOTNET_COMMITTED, NULL, bytes,
					    offset_from(places.record, RECORD_COMMITTED), lack);
	counter_add_to_vital(committed, VITAL_HEAP_COMMITTED, 1);
	committed->moves = true;
	set_add(set, "dotnet.gc.heap.total_allocated", NULL, KIND(GC, ULONG, BYTES, MONOTONIC), 0,
		IN_EACH_THREAD);
	set->vital_lacks[VITAL_HEAP_USED] = set->vital_lacks[VITAL_HEAP_COMMITTED] =
		collector ? ".NET measures its heap only in a collection, and there was none yet"
			  : lack;
	set->vital_lacks[VITAL_GC_COUNT] = set->vital_lacks[VITAL_GC_TIME] = lack;
}

static void set_add_totals(struct counter_set *set, const struct clr *clr)
{
	const struct {
		const char *name;
		struct counter_kind kind;
		enum vital vital;
	} totals[CLR_TOTAL_COUNT] = {
		[CLR_TOTAL_METHODS] = { DOTNET_METHODS, KIND(JIT, LONG, COUNT, MONOTONIC),
					VITAL_COMPILATIONS },
		[CLR_TOTAL_IL_BYTES] = { DOTNET_IL_SIZE, KIND(JIT, LONG, BYTES, MONOTONIC),
					 VITAL_NONE },
		[CLR_TOTAL_JIT_TIME] = { DOTNET_JIT_TIME, KIND(JIT, LONG, 100NS, MONOTONIC),
					 VITAL_COMPILE_TIME },
		[CLR_TOTAL_EXCEPTIONS] = { DOTNET_EXCEPTIONS,
					   KIND(EXCEPTIONS, UINT, COUNT, MONOTONIC),
					   VITAL_EXCEPTIONS },
		[CLR_TOTAL_ASSEMBLIES] = { DOTNET_ASSEMBLIES, KIND(METADATA, UINT, COUNT, VARIABLE),
					   VITAL_NONE },
	};

	for (int i = 0; i < CLR_TOTAL_COUNT; i++) {
		uint64_t global = clr->build->total[i];

		counter_add_to_vital(set_add(set, totals[i].name, NULL, totals[i].kind,
					     offset_from(global, clr->base), NOT_FOUND),
				     totals[i].vital, 1);
	}
}

static void set_add_threads(struct counter_set *set, const struct clr_layout *layout,
			    uint64_t store)
{
	const struct counter_kind threads = KIND(THREADS, INT, COUNT, VARIABLE),
				  pool = KIND(THREAD_POOL, LONG, COUNT, VARIABLE);

	set_add(set, DOTNET_THREADS, NULL, threads, store + layout->store_count, NULL);
	set_add(set, DOTNET_THREADS, "background", threads, store + layout->store_background, NULL);
	set_add(set, DOTNET_THREADS, "unstarted", threads, store + layout->store_unstarted, NULL);
	set_add(set, DOTNET_THREADS, "dead", threads, store + layout->store_dead, NULL);
	set_add(set, "dotnet.monitor.lock_contentions", NULL, KIND(THREADS, LONG, COUNT, MONOTONIC),
		0, IN_EACH_THREAD);
	set_add(set, "dotnet.thread_pool.thread.count", NULL, pool, 0, IN_MANAGED_CODE);
	set_add(set, "dotnet.thread_pool.queue.length", NULL, pool, 0, IN_MANAGED_CODE);
	set_add(set, "dotnet.thread_pool.work_item.count", NULL, pool, 0, IN_MANAGED_CODE);
	set_add(set, "dotnet.timer.count", NULL, pool, 0, IN_MANAGED_CODE);
}

static void set_add_figures(struct counter_set *set)
{
	const struct counter_kind time = KIND(IO, LONG, 100NS, MONOTONIC);

	set_add(set, DOTNET_CPU_TIME, "user", time, 0, NULL)->figure = FIGURE_USER_TIME;
	set_add(set, DOTNET_CPU_TIME, "system", time, 0, NULL)->figure = FIGURE_SYSTEM_TIME;
	set_add(set, DOTNET_WORKING_SET, NULL, KIND(IO, LONG, BYTES, VARIABLE), 0, NULL)->figure =
		FIGURE_RESIDENT_BYTES;
}

void clr_list_counters(struct runtime *runtime, struct memory *memory, struct counter_set *set)
{
	const struct clr clr = clr_make(runtime, memory);
	const struct clr_layout *layout = &clr.build->layout;
	struct peek peek = { memory, false };
	uint64_t store = peek_u64(&peek, clr.base + layout->thread_store);
	uint64_t domain = peek_u64(&peek, clr.base + layout->domain);
	uint64_t heap = peek_u64(&peek, clr.base + clr.build->gc_heap);

	if (!store || !domain || !heap) {
		set->lack = ".NET had not started, or its memory cannot be read";
		return;
	}
	set->is_started = true;
	set->vital_lacks[VITAL_HEAP_LIMIT] = ".NET has no counter of its heap's limit";
	set->vital_lacks[VITAL_CLASSES] = ".NET keeps no count of the classes that are loaded";
	/* The program's name is known only once this is set. */
	counter_set_guard(set, &peek, domain + layout->domain_root);
	set_add_gc(set, &clr, heap);
	set_add_totals(set, &clr);
	set_add_threads(set, layout, store);
	set_add_figures(set);
}

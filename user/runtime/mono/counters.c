#include "runtime/mono/counters.h"

#include <string.h>
#include <sys/param.h>

#include "runtime/mono/build.h"
#include "runtime/mono/layout.h"

/* The parts of a counter's type word, as in mono-counters.h. */
enum {
	WORD_TYPE_MASK = 0xf,
	WORD_STRING = 6,
	WORD_INTERVAL = 7, /* a 64-bit number of microseconds */
	WORD_CALLBACK = 0x80,
	WORD_SECTION_SHIFT = 8,
	WORD_UNIT_SHIFT = 24,
	WORD_UNIT_MASK = 0xf,
	WORD_CONSTANT = 1 << 29,
	WORD_VARIABLE = 1 << 30,
};

static const struct {
	const char *name;
	enum counter_topic topic;
} sections[] = {
	{ "JIT", TOPIC_JIT },		{ "GC", TOPIC_GC },
	{ "Metadata", TOPIC_METADATA }, { "Generics", TOPIC_GENERICS },
	{ "Security", TOPIC_SECURITY }, { "Runtime", TOPIC_METADATA },
	{ "System", TOPIC_IO },		{ "PerfCounters", TOPIC_METADATA },
	{ "Profiler", TOPIC_METADATA }, { "Interp", TOPIC_JIT },
	{ "Tiered", TOPIC_JIT },
};

/* Mono's own callbacks ask the kernel for these. */
static const char *const figure_names[FIGURE_COUNT] = {
	[FIGURE_USER_TIME] = "User Time",
	[FIGURE_SYSTEM_TIME] = "System Time",
	[FIGURE_TOTAL_TIME] = "Total Time",
	[FIGURE_RESIDENT_BYTES] = "Working Set",
	[FIGURE_DATA_BYTES] = "Private Bytes",
	[FIGURE_VIRTUAL_BYTES] = "Virtual Bytes",
	[FIGURE_SWAP_BYTES] = "Page File Bytes",
	[FIGURE_PAGE_FAULTS] = "Page Faults",
	[FIGURE_LOAD_1] = "CPU Load Average - 1min",
	[FIGURE_LOAD_5] = "CPU Load Average - 5min",
	[FIGURE_LOAD_15] = "CPU Load Average - 15min",
};

static void counter_replace_callback(struct counter *counter)
{
	for (enum system_figure figure = FIGURE_NONE; figure < FIGURE_COUNT; figure++)
		if (figure_names[figure] && strcmp(counter->name, figure_names[figure]) == 0 &&
		    strcmp(counter->section, "System") == 0 && counter->type != TYPE_STRING)
			counter->figure = figure;
	if (counter->figure == FIGURE_NONE)
		counter->lack =
			"only its callback has the value, and no code is run in the process";
}

static void counter_describe(struct counter *counter, uint32_t word)
{
	static const enum counter_unit units[] = { UNIT_NONE, UNIT_BYTES, UNIT_100NS, UNIT_COUNT,
						   UNIT_PERCENT };
	uint32_t type = word & WORD_TYPE_MASK, unit = word >> WORD_UNIT_SHIFT & WORD_UNIT_MASK;

	counter->section = "Other";
	counter->topic = TOPIC_METADATA;
	for (size_t i = ARRAY_SIZE(sections); i-- > 0;) {
		if (word >> (WORD_SECTION_SHIFT + i) & 1) {
			counter->section = (char *)sections[i].name;
			counter->topic = sections[i].topic;
		}
	}
	/* The first types are in the order of ours. */
	counter->type = type <= WORD_STRING ? (enum counter_type)type : TYPE_LONG;
	counter->unit = type == WORD_STRING	   ? UNIT_TEXT
			: type == WORD_INTERVAL	   ? UNIT_US
			: unit < ARRAY_SIZE(units) ? units[unit]
						   : UNIT_NONE;
	counter->variance = word & WORD_CONSTANT   ? VARIANCE_CONSTANT
			    : word & WORD_VARIABLE ? VARIANCE_VARIABLE
						   : VARIANCE_MONOTONIC;
	if (type > WORD_INTERVAL)
		counter->lack = "it has an unknown type";
	else if (word & WORD_CALLBACK)
		counter_replace_callback(counter);
}

static void set_add_node(struct counter_set *set, struct peek *peek, uint64_t node)
{
	uint64_t name_address = peek_u64(peek, node + COUNTER_NAME);
	uint64_t address = peek_u64(peek, node + COUNTER_ADDRESS);
	uint64_t text_size = peek_u64(peek, node + COUNTER_VALUE_SIZE);
	uint32_t word = peek_u32(peek, node + COUNTER_TYPE);
	cleanup(freep) char *name = memory_string(peek->memory, name_address, COUNTER_NAME_MAX / 2);
	struct counter counter = { .name = name };

	peek->failed |= !name;
	if (peek->failed)
		return;
	counter_describe(&counter, word);
	if (counter.type == TYPE_STRING && !text_size && !counter.lack)
		counter.lack = "it is text that was registered with no size";
	if (!counter.lack && counter.figure == FIGURE_NONE) {
		counter.address = address;
		counter.size = counter.type == TYPE_STRING ? MIN(text_size, COUNTER_TEXT_MAX)
			       : counter.type <= TYPE_UINT ? sizeof(uint32_t)
							   : sizeof(uint64_t);
	}
	counter_set_add(set, &counter);
}

/* Mono appends to its list, so a new counter changes the last link. False if the list is broken. */
static bool set_add_registered(struct counter_set *set, struct memory *memory, uint64_t head)
{
	struct peek peek = { memory, false };
	uint64_t first = counter_set_guard(set, &peek, head);
	uint64_t link = head, node = first, lagging = first;

	for (size_t i = 0; node && !set->lack; i++) {
		set_add_node(set, &peek, node);
		link = node + COUNTER_NEXT;
		node = peek_u64(&peek, link);
		lagging = i % 2 ? peek_u64(&peek, lagging + COUNTER_NEXT) : lagging;
		if (peek.failed || (node && node == lagging))
			break;
	}

	/* At its exit, Mono clears the head and then frees the nodes and their names. */
	bool is_freed = first && peek_u64(&peek, head) != first;
	bool is_broken = is_freed || peek.failed || (node && !set->lack);
	if (is_broken)
		set->lack = "Mono's list of counters could not be read to its end";
	else if (!node)
		vec_push(&set->guards, (struct counter_guard){ link, 0 });
	return !is_broken;
}

static void set_add_shared(struct counter_set *set, struct memory *memory, uint64_t pointer)
{
	static const struct {
		const char *name;
		unsigned offset;
		enum counter_type type;
		enum counter_variance variance;
		enum counter_topic topic;
	} fields[] = {
		{ "Exceptions thrown", SHARED_EXCEPTIONS, TYPE_UINT, VARIANCE_MONOTONIC,
		  TOPIC_EXCEPTIONS },
		{ MONO_CONTENTIONS, SHARED_CONTENTIONS, TYPE_UINT, VARIANCE_MONOTONIC,
		  TOPIC_THREADS },
		{ MONO_POOL_THREADS, SHARED_POOL_THREADS, TYPE_INT, VARIANCE_VARIABLE,
		  TOPIC_THREAD_POOL },
		{ MONO_POOL_ITEMS, SHARED_POOL_ITEMS, TYPE_LONG, VARIANCE_MONOTONIC,
		  TOPIC_THREAD_POOL },
	};
	struct peek peek = { memory, !pointer };
	uint64_t area = pointer ? counter_set_guard(set, &peek, pointer) : 0;
	bool is_known = area && peek_uint(&peek, area + SHARED_COUNTERS_START, sizeof(uint16_t)) ==
					SHARED_JIT_METHODS;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct counter counter = { .name = (char *)fields[i].name,
					   .section = "PerfCounters",
					   .type = fields[i].type,
					   .unit = UNIT_COUNT,
					   .variance = fields[i].variance,
					   .topic = fields[i].topic };

		if (is_known) {
			counter.address = area + fields[i].offset;
			counter.size =
				counter.type == TYPE_LONG ? sizeof(uint64_t) : sizeof(uint32_t);
		} else {
			counter.lack = "Mono's area of performance counters cannot be read";
		}
		counter_set_add(set, &counter);
	}
}

static void set_mark_vitals(struct counter_set *set)
{
	counter_add_to_vital(counter_set_find(set, "Memgov alloc"), VITAL_HEAP_COMMITTED, 1);
	counter_add_to_vital(counter_set_find(set, "Compiled methods"), VITAL_COMPILATIONS, 1);
	counter_add_to_vital(counter_set_find(set, "Total time spent JITting"), VITAL_COMPILE_TIME,
			     1);
	counter_add_to_vital(counter_set_find(set, "Exceptions thrown"), VITAL_EXCEPTIONS, 1);
	counter_set_add_collector(set, "minor", counter_set_find(set, "Minor GC collections"),
				  counter_set_find(set, "Minor GC time"));
	counter_set_add_collector(set, "major", counter_set_find(set, "Major GC collections"),
				  counter_set_find(set, "Major GC time"));
}

void mono_list_counters(struct runtime *runtime, struct memory *memory, struct counter_set *set)
{
	const struct mono_build *build = (const struct mono_build *)runtime->build;

	set->vital_lacks[VITAL_HEAP_USED] = "Mono keeps no count of the bytes in use";
	set->vital_lacks[VITAL_HEAP_LIMIT] = "Mono has no counter of its heap's limit";
	set->vital_lacks[VITAL_CLASSES] = "Mono keeps no count of the classes that are loaded";
	if (!build->counter_list) {
		set->lack = "the list of counters was not found in this build of Mono";
		set->is_started = true;
		return;
	}

	bool is_sound = set_add_registered(set, memory, runtime->base + build->counter_list);
	/* This is the last that Mono registers before it runs managed code. */
	set->is_started = is_sound && counter_set_find(set, "Major GC time concurrent");
	if (set->all.count)
		set_add_shared(set, memory,
			       build->shared_area ? runtime->base + build->shared_area : 0);
	if (!set->lack)
		set_mark_vitals(set);
}

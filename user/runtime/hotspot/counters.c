#include "runtime/hotspot/counters.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"

#define LAST_AT_START "sun.rt.internalVersion"

/* The layouts and numbers are those of the JDK's perfMemory.hpp and perfData.hpp. */
struct prologue {
	uint32_t magic;
	uint8_t byte_order, major, minor, is_accessible;
	uint32_t used, overflow;
	uint64_t timestamp;
	uint32_t first_entry, entry_count;
};

struct entry {
	uint32_t size, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

enum {
	DATA_LONG = 'J',
	DATA_BYTES = 'B',
};

/* A copy of the area. */
struct area {
	uint64_t start;
	struct cursor bytes;
	struct counter_set *set;
};

static enum counter_topic name_topic(const char *name)
{
	static const struct {
		const char *part;
		enum counter_topic topic;
	} topics[] = {
		{ ".ci.", TOPIC_JIT },
		{ ".gc.", TOPIC_GC },
		{ ".threads.", TOPIC_THREADS },
		{ "sun.zip.", TOPIC_IO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if (strstr(name, topics[i].part))
			return topics[i].topic;
	return TOPIC_METADATA;
}

/* "sun.gc" of "sun.gc.cause". */
static char *name_section(const char *name)
{
	const char *dot = strchr(name + (text_starts_with(name, "com.") ? strlen("com.") : 0), '.');

	return must_alloc(
		strndup(name, dot ? (size_t)(strchrnul(dot + 1, '.') - name) : strlen(name)));
}

static void area_add_entry(struct area *area, uint64_t at, const struct entry *entry,
			   const char *name)
{
	static const enum counter_unit units[] = {
		[2] = UNIT_BYTES, UNIT_NS, UNIT_COUNT, UNIT_TEXT, UNIT_HERTZ
	};
	static const enum counter_variance variances[] = { [1] = VARIANCE_CONSTANT,
							   VARIANCE_MONOTONIC,
							   VARIANCE_VARIABLE };
	cleanup(freep) char *section = name_section(name);
	bool is_text = entry->type == DATA_BYTES && entry->vector_length;
	uint64_t size = is_text ? entry->vector_length : sizeof(int64_t);
	struct counter counter = {
		.name = (char *)name,
		.section = section,
		.type = is_text ? TYPE_STRING : TYPE_LONG,
		.unit = entry->units < ARRAY_SIZE(units) ? units[entry->units] : UNIT_NONE,
		.variance = variances[entry->variability % ARRAY_SIZE(variances)],
		.topic = name_topic(name),
		.is_secret = strcmp(name, "sun.rt.javaCommand") == 0 ||
			     text_starts_with(name, "java.rt.vm"),
	};

	if (!is_text && (entry->type != DATA_LONG || entry->vector_length)) {
		counter.lack = "it has an unknown type";
	} else if (entry->data_offset + size > entry->size) {
		counter.lack = "its entry is damaged";
	} else {
		counter.address = area->start + at + entry->data_offset;
		counter.size = MIN(size, COUNTER_TEXT_MAX);
	}
	counter_set_add(area->set, &counter);
}

/* Returns false at an entry that is damaged, or that the JVM is still writing. */
static bool area_add_entries(struct area *area, const struct prologue *prologue)
{
	struct cursor bytes = area->bytes;
	uint64_t at = prologue->first_entry;
	struct entry entry;

	for (uint32_t i = 0; i < prologue->entry_count && i <= COUNTERS_MAX;
	     i++, at += entry.size) {
		cursor_seek(&bytes, at);

		const void *head = cursor_bytes(&bytes, sizeof(entry));
		if (!head)
			return false;
		memcpy(&entry, head, sizeof(entry));
		cursor_seek(&bytes, at + entry.name_offset);

		const char *name = cursor_string(&bytes);
		if (!name || !*name || strlen(name) >= COUNTER_NAME_MAX ||
		    entry.size < sizeof(entry) || !entry.data_offset ||
		    at + entry.size > bytes.size)
			return false;
		area_add_entry(area, at, &entry, name);
	}
	return true;
}

/* The value as it was copied; 0 if there is none. */
static uint64_t area_number(const struct area *area, const struct counter *counter)
{
	struct cursor bytes = area->bytes;

	if (!counter || !counter->address || counter->type != TYPE_LONG)
		return 0;
	cursor_seek(&bytes, counter->address - area->start);
	return cursor_u64(&bytes);
}

static bool area_text_starts_with(const struct area *area, const struct counter *counter,
				  const char *prefix)
{
	return counter && counter->address && counter->size >= strlen(prefix) &&
	       memcmp(area->bytes.data + (counter->address - area->start), prefix,
		      strlen(prefix)) == 0;
}

/* A tick is a nanosecond, but a microsecond in the first builds of JDK 8. */
static void area_settle_ticks(const struct area *area)
{
	uint64_t hertz = area_number(area, counter_set_find(area->set, "sun.os.hrt.frequency"));

	vec_foreach(counter, &area->set->all)
		if ((*counter)->unit == UNIT_NS && hertz != NS_PER_S)
			(*counter)->unit = hertz == NS_PER_S / NS_PER_US ? UNIT_US : UNIT_NONE;
}

static void area_mark_heap(const struct area *area)
{
	struct counter_set *set = area->set;
	const struct counter *collector = counter_set_find(set, "sun.gc.collector.0.name");
	/* Under these, either generation may grow to the whole heap. */
	bool shares_limit = !collector || area_text_starts_with(area, collector, "G1") ||
			    area_text_starts_with(area, collector, "Z") ||
			    area_text_starts_with(area, collector, "Shenandoah");

	set->vital_lacks[VITAL_HEAP_USED] =
		"the JVM has not counted it yet, and may first do so at a collection";
	for (int g = 0; g < GENERATIONS; g++) {
		counter_add_to_vital(counter_set_find(set, "sun.gc.generation.%d.capacity", g),
				     VITAL_HEAP_COMMITTED, 1);
		if (g == GENERATIONS - 1 || !shares_limit)
			counter_add_to_vital(
				counter_set_find(set, "sun.gc.generation.%d.maxCapacity", g),
				VITAL_HEAP_LIMIT, 1);
		for (int s = 0; s < SPACES_MAX; s++)
			counter_add_to_vital(
				counter_set_find(set, "sun.gc.generation.%d.space.%d.used", g, s),
				VITAL_HEAP_USED, 1);
	}
}

static void area_mark_collectors(const struct area *area)
{
	struct counter_set *set = area->set;
	const struct counter *cause = counter_set_find(set, "sun.gc.cause");

	for (int i = 0; i < COLLECTORS_MAX; i++) {
		const struct counter *label = counter_set_find(set, "sun.gc.collector.%d.name", i);
		char name[COLLECTOR_NAME_SIZE] = "";

		if (label && label->address && label->type == TYPE_STRING)
			memcpy(name, area->bytes.data + (label->address - area->start),
			       MIN(label->size, sizeof(name) - 1));
		counter_set_add_collector(
			set, name, counter_set_find(set, "sun.gc.collector.%d.invocations", i),
			counter_set_find(set, "sun.gc.collector.%d.time", i));
	}
	set->cause_address = cause ? cause->address : 0;
	set->no_cause = "No GC";
}

static void set_mark_vitals(struct counter_set *set)
{
	static const struct {
		const char *name;
		enum vital vital;
		int sign;
	} terms[] = {
		{ "sun.ci.totalCompiles", VITAL_COMPILATIONS, 1 },
		{ "java.ci.totalTime", VITAL_COMPILE_TIME, 1 },
		{ "java.cls.loadedClasses", VITAL_CLASSES, 1 },
		{ "java.cls.sharedLoadedClasses", VITAL_CLASSES, 1 },
		{ "java.cls.unloadedClasses", VITAL_CLASSES, -1 },
		{ "java.cls.sharedUnloadedClasses", VITAL_CLASSES, -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
		struct counter *counter = counter_set_find(set, "%s", terms[i].name);

		counter_add_to_vital(counter, terms[i].vital, terms[i].sign);
		if (!counter && terms[i].vital != VITAL_CLASSES)
			set->vital_lacks[terms[i].vital] = "this JVM runs without a compiler";
	}
}

void jvm_list_counters(const struct jvm *jvm, struct memory *memory, struct counter_set *set)
{
	struct peek peek = { memory, !jvm->layout.counters.width };
	uint64_t start = counter_set_guard(set, &peek, jvm->layout.counters.offset);
	uint64_t size = counter_set_guard(set, &peek, jvm->layout.counters_end.offset) - start;
	cleanup(freep) void *bytes =
		start && size >= sizeof(struct prologue) && size <= COUNTER_BYTES_MAX
			? memory_dup(memory, start, size)
			: NULL;
	struct area area = { start, cursor_make(bytes, size), set };
	struct prologue prologue;

	set->vital_lacks[VITAL_EXCEPTIONS] = "HotSpot keeps no count of exceptions";
	if (!bytes) {
		set->is_started = !start && !peek.failed;
		set->lack = set->is_started
				    ? "this JVM runs with -XX:-UsePerfData, and keeps no counters"
				    : "the memory that holds the JVM's counters cannot be read";
		return;
	}
	memcpy(&prologue, bytes, sizeof(prologue));
	/* The count of entries goes up just after the end does. */
	vec_push(&set->guards,
		 (struct counter_guard){ start + offsetof(struct prologue, first_entry),
					 (uint64_t)prologue.entry_count << 32 |
						 prologue.first_entry });
	/* The area is called accessible before it has the compilers' counters and the tick's rate.
	 */
	if (area_add_entries(&area, &prologue))
		set->is_started = prologue.is_accessible &&
				  (prologue.overflow || counter_set_find(set, LAST_AT_START));
	else
		set->lack = "the JVM's list of counters could not be read to its end";
	if (prologue.overflow)
		set->lack =
			"some counters did not fit the JVM's area; raise -XX:PerfDataMemorySize";
	area_settle_ticks(&area);
	/* A sum that may lack a term would be wrong. */
	if (set->lack)
		return;
	area_mark_heap(&area);
	area_mark_collectors(&area);
	set_mark_vitals(set);
}

uint64_t counter_find(const struct jvm *jvm, struct memory *memory, const char *name)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();

	jvm_list_counters(jvm, memory, set);

	const struct counter *counter = counter_set_find(set, "%s", name);
	return counter && counter->type == TYPE_LONG ? counter->address : 0;
}

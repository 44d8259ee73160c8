#include "counters/counter.h"

#include <stdarg.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct counter_entry {
	struct counter counter;
	size_t index;
	unsigned namesakes;
	UT_hash_handle hh;
};

struct counter_set *counter_set_new(void)
{
	return counter_set_ref(xzalloc(sizeof(struct counter_set)));
}

struct counter_set *counter_set_ref(struct counter_set *set)
{
	__atomic_add_fetch(&set->users, 1, __ATOMIC_RELAXED);
	return set;
}

void counter_set_unref(struct counter_set *set)
{
	if (!set || __atomic_sub_fetch(&set->users, 1, __ATOMIC_ACQ_REL))
		return;
	hash_drain(entry, set->by_name) {
		free(entry->counter.name);
		free(entry->counter.section);
		free(entry);
	}
	vec_deinit(&set->all);
	vec_deinit(&set->guards);
	free(set->service);
	json_decref(set->home);
	free(set);
}

static struct counter_entry *entry_find(const struct counter_set *set, const char *name)
{
	struct counter_entry *entry;

	HASH_FIND_STR(set->by_name, name, entry);
	return entry;
}

/* The second counter of a name gets "NAME (2)". */
static char *name_make_unique(const struct counter_set *set, const char *bytes)
{
	cleanup(freep) char *text = text_from_bytes(bytes);
	struct counter_entry *first = entry_find(set, text);
	char *name = xstrdup(text);

	while (first && entry_find(set, name)) {
		free(name);
		name = xasprintf("%s (%u)", text, ++first->namesakes + 1);
	}
	return name;
}

static void set_count_text(struct counter_set *set, struct counter *counter)
{
	if (set->text_bytes + counter->size <= COUNTER_TEXTS_MAX) {
		set->text_bytes += counter->size;
		return;
	}
	counter->address = counter->size = 0;
	counter->lack = "the runtime has more than the 256 KB of text that are read";
}

struct counter *counter_set_add(struct counter_set *set, const struct counter *counter)
{
	if (set->all.count == COUNTERS_MAX) {
		set->lack = "the runtime has more than the 8,192 counters that are read";
		return NULL;
	}

	struct counter_entry *entry = xzalloc(sizeof(*entry));
	char *name = name_make_unique(set, counter->name);

	*entry = (struct counter_entry){ .counter = *counter, .index = set->all.count };
	entry->counter.name = name;
	entry->counter.section = text_from_bytes(counter->section);
	if (counter->type == TYPE_STRING)
		set_count_text(set, &entry->counter);
	HASH_ADD_KEYPTR(hh, set->by_name, name, strlen(name), entry);
	set->needs_loads |= counter->figure >= FIGURE_LOAD_1;
	vec_push(&set->all, &entry->counter);
	return &entry->counter;
}

struct counter *counter_set_find(const struct counter_set *set, const char *format, ...)
{
	char name[COUNTER_NAME_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	return (struct counter *)entry_find(set, name);
}

const struct counter *counter_set_find_same(const struct counter_set *set,
					    const struct counter *counter)
{
	const struct counter *found = (struct counter *)entry_find(set, counter->name);

	return found && found->type == counter->type && found->unit == counter->unit ? found : NULL;
}

size_t counter_index(const struct counter *counter)
{
	return ((const struct counter_entry *)counter)->index;
}

uint64_t counter_set_guard(struct counter_set *set, struct peek *peek, uint64_t address)
{
	uint64_t value = peek_u64(peek, address);

	vec_push(&set->guards, (struct counter_guard){ address, value });
	return value;
}

uint32_t counter_unit_ns(enum counter_unit unit)
{
	return unit == UNIT_NS ? 1 : unit == UNIT_100NS ? 100 : unit == UNIT_US ? 1000 : 0;
}

static bool counter_is_term(const struct counter *counter)
{
	return counter && counter->address && counter->type < TYPE_DOUBLE;
}

void counter_add_to_vital(struct counter *counter, enum vital vital, int sign)
{
	bool is_time = vital == VITAL_GC_TIME || vital == VITAL_COMPILE_TIME;

	if (!counter_is_term(counter) || (is_time && !counter_unit_ns(counter->unit)))
		return;
	counter->vital = vital;
	counter->factor = sign * (is_time ? (int)counter_unit_ns(counter->unit) : 1);
}

void counter_set_add_collector(struct counter_set *set, const char *name, struct counter *count,
			       struct counter *time)
{
	if (!counter_is_term(count) || !counter_is_term(time) || !counter_unit_ns(time->unit) ||
	    set->collector_count == COLLECTORS_MAX)
		return;
	counter_add_to_vital(count, VITAL_GC_COUNT, 1);
	counter_add_to_vital(time, VITAL_GC_TIME, 1);

	struct counter_collector *collector = &set->collectors[set->collector_count++];
	*collector = (struct counter_collector){ .count = count, .time = time };
	snprintf(collector->name, sizeof(collector->name), "%s", *name ? name : "unnamed");
}

const char *counter_set_vital_lack(const struct counter_set *set, enum vital vital)
{
	return set->vital_lacks[vital] ?: set->lack ?: "its counters could not be read";
}

static bool counter_is_planned(const struct counter *counter)
{
	return counter->vital != VITAL_NONE && !counter->moves;
}

static struct term counter_term(const struct counter *counter)
{
	return (struct term){ counter->address, counter->factor, counter->size, counter->vital };
}

void counter_set_write_plan(const struct counter_set *set, struct counter_plan *plan)
{
	size_t count = 0;

	for (size_t i = 0; i < set->collector_count; i++) {
		plan->collectors[i].count = counter_term(set->collectors[i].count);
		plan->collectors[i].time = counter_term(set->collectors[i].time);
		memcpy(plan->collectors[i].name, set->collectors[i].name, COLLECTOR_NAME_SIZE);
	}
	plan->cause = set->cause_address;
	if (set->no_cause)
		memcpy(&plan->no_cause, set->no_cause,
		       strnlen(set->no_cause, sizeof(plan->no_cause)));
	vec_foreach(counter, &set->all)
		count += counter_is_planned(*counter);
	/* A sum that lacks a term would be wrong. */
	if (count > TERMS_MAX)
		return;
	count = 0;
	vec_foreach(counter, &set->all)
		if (counter_is_planned(*counter))
			plan->terms[count++] = counter_term(*counter);
}

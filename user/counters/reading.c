#include "counters/reading.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/bytes.h"
#include "base/text.h"
#include "counters/vitals.h"

#define GAP_MAX 2048 /* bytes that cost less to copy than a system call does */
#define LOAD_SCALE 100.0

/*
 * The bytes of a counter or a guard. Between two readings the caches go cold, so a slot has all
 * that a usual reading needs, and the counters themselves are left alone.
 */
struct slot {
	uint64_t address;
	uint32_t size;
	uint32_t offset; /* in `bytes` */
	enum counter_type type;
	bool is_read;
};

/* Slots that are copied together: those of `by_address` before `end`, after the range before. */
struct range {
	uint64_t address;
	uint32_t size, offset;
	size_t end;
};

struct reader {
	struct counter_set *set;
	struct slot *slots; /* one for each counter, and then one for each guard */
	VEC(struct slot *) by_address;
	VEC(struct range) ranges;
	VEC(const struct counter *) terms; /* of the vitals */
	uint8_t *bytes;
};

static int slot_compare(const void *a, const void *b)
{
	const struct slot *left = *(struct slot *const *)a, *right = *(struct slot *const *)b;

	return (left->address > right->address) - (left->address < right->address);
}

/* Returns the size of all ranges. */
static size_t reader_plan_ranges(struct reader *reader)
{
	struct range *range = NULL;
	size_t end = 0;

	if (reader->by_address.items)
		qsort(reader->by_address.items, reader->by_address.count, sizeof(struct slot *),
		      slot_compare);
	vec_foreach(entry, &reader->by_address) {
		struct slot *slot = *entry;

		if (!range || slot->address - range->address > range->size + GAP_MAX) {
			struct range next = { .address = slot->address,
					      .offset = range ? range->offset + range->size : 0 };

			vec_push(&reader->ranges, next);
			range = &reader->ranges.items[reader->ranges.count - 1];
		}
		slot->offset = range->offset + (slot->address - range->address);
		range->size = MAX(range->size, slot->address - range->address + slot->size);
		range->end = ++end;
	}
	return range ? range->offset + range->size : 0;
}

struct reader *reader_new(struct counter_set *set)
{
	struct reader *reader = xzalloc(sizeof(*reader));
	size_t count = set->all.count + set->guards.count;
	struct slot *slot = xzalloc((count + 1) * sizeof(*slot));

	*reader = (struct reader){ .set = counter_set_ref(set), .slots = slot };
	vec_foreach(entry, &set->all) {
		const struct counter *counter = *entry;

		*slot++ = (struct slot){ counter->address, counter->size, .type = counter->type };
		if (counter->vital != VITAL_NONE)
			vec_push(&reader->terms, counter);
	}
	vec_foreach(guard, &set->guards)
		*slot++ = (struct slot){ .address = guard->address, .size = sizeof(guard->value) };
	for (size_t i = 0; i < count; i++)
		if (reader->slots[i].address)
			vec_push(&reader->by_address, &reader->slots[i]);
	reader->bytes = xzalloc(reader_plan_ranges(reader) + 1);
	return reader;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	counter_set_unref(reader->set);
	vec_deinit(&reader->by_address);
	vec_deinit(&reader->ranges);
	vec_deinit(&reader->terms);
	free(reader->slots);
	free(reader->bytes);
	free(reader);
}

struct counter_set *reader_set(const struct reader *reader)
{
	return reader->set;
}

bool reader_copy(struct reader *reader, struct memory *memory)
{
	const struct slot *slot = reader->slots + reader->set->all.count;
	size_t i = 0;

	vec_foreach(range, &reader->ranges) {
		/* A capture has the values alone, and not what lies between them. */
		bool whole = memory_read(memory, range->address, reader->bytes + range->offset,
					 range->size);

		for (; i < range->end; i++) {
			struct slot *part = reader->by_address.items[i];

			part->is_read =
				whole || memory_read(memory, part->address,
						     reader->bytes + part->offset, part->size);
		}
	}
	vec_foreach(guard, &reader->set->guards) {
		if (!slot->is_read ||
		    memcmp(reader->bytes + slot->offset, &guard->value, sizeof(guard->value)) != 0)
			return false;
		slot++;
	}
	return true;
}

/* Appends the text to `texts`, and returns where it starts. */
static size_t texts_add(struct bytes *texts, const uint8_t *bytes, size_t size_max)
{
	size_t start = texts->size, size = strnlen((const char *)bytes, size_max);

	if (u8_check(bytes, size)) {
		cleanup(freep) char *raw = must_alloc(strndup((const char *)bytes, size));
		cleanup(freep) char *text = text_from_bytes(raw);

		bytes_add_string(texts, text);
	} else {
		bytes_add(texts, bytes, size);
		bytes_add(texts, NULL, 1);
	}
	return start;
}

/* Leaves the offset of a text in `integer`. */
static struct counter_value value_decode(const struct slot *slot, const uint8_t *bytes,
					 struct bytes *texts)
{
	struct counter_value value = { 0 };

	if (slot->type == TYPE_STRING)
		return (struct counter_value){ .integer = texts_add(texts, bytes, slot->size) };
	memcpy(&value.integer, bytes, MIN(slot->size, sizeof(value.integer)));
	if (slot->type == TYPE_INT)
		value.integer = (int32_t)value.integer;
	if (slot->type == TYPE_DOUBLE && !isfinite(value.real))
		value.lack = "it is no finite number";
	return value;
}

static struct counter_value value_of_figure(const struct counter *counter,
					    const struct system_figures *figures)
{
	uint64_t number = figures->value[counter->figure];

	if (!(figures->known >> counter->figure & 1))
		return (struct counter_value){ .lack = "procfs does not tell it" };
	if (counter->type == TYPE_DOUBLE)
		return (struct counter_value){ .real = (double)number / LOAD_SCALE };
	return (struct counter_value){ .integer = number };
}

static void reading_add_vitals(struct reading *reading, const struct reader *reader,
			       const struct system_figures *figures)
{
	struct vitals *vitals = &reading->vitals;
	uint64_t unread = 0;

	vec_foreach(entry, &reader->terms) {
		const struct counter *counter = *entry;
		const struct counter_value *value = reading_value(reading, counter);

		if (!value)
			unread |= UINT64_C(1) << counter->vital;
		else
			vitals_set(vitals, counter->vital,
				   (uint64_t)vitals->value[counter->vital] +
					   (uint64_t)value->integer * counter->factor);
	}
	vitals->known &= ~unread;
	vitals_drop_unset(vitals);
	if (figures->known >> FIGURE_RESIDENT_BYTES & 1)
		vitals_set(vitals, VITAL_RESIDENT, figures->value[FIGURE_RESIDENT_BYTES]);
	if (figures->known >> FIGURE_TOTAL_TIME & 1)
		vitals_set(vitals, VITAL_CPU,
			   figures->value[FIGURE_TOTAL_TIME] * counter_unit_ns(UNIT_100NS));
	if (figures->known >> FIGURE_THREADS & 1)
		vitals_set(vitals, VITAL_THREADS, figures->value[FIGURE_THREADS]);
}

struct reading *reader_decode(const struct reader *reader, const struct system_figures *figures,
			      uint32_t pid, uint64_t time_ns)
{
	struct counter_set *set = reader->set;
	struct reading *reading =
		xzalloc(sizeof(*reading) + set->all.count * sizeof(*reading->values));
	struct bytes texts = { 0 };

	reading->set = counter_set_ref(set);
	reading->pid = pid;
	reading->vitals.time_ns = time_ns;
	for (size_t i = 0; i < set->all.count; i++) {
		const struct counter *counter = set->all.items[i];
		const struct slot *slot = &reader->slots[i];

		if (slot->is_read)
			reading->values[i] =
				value_decode(slot, reader->bytes + slot->offset, &texts);
		else if (counter->figure != FIGURE_NONE)
			reading->values[i] = value_of_figure(counter, figures);
		else
			reading->values[i].lack = counter->lack ?: "its memory cannot be read";
	}
	reading->texts = (char *)texts.data;
	for (size_t i = 0; reading->texts && i < set->all.count; i++)
		if (reader->slots[i].is_read && reader->slots[i].type == TYPE_STRING)
			reading->values[i].text = reading->texts + reading->values[i].integer;
	reading_add_vitals(reading, reader, figures);
	return reading_ref(reading);
}

struct reading *reading_ref(struct reading *reading)
{
	__atomic_add_fetch(&reading->users, 1, __ATOMIC_RELAXED);
	return reading;
}

void reading_unref(struct reading *reading)
{
	if (!reading || __atomic_sub_fetch(&reading->users, 1, __ATOMIC_ACQ_REL))
		return;
	free(reading->texts);
	counter_set_unref(reading->set);
	free(reading);
}

const struct counter_value *reading_value(const struct reading *reading,
					  const struct counter *counter)
{
	const struct counter_value *value =
		counter ? &reading->values[counter_index(counter)] : NULL;

	return value && !value->lack ? value : NULL;
}

bool reading_integer(const struct reading *reading, const struct counter *counter, int64_t *ret)
{
	const struct counter_value *value = reading_value(reading, counter);

	if (!value || counter->type >= TYPE_DOUBLE)
		return false;
	*ret = value->integer;
	return true;
}

const char *reading_text(const struct reading *reading, const struct counter *counter)
{
	const struct counter_value *value = reading_value(reading, counter);

	return value && counter->type == TYPE_STRING ? value->text : NULL;
}

double counter_number(const struct counter *counter, const struct counter_value *value)
{
	if (counter->type == TYPE_DOUBLE)
		return value->real;
	return counter->type == TYPE_ULONG ? (double)(uint64_t)value->integer
					   : (double)value->integer;
}

#include "counters/reading.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "counters/vitals.h"

#define GAP_MAX 2048 /* bytes that cost less to copy than a system call does */
#define LOAD_SCALE 100.0

/* The bytes of a counter or a guard. */
struct slot {
	uint64_t address;
	uint32_t size;
	size_t offset; /* in `bytes` */
	bool is_read;
};

struct reader {
	struct counter_set *set;
	struct slot *slots; /* one for each counter, and then one for each guard */
	VEC(struct slot *) by_address;
	uint8_t *bytes;
};

static int slot_compare(const void *a, const void *b)
{
	const struct slot *left = *(struct slot *const *)a, *right = *(struct slot *const *)b;

	return (left->address > right->address) - (left->address < right->address);
}

/* Returns the index after the slots that are read together with the one at `first`. */
static size_t reader_range(const struct reader *reader, size_t first, uint64_t *ret_size)
{
	struct slot **slots = reader->by_address.items;
	uint64_t start = slots[first]->address, size = 0;
	size_t i = first;

	for (; i < reader->by_address.count && slots[i]->address - start <= size + GAP_MAX; i++)
		size = MAX(size, slots[i]->address - start + slots[i]->size);
	*ret_size = size;
	return i;
}

struct reader *reader_new(struct counter_set *set)
{
	struct reader *reader = xzalloc(sizeof(*reader));
	size_t count = set->all.count + set->guards.count, total = 0;
	struct slot *slot = xzalloc((count + 1) * sizeof(*slot));

	*reader = (struct reader){ .set = counter_set_ref(set), .slots = slot };
	vec_foreach(counter, &set->all)
		*slot++ = (struct slot){ .address = (*counter)->address, .size = (*counter)->size };
	vec_foreach(guard, &set->guards)
		*slot++ = (struct slot){ .address = guard->address, .size = sizeof(guard->value) };
	for (size_t i = 0; i < count; i++)
		if (reader->slots[i].address)
			vec_push(&reader->by_address, &reader->slots[i]);

	struct slot **sorted = reader->by_address.items;
	if (sorted)
		qsort(sorted, reader->by_address.count, sizeof(struct slot *), slot_compare);
	for (size_t first = 0, end; sorted && first < reader->by_address.count; first = end) {
		uint64_t size;

		end = reader_range(reader, first, &size);
		for (size_t i = first; i < end; i++)
			sorted[i]->offset = total + (sorted[i]->address - sorted[first]->address);
		total += size;
	}
	reader->bytes = xzalloc(total + 1);
	return reader;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	counter_set_unref(reader->set);
	vec_deinit(&reader->by_address);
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
	struct slot **sorted = reader->by_address.items;
	const struct slot *slot = reader->slots + reader->set->all.count;

	for (size_t first = 0, end; first < reader->by_address.count; first = end) {
		uint64_t size;

		end = reader_range(reader, first, &size);

		/* A capture has the values alone, and not what lies between them. */
		bool whole = memory_read(memory, sorted[first]->address,
					 reader->bytes + sorted[first]->offset, size);
		for (size_t i = first; i < end; i++)
			sorted[i]->is_read = whole || memory_read(memory, sorted[i]->address,
								  reader->bytes + sorted[i]->offset,
								  sorted[i]->size);
	}
	vec_foreach(guard, &reader->set->guards) {
		if (!slot->is_read ||
		    memcmp(reader->bytes + slot->offset, &guard->value, sizeof(guard->value)) != 0)
			return false;
		slot++;
	}
	return true;
}

static struct counter_value value_decode(const struct counter *counter, const uint8_t *bytes)
{
	struct counter_value value = { 0 };

	if (counter->type == TYPE_STRING) {
		cleanup(freep) char *raw = must_alloc(strndup((const char *)bytes, counter->size));

		value.text = text_from_bytes(raw);
		return value;
	}
	memcpy(&value.integer, bytes, MIN(counter->size, sizeof(value.integer)));
	if (counter->type == TYPE_INT)
		value.integer = (int32_t)value.integer;
	if (counter->type == TYPE_DOUBLE && !isfinite(value.real))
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

static void reading_add_vitals(struct reading *reading, const struct system_figures *figures)
{
	struct vitals *vitals = &reading->vitals;
	uint64_t unread = 0;

	vec_foreach(entry, &reading->set->all) {
		const struct counter *counter = *entry;
		const struct counter_value *value = reading_value(reading, counter);

		if (counter->vital == VITAL_NONE)
			continue;
		if (!value)
			unread |= UINT64_C(1) << counter->vital;
		else
			vitals_set(vitals, counter->vital,
				   (uint64_t)vitals->value[counter->vital] +
					   (uint64_t)value->integer * counter->factor);
	}
	vitals->known &= ~unread;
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

	reading->set = counter_set_ref(set);
	reading->pid = pid;
	reading->vitals.time_ns = time_ns;
	for (size_t i = 0; i < set->all.count; i++) {
		const struct counter *counter = set->all.items[i];
		const struct slot *slot = &reader->slots[i];

		if (counter->figure != FIGURE_NONE)
			reading->values[i] = value_of_figure(counter, figures);
		else if (slot->is_read)
			reading->values[i] = value_decode(counter, reader->bytes + slot->offset);
		else
			reading->values[i].lack = counter->lack ?: "its memory cannot be read";
	}
	reading_add_vitals(reading, figures);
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
	vec_foreach(counter, &reading->set->all)
		free((char *)reading_text(reading, *counter));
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

#include "trace/recorder.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "event/event.h"

#define BATCH 512

struct held_slot {
	struct slot_key key;
	struct buffer_slot slot;
};

typedef VEC(struct held_slot) slot_list;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void recorded_list_deinit(recorded_list *list)
{
	vec_foreach(recorded, list)
		free(recorded->event);
	vec_deinit(list);
}

static void table_read(int map, uint64_t process_key, slot_list *slots)
{
	cleanup(freep) struct slot_key *keys = xzalloc(BATCH * sizeof(*keys));
	cleanup(freep) struct buffer_slot *values = xzalloc(BATCH * sizeof(*values));
	uint32_t place;
	int err = 0;

	for (uint32_t *from = NULL; !err; from = &place) {
		uint32_t count = BATCH;

		err = bpf_map_lookup_batch(map, from, &place, keys, values, &count, NULL);
		for (uint32_t i = 0; (!err || err == -ENOENT) && i < count; i++)
			if (!process_key || keys[i].process_key == process_key)
				vec_push(slots, (struct held_slot){ keys[i], values[i] });
	}
}

static int slot_compare(const void *left, const void *right)
{
	const struct held_slot *a = left, *b = right;

	return COMPARE(a->key.process_key, b->key.process_key)
		       ?: COMPARE(a->key.buffer, b->key.buffer)
		       ?: COMPARE(a->slot.number, b->slot.number);
}

/* Adds the event that starts in `first`, unless a later one has taken the place of a part. */
static void event_assemble(const struct held_slot *first, size_t left, recorded_list *list)
{
	struct trace_event head;

	memcpy(&head, first->slot.words, sizeof(head));

	size_t count = howmany(event_size(&head), SLOT_BYTES);
	if (first->slot.number % 2 || count > MIN(left, EVENT_SLOTS_MAX))
		return;

	cleanup(freep) uint8_t *bytes = xzalloc(count * SLOT_BYTES);
	for (size_t i = 0; i < count; i++) {
		if (first[i].slot.check != slot_check(&first[i].slot) ||
		    first[i].key.process_key != first->key.process_key ||
		    first[i].key.buffer != first->key.buffer ||
		    first[i].slot.number != first->slot.number + 2 * i + (i != 0))
			return;
		memcpy(bytes + i * SLOT_BYTES, first[i].slot.words, SLOT_BYTES);
	}
	if (head.marks & EVENT_MINIMAL)
		memset(((struct trace_event *)bytes)->values, 0, sizeof(head.values));
	event_redact((struct trace_event *)bytes);
	vec_push(list,
		 (struct recorded){ first->key.process_key, first->key.buffer == BUFFER_EXCEPTION,
				    (struct trace_event *)take_ptr(bytes) });
}

/* At one time, the end of a safepoint comes before the collection that it was. */
static int recorded_compare_identity(const struct recorded *a, const struct recorded *b)
{
	return COMPARE(a->event->time_ns, b->event->time_ns)
		       ?: COMPARE(a->process_key, b->process_key)
		       ?: COMPARE(a->event->tid, b->event->tid)
		       ?: COMPARE(b->event->point == POINT_PAUSE_END, a->event->point == POINT_PAUSE_END)
		       ?: COMPARE(a->event->point, b->event->point);
}

static int recorded_compare(const void *left, const void *right)
{
	const struct recorded *a = left, *b = right;

	return recorded_compare_identity(a, b) ?: COMPARE(b->is_reserved, a->is_reserved);
}

static void buffer_read(int map, struct slot_key key, uint64_t count, slot_list *slots)
{
	for (struct buffer_slot slot; key.index < count; key.index++)
		if (bpf_map_lookup_elem(map, &key, &slot) == 0)
			vec_push(slots, (struct held_slot){ key, slot });
}

/* Going through a whole table takes milliseconds, however little it holds. */
static void process_read(const struct kernel *kernel, uint64_t process_key, slot_list *slots)
{
	struct trace_maps maps = kernel_trace_maps(kernel);
	struct trace_state state;

	recorder_read_state(kernel, process_key, &state);
	buffer_read(maps.process_slots, (struct slot_key){ process_key, BUFFER_PROCESS, 0 },
		    MIN(state.process_slots, PROCESS_SLOTS), slots);
	buffer_read(maps.process_slots, (struct slot_key){ process_key, BUFFER_EXCEPTION, 0 },
		    MIN(state.exception_slots, EXCEPTION_SLOTS), slots);
	if (state.has_thread_slots)
		table_read(maps.thread_slots, process_key, slots);
}

void recorder_read(const struct kernel *kernel, uint64_t process_key, recorded_list *ret)
{
	struct trace_maps maps = kernel_trace_maps(kernel);
	slot_list slots = { 0 };
	size_t kept = 0;

	*ret = (recorded_list){ 0 };
	if (process_key) {
		process_read(kernel, process_key, &slots);
	} else {
		table_read(maps.thread_slots, 0, &slots);
		table_read(maps.process_slots, 0, &slots);
	}
	if (!slots.count)
		return;
	qsort(slots.items, slots.count, sizeof(*slots.items), slot_compare);
	for (size_t i = 0; i < slots.count; i++)
		event_assemble(&slots.items[i], slots.count - i, ret);
	vec_deinit(&slots);
	if (ret->count)
		qsort(ret->items, ret->count, sizeof(*ret->items), recorded_compare);
	vec_foreach(recorded, ret) {
		if (kept && !recorded_compare_identity(recorded, &ret->items[kept - 1]))
			free(recorded->event);
		else
			ret->items[kept++] = *recorded;
	}
	ret->count = kept;
}

void recorder_read_state(const struct kernel *kernel, uint64_t process_key, struct trace_state *ret)
{
	if (bpf_map_lookup_elem(kernel_trace_maps(kernel).states, &process_key, ret))
		*ret = (struct trace_state){ 0 };
}

static void buffer_forget(int map, struct slot_key key, uint64_t count)
{
	for (; key.index < count; key.index++)
		bpf_map_delete_elem(map, &key);
}

void recorder_forget(const struct kernel *kernel, uint64_t process_key)
{
	struct trace_maps maps = kernel_trace_maps(kernel);
	struct trace_state state;
	slot_list slots = { 0 };

	recorder_read_state(kernel, process_key, &state);
	buffer_forget(maps.process_slots, (struct slot_key){ process_key, BUFFER_PROCESS, 0 },
		      MIN(state.process_slots, PROCESS_SLOTS));
	buffer_forget(maps.process_slots, (struct slot_key){ process_key, BUFFER_EXCEPTION, 0 },
		      MIN(state.exception_slots, EXCEPTION_SLOTS));
	if (state.has_thread_slots)
		table_read(maps.thread_slots, process_key, &slots);
	vec_foreach(slot, &slots)
		bpf_map_delete_elem(maps.thread_slots, &slot->key);
	vec_deinit(&slots);
	bpf_map_delete_elem(maps.states, &process_key);
}

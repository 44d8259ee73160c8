#include "runtime/hotspot/thread_list.h"

#include "runtime/hotspot/heap.h"

#define THREADS_MAX 65536
#define VTABLES_MAX 32
#define KEY_SEARCH_BYTES 0x600
#define KEY_BLOCK_BYTES 512
#define KEY_BLOCKS 32

bool thread_records_read(const struct jvm *jvm, struct memory *memory, address_list *records)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };

	if (layout->thread.list.width) {
		uint64_t list = peek_field(&peek, 0, layout->thread.list);
		uint64_t count = peek_field(&peek, list, layout->thread.list_length);
		uint64_t items = peek_field(&peek, list, layout->thread.list_items);

		for (uint64_t i = 0; i < count && i < THREADS_MAX && !peek.failed; i++)
			vec_push(records, peek_u64(&peek, items + 8 * i));
	} else {
		for (uint64_t record = peek_field(&peek, 0, layout->thread.first);
		     record && records->count < THREADS_MAX;
		     record = peek_field(&peek, record, layout->thread.next))
			vec_push(records, record);
	}
	return !peek.failed && records->count < THREADS_MAX;
}

uint64_t thread_read_object(const struct jvm *jvm, struct memory *memory, uint64_t record)
{
	struct peek peek = { memory, !jvm->knows_objects };
	uint64_t object = heap_handle(jvm, &peek, record + jvm->layout.thread.object.offset);

	return object && peek_u64(&peek, object + jvm->fields.thread.record) == record ? object : 0;
}

char *thread_object_read_name(const struct jvm *jvm, struct memory *memory, uint64_t object)
{
	struct peek peek = { memory, !object };
	uint64_t name = heap_reference(jvm, &peek, object + jvm->fields.thread.name);

	return name ? heap_string(jvm, memory, name) : NULL;
}

bool heap_is_collecting(const struct jvm *jvm, struct memory *memory)
{
	struct peek peek = { memory, false };

	return peek_uint(&peek, jvm->heap.is_collecting, 1);
}

const struct listed_thread *thread_list_find(const struct thread_list *list, uint64_t address)
{
	const struct listed_thread *thread = vec_floor(&list->by_stack, stack_low, address);

	return thread && address < thread->stack_high ? thread : NULL;
}

bool thread_list_has_vtable(const struct thread_list *list, uint64_t vtable)
{
	vec_foreach(known, &list->vtables)
		if (*known == vtable)
			return true;
	return false;
}

/* A key is a sequence number, which is odd while it is in use, and then the value. */
static uint64_t block_find_value(struct memory *memory, uint64_t block, uint64_t size,
				 uint64_t value)
{
	struct peek peek = { memory, false };

	for (uint64_t offset = 8; offset < size && !peek.failed; offset += 8)
		if (peek_u64(&peek, block + offset) == value &&
		    peek_u64(&peek, block + offset - 8) % 2)
			return offset;
	return 0;
}

/* glibc keeps the first block of keys in the thread, and right after it the list of all blocks. */
static struct record_key record_key_find(struct memory *memory, uint64_t handle, uint64_t record)
{
	struct record_key key = { 0, block_find_value(memory, handle, KEY_SEARCH_BYTES, record) };
	struct peek peek = { memory, false };
	uint64_t list = KEY_BLOCK_BYTES;

	if (key.offset)
		return key;
	while (list < KEY_SEARCH_BYTES &&
	       peek_u64(&peek, handle + list) != handle + list - KEY_BLOCK_BYTES)
		list += 8;
	for (uint64_t i = 1; list < KEY_SEARCH_BYTES && i < KEY_BLOCKS && !key.offset; i++) {
		key.block = list + 8 * i;
		key.offset = block_find_value(memory, peek_u64(&peek, handle + key.block),
					      KEY_BLOCK_BYTES, record);
	}
	return key;
}

/* Returns false for a thread that is starting, or has ended and left other bytes there. */
static bool thread_list_read_one(struct thread_list *list, const struct jvm *jvm,
				 struct memory *memory, struct listed_thread *thread)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	uint64_t vtable = peek_u64(&peek, thread->record);
	uint64_t os_thread = peek_field(&peek, thread->record, layout->thread.os_thread);

	thread->stack_high = peek_field(&peek, thread->record, layout->thread.stack_base);
	thread->stack_low =
		thread->stack_high - peek_field(&peek, thread->record, layout->thread.stack_size);
	thread->ns_tid = peek_field(&peek, os_thread, layout->thread.os_id);
	if (peek.failed || vtable - jvm->base >= LIBRARY_SPAN ||
	    thread->stack_low >= thread->stack_high)
		return false;

	uint64_t object = thread_read_object(jvm, memory, thread->record);
	thread->name = thread_object_read_name(jvm, memory, object);
	if (object && list->vtables.count < VTABLES_MAX && !thread_list_has_vtable(list, vtable))
		vec_push(&list->vtables, vtable);
	if (!list->key.offset)
		list->key = record_key_find(memory,
					    peek_field(&peek, os_thread, layout->thread.os_handle),
					    thread->record);
	return true;
}

static int thread_compare(const void *left, const void *right)
{
	const struct listed_thread *a = left, *b = right;

	return (a->stack_low > b->stack_low) - (a->stack_low < b->stack_low);
}

static void thread_list_forget(struct thread_list *list)
{
	vec_foreach(thread, &list->by_stack)
		free(thread->name);
	vec_deinit(&list->by_stack);
}

bool thread_list_update(struct thread_list *list, const struct jvm *jvm, struct memory *memory)
{
	cleanup(address_list_deinit) address_list records = { 0 };
	bool is_collecting = heap_is_collecting(jvm, memory);
	struct thread_list fresh = { 0 };

	if (!thread_records_read(jvm, memory, &records))
		return false;
	vec_foreach(record, &records) {
		struct listed_thread thread = { .record = *record };

		if (!thread_list_read_one(list, jvm, memory, &thread))
			continue;

		const struct listed_thread *old = thread_list_find(list, thread.stack_low);
		if (is_collecting || !thread.name) {
			free(thread.name);
			thread.name = old && old->name && old->ns_tid == thread.ns_tid
					      ? xstrdup(old->name)
					      : NULL;
		}
		vec_push(&fresh.by_stack, thread);
	}
	if (!fresh.by_stack.count)
		return false;
	qsort(fresh.by_stack.items, fresh.by_stack.count, sizeof(struct listed_thread),
	      thread_compare);
	thread_list_forget(list);
	list->by_stack = fresh.by_stack;
	return true;
}

void thread_list_deinit(struct thread_list *list)
{
	thread_list_forget(list);
	vec_deinit(&list->vtables);
}

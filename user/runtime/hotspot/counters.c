#include "runtime/hotspot/counters.h"

#include "base/cursor.h"

#define COUNTER_BYTES_MAX (2 << 20)
#define FIRST_ENTRY_OFFSET 24
#define TYPE_LONG 'J'

struct counter_entry {
	uint32_t size, name_offset, vector_length;
	uint8_t type, flags, units, variability;
	uint32_t data_offset;
};

uint64_t counter_find(const struct jvm *jvm, struct memory *memory, const char *name)
{
	struct peek peek = { memory, !jvm->layout.counters.width };
	uint64_t start = peek_field(&peek, 0, jvm->layout.counters);
	uint64_t size = peek_field(&peek, 0, jvm->layout.counters_end) - start;
	cleanup(freep) void *bytes =
		start && size <= COUNTER_BYTES_MAX ? memory_dup(memory, start, size) : NULL;
	struct cursor all = cursor_make(bytes, size);
	struct counter_entry entry;

	cursor_seek(&all, FIRST_ENTRY_OFFSET);
	for (uint64_t at = cursor_u32(&all);; at += entry.size) {
		cursor_seek(&all, at);

		const void *head = cursor_bytes(&all, sizeof(entry));
		if (!head)
			return 0;
		memcpy(&entry, head, sizeof(entry));
		cursor_seek(&all, at + entry.name_offset);

		const char *found = cursor_string(&all);
		if (!found || entry.size < sizeof(entry))
			return 0;
		if (strcmp(found, name) == 0)
			return entry.type == TYPE_LONG && !entry.vector_length
				       ? start + at + entry.data_offset
				       : 0;
	}
}

#include "runtime/hotspot/compiled.h"

#include "memory/cached.h"
#include "method_match.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/methods.h"

#define BLOCKS_PER_CACHE 256

/* A method's calls go to the code that it points to, and not to older code or that of a loop. */
static void block_visit(const struct jvm *jvm, struct memory *memory, uint64_t block,
			struct method_visitor *visitor)
{
	const struct layout *layout = &jvm->layout;
	cleanup(method_names_deinit) struct method_names names = { 0 };
	struct peek peek = { memory, !layout->method.code.width || !layout->method.entry.width };
	struct method method;
	struct blob blob;

	if (!peek_field(&peek, block, layout->code.block_used) ||
	    !blob_read(jvm, memory, block + layout->code.block_size.offset, &blob) ||
	    !blob.method || peek_field(&peek, blob.method, layout->method.code) != blob.address)
		return;

	uint64_t entry = peek_field(&peek, blob.method, layout->method.entry);
	if (peek.failed || entry < blob.code || entry >= blob.end ||
	    !method_read(jvm, memory, blob.method, &method) ||
	    !method_read_names(jvm, memory, &method, &names))
		return;

	cleanup(freep) char *name = xasprintf("%s.%s", names.class_name, names.name);
	class_name_to_slashes(names.class_name);
	visitor->visit(visitor, &(struct compiled_method){
					names.class_name, names.name, name, entry,
					blob.method + layout->method.entry.offset, entry });
}

void jvm_list_methods(const struct jvm *jvm, struct memory *memory, struct method_visitor *visitor)
{
	cleanup(cached_memory_deinit) struct cached_memory cached = cached_memory_make(memory);
	size_t blocks = 0;

	for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count;
	     heap++) {
		size_t count;
		cleanup(freep) uint8_t *map = code_heap_read_map(jvm, heap, memory, &count);

		for (size_t i = 0; i < count; i++) {
			if (map[i])
				continue;
			if (++blocks % BLOCKS_PER_CACHE == 0)
				cached_memory_deinit(&cached);
			block_visit(jvm, &cached.memory, heap->low + (i << jvm->log2_segment),
				    visitor);
		}
	}
}

#include "runtime/hotspot/export.h"

#include "base/hash.h"
#include "memory/cached.h"
#include "runtime/hotspot/export_blob.h"
#include "runtime/hotspot/methods.h"

#define BLOCKS_PER_CACHE 256
#define BLOCK_SLACK_SEGMENTS 8
#define NAMED_STUBS_MAX 4096

/* A StubCodeDesc, which no table describes. JDK 8 has an index before the range. */
#define STUB_NEXT 0
#define STUB_NAME 16
#define STUB_RANGE 24

struct block {
	struct code_range range;
	uint64_t identity; /* of the blob in it */
	uint64_t since_ns;
	bool is_given;
	bool is_settled; /* a probe told of it, or two scans saw the same blob */
};

struct scan {
	struct cache_export *export;
	const struct jvm *jvm;
	struct code_sink *sink;
	struct cached_memory cached;
	unsigned reads;
	bool is_patient; /* a new method waits one scan for its probe, which knows the true time */
};

void cache_export_init(struct cache_export *ret)
{
	*ret = (struct cache_export){ .blocks.free_entry = free };
}

void cache_export_deinit(struct cache_export *export)
{
	code_map_deinit(&export->blocks);
}

static uint64_t blob_identity(const struct jvm *jvm, struct memory *memory, const struct blob *blob)
{
	struct peek peek = { memory, false };
	const uint64_t parts[] = { blob->address, blob->code, blob->end, blob->method,
				   peek_field(&peek, blob->address,
					      blob->method ? jvm->layout.nmethod.compile_id
							   : jvm->layout.blob.name) };

	return XXH3_64bits(parts, sizeof(parts));
}

static struct block *export_find(const struct cache_export *export, uint64_t start)
{
	struct block *block = (struct block *)code_map_find(&export->blocks, start);

	return block && block->range.start == start ? block : NULL;
}

/* `pending` is for a method that the JVM has added, and counts next. */
static void sink_read_count(struct code_sink *sink, const struct jvm *jvm, struct memory *memory,
			    unsigned pending)
{
	struct peek peek = { memory, !jvm->compile_count };
	uint64_t count = peek_u64(&peek, jvm->compile_count);

	if (!peek.failed)
		code_sink_count(sink, count + pending);
}

/* Without its recipe, the blob may have been replaced since; then it is left to a scan. */
void cache_export_hit(struct cache_export *export, const struct jvm *jvm,
		      const struct rec_probe *hit, struct memory *copied, struct code_sink *sink)
{
	struct memory_layers both = memory_layers_make(copied, sink->memory);
	struct code_record origin = { .time_ns = hit->head.time_ns, .tid = hit->head.tid };
	struct method method;
	struct blob blob;
	char byte;

	if (!memory_read(copied, hit->args[0], &byte, 1) ||
	    !blob_read(jvm, &both.memory, hit->args[0], &blob) || blob.end <= blob.address)
		return;
	sink_read_count(sink, jvm, copied,
			method_read(jvm, &both.memory, blob.method, &method) && !method.is_native);

	struct block block = { .range = { blob.address - jvm->layout.code.block_size.offset,
					  blob.end },
			       .identity = blob_identity(jvm, &both.memory, &blob),
			       .is_given = true,
			       .is_settled = true };
	const struct block *known = export_find(export, block.range.start);
	if (!known || known->identity != block.identity || !known->is_given)
		blob_export(jvm, &both.memory, &blob, origin, true, sink);
	code_map_add(&export->blocks, xmemdup(&block, sizeof(block)));
}

/* A block may be larger than its blob, by less than the smallest block. */
static bool block_fits(const struct block *block, const struct jvm *jvm, uint64_t end)
{
	return end - block->range.end < (uint64_t)BLOCK_SLACK_SEGMENTS << jvm->log2_segment;
}

static void scan_block(struct scan *scan, uint64_t start, uint64_t end)
{
	const struct jvm *jvm = scan->jvm;
	struct block *block = export_find(scan->export, start);
	struct peek peek = { &scan->cached.memory, false };
	struct blob blob;

	if (block && block->is_settled && block_fits(block, jvm, end) && !scan->sink->is_doubtful)
		return;
	if (++scan->reads % BLOCKS_PER_CACHE == 0)
		cached_memory_deinit(&scan->cached);
	if (!peek_field(&peek, start, jvm->layout.code.block_used) ||
	    !blob_read(jvm, peek.memory, start + jvm->layout.code.block_size.offset, &blob) ||
	    blob.end <= blob.address || blob.end > end)
		return;

	uint64_t identity = blob_identity(jvm, peek.memory, &blob);
	struct block found = { .range = { start, blob.end },
			       .identity = identity,
			       .since_ns = scan->sink->complete_ns };
	if (block && block->identity == identity) {
		found = *block;
		found.is_settled = true;
	}
	if (!found.is_given && (found.is_settled || !blob.method || !scan->is_patient))
		found.is_given = blob_export(jvm, peek.memory, &blob,
					     (struct code_record){ .time_ns = found.since_ns },
					     false, scan->sink);
	scan->export->is_unsettled |= !found.is_settled;
	code_map_add(&scan->export->blocks, xmemdup(&found, sizeof(found)));
}

static void scan_heap(struct scan *scan, const struct code_heap *heap, const uint8_t *map,
		      size_t count)
{
	unsigned shift = scan->jvm->log2_segment;

	for (size_t first = 0, next; first < count; first = next) {
		for (next = first + 1; next < count && map[next] && map[next] != SEGMENT_FREE;)
			next++;
		if (!map[first])
			scan_block(scan, heap->low + (first << shift), heap->low + (next << shift));
	}
}

/* The JVM puts each new one first, and sets its end once it is made. */
static void scan_named_stubs(struct scan *scan)
{
	const struct jvm *jvm = scan->jvm;
	struct peek peek = { &scan->cached.memory, !jvm->build->stub_list };
	uint64_t range = STUB_RANGE + (jvm->build->major == 8 ? 8 : 0);
	uint64_t stub = peek_u64(&peek, jvm->base + jvm->build->stub_list),
		 last = scan->export->last_stub;
	bool is_first = true;

	for (int i = 0; stub && stub != last && i < NAMED_STUBS_MAX;
	     i++, stub = peek_u64(&peek, stub + STUB_NEXT)) {
		uint64_t start = peek_u64(&peek, stub + range),
			 end = peek_u64(&peek, stub + range + 8);
		cleanup(freep) char *name = peek_string(&peek, stub + STUB_NAME);
		struct blob blob;

		if (!name || end <= start || !blob_find(jvm, peek.memory, start, &blob) ||
		    blob.method || end > blob.end)
			continue;
		if (is_first)
			scan->export->last_stub = stub;
		is_first = false;
		stub_export(peek.memory,
			    (struct code_record){ .kind = CODE_STUB,
						  .time_ns = scan->sink->complete_ns,
						  .start = start,
						  .size = end - start,
						  .name = name },
			    scan->sink);
	}
}

void cache_export_scan(struct cache_export *export, const struct jvm *jvm, bool is_last,
		       struct code_sink *sink)
{
	struct scan scan = { export, jvm, sink, cached_memory_make(sink->memory),
			     .is_patient =
				     export->has_scanned && jvm->build->code_added && !is_last };
	uint8_t *maps[CODE_HEAPS_MAX] = { 0 };
	size_t counts[CODE_HEAPS_MAX] = { 0 };

	sink_read_count(sink, jvm, sink->memory, 0);
	sink->is_doubtful |= !jvm->build->code_added && sink->count != export->count;
	export->count = sink->count;

	uint64_t hash = 0;
	for (size_t i = 0; i < jvm->heap_count; i++) {
		maps[i] = code_heap_read_map(jvm, &jvm->heaps[i], sink->memory, &counts[i]);
		hash = XXH3_64bits_withSeed(maps[i], counts[i], hash);
	}
	if (hash != export->maps_hash || export->is_unsettled || sink->is_doubtful) {
		export->is_unsettled = false;
		for (size_t i = 0; i < jvm->heap_count; i++)
			scan_heap(&scan, &jvm->heaps[i], maps[i], counts[i]);
	}
	scan_named_stubs(&scan);
	export->maps_hash = hash;
	export->has_scanned = true;
	for (size_t i = 0; i < jvm->heap_count; i++)
		free(maps[i]);
	cached_memory_deinit(&scan.cached);
}

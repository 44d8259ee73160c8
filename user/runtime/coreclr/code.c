#include "runtime/coreclr/code.h"

#include "runtime/code_map.h"

#define RANGE_FANOUT 256
#define FRAGMENTS_MAX 256 /* in one leaf */
#define MAP_READS_MAX (1 << 18)
#define HEAP_BYTES_MAX (1ULL << 32)
#define HEAPS_BYTES_MAX (4ULL << 30)
#define MAP_WORDS_BACK_MAX (CODE_BYTES_MAX / MAP_WORD_BYTES)

static uint64_t peek_link(struct peek *peek, uint64_t address)
{
	return peek_u64(peek, address) & ~1ULL;
}

static uint64_t find_section(const struct clr *clr, struct peek *peek, uint64_t address)
{
	uint64_t at = clr->base + clr->build->layout.range_map;

	for (int level = RANGE_LEVELS; at && level-- > 0;)
		at = peek_link(peek, at + 8 * (address >> (RANGE_LEAF_SHIFT + 8 * level) &
					       (RANGE_FANOUT - 1)));
	for (int i = 0; at && i < FRAGMENTS_MAX; i++, at = peek_link(peek, at + FRAGMENT_NEXT))
		if (address >= peek_u64(peek, at + FRAGMENT_BEGIN) &&
		    address < peek_u64(peek, at + FRAGMENT_END))
			return peek_u64(peek, at + FRAGMENT_SECTION);
	return 0;
}

static bool word_is_offset(uint32_t word)
{
	return (word & 15) > MAP_NIBBLE_MAX;
}

/* Where in the word's stretch a method starts within that bucket; or negative. */
static int word_start(uint32_t word, unsigned bucket)
{
	unsigned nibble = word >> (28 - 4 * bucket) & 15;

	return nibble ? (int)(bucket * MAP_BUCKET_BYTES + (nibble - 1) * 4) : -1;
}

/* The last start of a method or a stub that is not above `address`; or 0. */
static uint64_t heap_find_start(struct peek *peek, uint64_t heap, uint64_t address)
{
	if (address >= peek_u64(peek, heap + HEAP_END))
		return 0;

	uint64_t map = peek_u64(peek, heap + HEAP_MAP), base = peek_u64(peek, heap + HEAP_MAP_BASE);
	uint64_t index = (address - base) / MAP_WORD_BYTES;

	for (uint64_t back = 0; back <= index && back < MAP_WORDS_BACK_MAX && !peek->failed;
	     back++) {
		uint64_t stretch = base + (index - back) * MAP_WORD_BYTES;
		uint32_t word = peek_u32(peek, map + 4 * (index - back));

		if (word_is_offset(word))
			return base + (word & ~15U) + 4 * ((word & 15) - MAP_NIBBLE_MAX - 1);
		for (unsigned bucket = MAP_WORD_BYTES / MAP_BUCKET_BYTES; word && bucket-- > 0;) {
			int start = word_start(word, bucket);

			if (start >= 0 && stretch + start <= address)
				return stretch + start;
		}
	}
	return 0;
}

bool clr_code_measure(struct clr_code *code)
{
	struct peek peek = { code->memory,
			     !code->function_count || code->function_count > FUNCTIONS_MAX };
	uint64_t last = code->functions + FUNCTION_SIZE * (code->function_count - 1ULL);
	uint32_t begin = peek_u32(&peek, code->functions + FUNCTION_BEGIN);

	code->start = code->base + begin;
	code->size = peek_u32(&peek, last + FUNCTION_END) - begin;
	return !peek.failed && code->size && code->size <= CODE_BYTES_MAX;
}

static enum code_lookup code_read(struct peek *peek, uint64_t base, uint64_t start,
				  struct clr_code *ret)
{
	uint64_t header = start ? peek_u64(peek, start - sizeof(header)) : 0;

	if (header <= HEADER_OF_STUB_MAX)
		return peek->failed ? LOOKUP_UNREADABLE : LOOKUP_NONE;
	*ret = (struct clr_code){
		.memory = peek->memory,
		.base = base,
		.functions = header + HEADER_FUNCTIONS,
		.function_count = peek_u32(peek, header + HEADER_FUNCTION_COUNT),
		.debug_info = peek_u64(peek, header + HEADER_DEBUG_INFO),
		.header = header,
		.method = peek_u64(peek, header + HEADER_METHOD),
	};
	/* .NET 8 gives a block of jump stubs a header with no functions. */
	if (!peek->failed && !ret->function_count)
		return LOOKUP_NONE;
	return !peek->failed && clr_code_measure(ret) && ret->start == start ? LOOKUP_FOUND
									     : LOOKUP_UNREADABLE;
}

enum code_lookup clr_find_code(const struct clr *clr, uint64_t address, struct clr_code *ret)
{
	struct peek peek = { clr->memory, false };
	uint64_t section = find_section(clr, &peek, address), start = 0, base = 0;

	if (section && peek_u32(&peek, section + SECTION_FLAGS) & SECTION_IS_HEAP) {
		base = peek_u64(&peek, section + SECTION_BEGIN);
		start = heap_find_start(&peek, peek_u64(&peek, section + SECTION_HEAP), address);
	}

	enum code_lookup found = code_read(&peek, base, start, ret);
	return found == LOOKUP_FOUND && address - start >= ret->size ? LOOKUP_NONE : found;
}

uint64_t clr_find_image_module(const struct clr *clr, uint64_t address)
{
	struct peek peek = { clr->memory, false };
	uint64_t section = find_section(clr, &peek, address);

	return section ? peek_u64(&peek, section + SECTION_MODULE) : 0;
}

struct map_walk {
	struct peek peek;
	size_t reads_left;
	heap_list *heaps;
};

static bool walk_may_read(struct map_walk *walk)
{
	walk->peek.failed |= !walk->reads_left--;
	return !walk->peek.failed;
}

/* A section has a fragment in each leaf that it touches, and counts at the first. */
static void walk_leaf(struct map_walk *walk, uint64_t fragment, uint64_t leaf)
{
	struct peek *peek = &walk->peek;

	for (; fragment && walk_may_read(walk);
	     fragment = peek_link(peek, fragment + FRAGMENT_NEXT)) {
		if (peek_u64(peek, fragment + FRAGMENT_BEGIN) >> RANGE_LEAF_SHIFT != leaf)
			continue;

		uint64_t section = peek_u64(peek, fragment + FRAGMENT_SECTION);
		struct code_heap heap = { peek_u64(peek, section + SECTION_BEGIN),
					  peek_u64(peek, section + SECTION_END),
					  peek_u64(peek, section + SECTION_HEAP) };
		if (peek_u32(peek, section + SECTION_FLAGS) & SECTION_IS_HEAP &&
		    heap.end - heap.begin < HEAP_BYTES_MAX)
			vec_push(walk->heaps, heap);
	}
}

static void walk_level(struct map_walk *walk, uint64_t table, int level, uint64_t prefix)
{
	uint64_t links[RANGE_FANOUT];

	walk->peek.failed |= !memory_read(walk->peek.memory, table, links, sizeof(links));
	for (uint64_t i = 0; i < RANGE_FANOUT && !walk->peek.failed; i++) {
		uint64_t link = links[i] & ~1ULL;

		if (link && !level)
			walk_leaf(walk, link, prefix * RANGE_FANOUT + i);
		else if (link && walk_may_read(walk))
			walk_level(walk, link, level - 1, prefix * RANGE_FANOUT + i);
	}
}

bool clr_list_heaps(const struct clr *clr, heap_list *heaps)
{
	struct map_walk walk = { { clr->memory, false }, MAP_READS_MAX, heaps };

	walk_level(&walk, clr->base + clr->build->layout.range_map, RANGE_LEVELS - 1, 0);
	return !walk.peek.failed;
}

struct code_listing {
	code_visitor *visit;
	void *context;
	size_t methods_left;
	uint64_t bytes_left;
};

/* A method that is still being written has no header yet, and is left to the next look. */
static bool heap_visit(struct memory *memory, const struct code_heap *heap,
		       struct code_listing *listing)
{
	struct peek peek = { memory, false };
	uint64_t map = peek_u64(&peek, heap->node + HEAP_MAP);
	uint64_t base = peek_u64(&peek, heap->node + HEAP_MAP_BASE);
	uint64_t size = peek_u64(&peek, heap->node + HEAP_END) - base;

	if (size > listing->bytes_left)
		return false;
	listing->bytes_left -= size;
	for (uint64_t at = 0; at < size && !peek.failed; at += MAP_WORD_BYTES) {
		uint32_t word = peek_u32(&peek, map + 4 * (at / MAP_WORD_BYTES));

		for (unsigned bucket = 0;
		     word && !word_is_offset(word) && bucket < MAP_WORD_BYTES / MAP_BUCKET_BYTES;
		     bucket++) {
			int start = word_start(word, bucket);
			struct clr_code code;

			if (start >= 0 && !listing->methods_left--)
				return false;
			if (start >= 0 && code_read(&(struct peek){ memory, false }, heap->begin,
						    base + at + start, &code) == LOOKUP_FOUND)
				listing->visit(listing->context, &code);
		}
	}
	return !peek.failed;
}

bool clr_visit_code(const struct clr *clr, code_visitor *visit, void *context)
{
	struct code_listing listing = { visit, context, CODE_MAP_MAX, HEAPS_BYTES_MAX };
	heap_list heaps = { 0 };
	bool whole = clr_list_heaps(clr, &heaps);

	vec_foreach(heap, &heaps)
		whole = whole && heap_visit(clr->memory, heap, &listing);
	vec_deinit(&heaps);
	return whole;
}

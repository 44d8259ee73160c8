#include "runtime/code_map.h"

#include <search.h>

#include "base/vec.h"

struct visitor {
	void (*visit)(struct code_range *entry, void *context);
	void *context;
};

struct group_search {
	uint64_t group;
	VEC(uint64_t) starts;
};

/* Ranges that overlap are equal. Those in the tree never do, so this orders them. */
static int range_compare(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return (a->start >= b->end) - (b->start >= a->end);
}

static struct code_range *code_map_overlap(const struct code_map *map,
					   const struct code_range *range)
{
	struct code_range *const *node = tfind(range, &map->tree, range_compare);

	return node ? *node : NULL;
}

static void code_map_delete(struct code_map *map, struct code_range *entry)
{
	tdelete(entry, &map->tree, range_compare);
	map->bytes -= entry->bytes;
	map->count--;
	map->free_entry(entry);
}

void code_map_deinit(struct code_map *map)
{
	tdestroy(map->tree, map->free_entry);
	map->tree = NULL;
	map->count = map->bytes = 0;
}

void code_map_clear(struct code_map *map, const struct code_range *range)
{
	for (struct code_range *old; (old = code_map_overlap(map, range));)
		code_map_delete(map, old);
}

void code_map_add(struct code_map *map, struct code_range *entry)
{
	code_map_clear(map, entry);
	if (map->count >= CODE_MAP_MAX || entry->bytes > CODE_MAP_BYTES_MAX - map->bytes) {
		map->refused++;
		map->free_entry(entry);
		return;
	}
	must_alloc(tsearch(entry, &map->tree, range_compare));
	map->bytes += entry->bytes;
	map->count++;
}

struct code_range *code_map_find(const struct code_map *map, uint64_t address)
{
	struct code_range point = { .start = address, .end = address + 1 };

	return point.end ? code_map_overlap(map, &point) : NULL;
}

void code_map_remove(struct code_map *map, uint64_t address)
{
	struct code_range *entry = code_map_find(map, address);

	if (entry)
		code_map_delete(map, entry);
}

static void node_visit(const void *node, VISIT order, void *context)
{
	const struct visitor *visitor = context;

	if (order == postorder || order == leaf)
		visitor->visit(*(struct code_range *const *)node, visitor->context);
}

void code_map_visit(const struct code_map *map,
		    void (*visit)(struct code_range *entry, void *context), void *context)
{
	twalk_r(map->tree, node_visit, &(struct visitor){ visit, context });
}

static void group_collect(struct code_range *entry, void *context)
{
	struct group_search *search = context;

	if (entry->group == search->group)
		vec_push(&search->starts, entry->start);
}

void code_map_remove_group(struct code_map *map, uint64_t group)
{
	struct group_search search = { .group = group };

	code_map_visit(map, group_collect, &search);
	vec_foreach(start, &search.starts)
		code_map_remove(map, *start);
	vec_deinit(&search.starts);
}

/* A process's generated code by address. New code evicts whatever it overlaps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CODE_MAP_MAX (1U << 20)
#define CODE_MAP_BYTES_MAX (512U << 20)

/* The first member of an adapter's own entry. */
struct code_range {
	uint64_t start;
	uint64_t end;
	uint64_t group; /* what is unloaded together, such as an AppDomain */
	size_t bytes;	/* what the entry owns, if a target decides that */
};

struct code_map {
	void *tree;
	size_t count;
	size_t bytes;
	size_t refused; /* entries that found the map full */
	void (*free_entry)(void *entry);
};

void code_map_deinit(struct code_map *map);

/* Takes over `entry`, whose range must not be empty. */
void code_map_add(struct code_map *map, struct code_range *entry);
struct code_range *code_map_find(const struct code_map *map, uint64_t address);
void code_map_remove(struct code_map *map, uint64_t address);
void code_map_clear(struct code_map *map, const struct code_range *range);
void code_map_remove_group(struct code_map *map, uint64_t group);

/* In order of address. The map must not change meanwhile. */
void code_map_visit(const struct code_map *map,
		    void (*visit)(struct code_range *entry, void *context), void *context);

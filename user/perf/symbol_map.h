/* A process's /tmp/perf-PID.map: the code that it has now, with names only. */
#pragma once

#include <sys/types.h>

#include "runtime/code_map.h"
#include "runtime/code_sink.h"

#define SYMBOL_MAP_FOLDER "/tmp"
#define SYMBOL_MAP_NAME "perf-%u.map"

struct symbol_map {
	struct code_map code;
	bool has_changed;
	ino_t inode; /* of the file that was last written */
};

void symbol_map_init(struct symbol_map *ret);
void symbol_map_deinit(struct symbol_map *map);

/* `code` has a name. */
void symbol_map_add(struct symbol_map *map, const struct code_record *code);

/*
 * Replaces the file in one step. -EBUSY: the process has that file open, and so writes it itself.
 * `proc_fd` is its folder. Logs nothing.
 */
int symbol_map_write(struct symbol_map *map, uint32_t pid, int proc_fd, uid_t owner);

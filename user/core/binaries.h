/* The files that a core's process had mapped: finds them, and refuses those that have changed. */
#pragma once

#include <jansson.h>

#include "core/dump.h"
#include "target/mapping.h"

struct binaries;

/* `dump` and `root_fd` must outlast it. */
struct binaries *binaries_new(const struct dump *dump, int root_fd);
void binaries_free(struct binaries *binaries);

mapping_list *binaries_mappings(struct binaries *binaries);

/* As target_files.open. It gives -ESTALE for a file that does not match the core. */
int binaries_open(void *context, const struct mapping *mapping);

/* Notes that memory was wanted which the core does not hold. */
void binaries_note_miss(struct binaries *binaries, uint64_t address);

/* Names each file that mattered and could not be used. `core_time_s` is the core file's. */
void binaries_explain(const struct binaries *binaries, uint64_t core_time_s, json_t *report);

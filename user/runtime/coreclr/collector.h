/*
 * The collector's statics, which no descriptor has. They are found in the code of IGCHeap's
 * methods, whose order is fixed, since a standalone collector has to fit any runtime.
 */
#pragma once

#include "native/binary.h"

#define COLLECTOR_KINDS 2 /* workstation and server, in any order */
#define GENERATIONS 5	  /* three by age, and those of large and of pinned objects */
#define AGES 3

enum {
	SETTINGS_INDEX = 0,
	SETTINGS_GENERATION = 8,
	SETTINGS_IS_CONCURRENT = 28,
	SETTINGS_REASON = 60,

	/* What GC.GetGCMemoryInfo() tells of one collection. */
	RECORD_INDEX = 0,
	RECORD_COMMITTED = 8,
	RECORD_SIZE_BEFORE = 64,
	RECORD_SIZE_AFTER = 80,
	RECORD_FRAGMENTS_AFTER = 88,
	RECORD_GENERATION_STRIDE = 32,
	RECORD_SIZE = 248,
};

/* Addresses are the ELF file's. */
struct clr_collector {
	uint64_t vtable; /* 0 if the rest was not found */
	uint64_t settings, pause_us, generation_sizes;
	uint64_t ephemeral, full, background; /* records; the last are two, used in turn */
	uint64_t last_was_background, background_is_running, background_turn;

	/* For a server's, `counts` is an offset in the first of its heaps. */
	uint64_t heaps, counts, count_stride;
};

void clr_collectors_find(struct binary *binary, struct clr_collector ret[COLLECTOR_KINDS]);

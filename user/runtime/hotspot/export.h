/*
 * Follows the code cache for a sink. A probe tells of each method and adapter. Other stubs pass no
 * one function, so the cache's maps of its blocks are also scanned for blocks that are new.
 */
#pragma once

#include "runtime/code_map.h"
#include "runtime/code_sink.h"
#include "runtime/hotspot/jvm.h"

struct cache_export {
	struct code_map blocks;
	uint64_t maps_hash, count; /* at the last scan */
	bool has_scanned;
	bool is_unsettled;  /* some block is to be looked at again */
	uint64_t last_stub; /* the head of the JVM's list of named stubs */
};

void cache_export_init(struct cache_export *ret);
void cache_export_deinit(struct cache_export *export);

void cache_export_hit(struct cache_export *export, const struct jvm *jvm,
		      const struct rec_probe *hit, struct memory *copied, struct code_sink *sink);
void cache_export_scan(struct cache_export *export, const struct jvm *jvm, bool is_last,
		       struct code_sink *sink);

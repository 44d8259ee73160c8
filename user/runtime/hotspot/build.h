/* What is learnt from a libjvm.so file: its version, its exported tables and its fatal paths. */
#pragma once

#include "runtime/runtime.h"

enum hotspot_site {
	HOTSPOT_SITE_FATAL_ERROR,	/* VMError::report_and_die */
	HOTSPOT_SITE_OUT_OF_MEMORY,	/* report_java_out_of_memory, which a process may outlive */
	HOTSPOT_SITE_OUT_OF_MEMORY_END, /* where that function decides to end the process */
	HOTSPOT_SITE_CODE_ADDED,	/* CodeCache::commit(blob) */
};

/* The recipes in a process's book that probes run. */
enum hotspot_probe {
	HOTSPOT_PROBE_BLOB,
	HOTSPOT_PROBE_CODE_EVENT,
	HOTSPOT_PROBE_UNLOAD_EVENT,
	HOTSPOT_PROBE_CLASS_EVENT,
	HOTSPOT_PROBE_THROW_EVENT,
};

/* The globals through which a JVM describes its own structures. */
enum hotspot_export {
	EXPORT_FIELDS,
	EXPORT_FIELD_STRIDE,
	EXPORT_FIELD_OWNER,
	EXPORT_FIELD_NAME,
	EXPORT_FIELD_TYPE,
	EXPORT_FIELD_IS_STATIC,
	EXPORT_FIELD_OFFSET,
	EXPORT_FIELD_ADDRESS,
	EXPORT_TYPES,
	EXPORT_TYPE_STRIDE,
	EXPORT_TYPE_NAME,
	EXPORT_TYPE_SIZE,
	EXPORT_COUNT,
};

struct hotspot_build {
	struct runtime_build common;
	unsigned major; /* the JDK's, such as 8 or 21 */
	uint64_t exports[EXPORT_COUNT];

	uint16_t heap_summary_recipe;

	/* For exporting code. Both are 0 in a stripped file. */
	uint64_t code_added, stub_list;
};

/* In JDK 8 the fatal path is a method of this object; later its first arguments are these. */
#define VM_ERROR_ID 0
#define VM_ERROR_MESSAGE 8
#define VM_ERROR_DETAIL 16

/* A GCHeapSummary, which no table describes, and the GCWhen that goes with it. */
#define SUMMARY_START 8
#define SUMMARY_COMMITTED_END 16
#define SUMMARY_USED 32
#define SUMMARY_IS_AFTER 1

struct runtime_build *hotspot_inspect(struct binary *binary);
void hotspot_find_sites(struct binary *binary, struct runtime_build *common);
void hotspot_follow_events(struct binary *binary, struct runtime_build *common);
void hotspot_follow_compilations(struct binary *binary, struct runtime_build *common);
void hotspot_follow_code(struct binary *binary, struct runtime_build *common);

/* One build of Mono, and where its hidden functions and globals are. It needs no symbol table. */
#pragma once

#include "runtime/runtime.h"

enum mono_site {
	MONO_SITE_NATIVE_CRASH,	       /* mono_handle_native_crash */
	MONO_SITE_UNHANDLED_EXCEPTION, /* mono_invoke_unhandled_exception_hook(exception) */
	MONO_SITE_LAST_CHANCE,	       /* mono_unhandled_exception_internal(exception) */
	MONO_SITE_CODE_ADDED,	       /* mono_jit_info_table_add(domain, info) */
	MONO_SITE_LOG,		       /* eglib's call of its log handler(domain, level, text) */
	MONO_SITE_STACK_OVERFLOW,      /* mono_handle_hard_stack_ovf */
	MONO_SITE_CODE_REMOVED,	       /* mono_jit_info_table_remove(domain, info) */
	MONO_SITE_DOMAIN_FREED,	       /* mono_domain_free(domain) */
	MONO_SITE_COUNT,
};

/* The functions that only a tally or a trace needs. */
enum mono_event {
	MONO_EVENT_STOP_WORLD,
	MONO_EVENT_RESTART_WORLD,
	MONO_EVENT_COLLECT,    /* sgen_perform_collection_inner(size, generation, reason) */
	MONO_EVENT_THROW,      /* mono_handle_exception_internal(context, exception) */
	MONO_EVENT_ASSEMBLY,   /* mono_assembly_invoke_load_hook_internal(context, assembly) */
	MONO_EVENT_CODE_ADDED, /* as the sites of those names */
	MONO_EVENT_CODE_REMOVED,
	MONO_EVENT_COUNT,
};

struct mono_thread_layout {
	int state;
	int info;
	int managed_id;
};

/* Addresses are the ELF file's. */
struct mono_build {
	struct runtime_build common;
	char full_version[160]; /* as its crash file has it */
	struct mono_thread_layout thread;
	uint64_t site[MONO_SITE_COUNT];
	uint64_t domain_list;
	uint64_t domain_count; /* 16 bits */
	uint64_t unwind_table; /* cached_info */
	uint64_t thread_table;
	uint64_t gc_stats;
	uint64_t shared_area;
	uint64_t counter_list;
	uint64_t event_site[MONO_EVENT_COUNT]; /* 0 if it was not found */
	uint16_t event_recipe[MONO_EVENT_COUNT];
	uint16_t code_with_bytes; /* the recipe that also copies the instructions */
	uint64_t heap_bytes;
	uint64_t uses_interpreter;
};

struct runtime_build *mono_inspect(struct binary *binary);
void mono_follow_events(struct binary *binary, struct runtime_build *common);
void mono_follow_compilations(struct binary *binary, struct runtime_build *common);
void mono_follow_code(struct binary *binary, struct runtime_build *common);

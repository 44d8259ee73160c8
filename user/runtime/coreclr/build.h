/* One build of libcoreclr.so, and where its hidden functions and globals are. */
#pragma once

#include "runtime/coreclr/collector.h"
#include "runtime/coreclr/layout.h"
#include "runtime/runtime.h"

#define UNHANDLED_CALLS_MAX 16

/* Those before CLR_SITE_FATAL_COUNT end the process. */
enum clr_site {
	CLR_SITE_UNHANDLED,	 /* InternalUnhandledExceptionFilter_Worker */
	CLR_SITE_FATAL_ERROR,	 /* LogInfoForFatalError(status, message) */
	CLR_SITE_STACK_OVERFLOW, /* EEPolicy::HandleFatalStackOverflow */
	CLR_SITE_CODE_ADDED,	 /* PerfMap::LogJITCompiledMethod(method, code, size) */
	CLR_SITE_SUSPEND,	 /* ThreadSuspend::SuspendRuntime, or SuspendAllThreads */
	CLR_SITE_COUNT,
	CLR_SITE_FATAL_COUNT = CLR_SITE_CODE_ADDED,
};

enum clr_recipe {
	CLR_RECIPE_NOTHING,
	CLR_RECIPE_ADDRESS,
	CLR_RECIPE_MESSAGE,
	CLR_RECIPE_NEW_CODE,
	CLR_RECIPE_CODE_EVENT,
	CLR_RECIPE_THROW_EVENT,
	CLR_RECIPE_GC_EVENT,
	CLR_RECIPE_COUNT,
};

/* The runtime's own totals. */
enum clr_total {
	CLR_TOTAL_METHODS,
	CLR_TOTAL_IL_BYTES,
	CLR_TOTAL_JIT_TIME,
	CLR_TOTAL_EXCEPTIONS,
	CLR_TOTAL_ASSEMBLIES,
	CLR_TOTAL_COUNT,
};

/* Features whose sites were sought in vain. */
enum clr_lack {
	CLR_LACKS_DEATHS = 1,
	CLR_LACKS_PAUSES = 2,
};

/* Addresses are the ELF file's, and 0 for what was not found. */
struct clr_build {
	struct runtime_build common;
	struct clr_layout layout;
	uint32_t major, lacks;
	uint64_t site[CLR_SITE_COUNT];
	uint16_t recipe[CLR_RECIPE_COUNT];
	uint64_t total[CLR_TOTAL_COUNT];
	uint64_t gc_heap;
	struct clr_collector collectors[COLLECTOR_KINDS];
	uint64_t own_thread; /* the module number and offset of that thread-local pointer */

	/* A fault is handled in a call that seems to return to one of these, by the stack's parity.
	 */
	uint64_t diversions[2];

	/* The stub to which a hijacked method returns, and where its one call returns to. */
	uint64_t hijack_start, hijack_return, hijack_end;

	uint64_t unhandled_calls[UNHANDLED_CALLS_MAX]; /* of CLR_SITE_UNHANDLED */
	uint64_t fatal_start, fatal_end; /* of EEPolicy::HandleFatalError, which aborts */
};

/* A process's runtime, as some memory shows it. */
struct clr {
	const struct clr_build *build;
	uint64_t base;
	struct memory *memory;
};

static inline struct clr clr_make(const struct runtime *runtime, struct memory *memory)
{
	return (struct clr){ (const struct clr_build *)runtime->build, runtime->base, memory };
}

struct runtime_build *clr_inspect(struct binary *binary);

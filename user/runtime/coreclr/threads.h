/* The runtime's own list of threads. */
#pragma once

#include "runtime/coreclr/build.h"

struct clr_thread {
	uint32_t os_id;
	uint64_t record;
};

struct clr_threads {
	VEC(struct clr_thread) list; /* by `os_id` */
	bool incomplete;
};

void clr_threads_init(const struct clr *clr, struct clr_threads *ret);
void clr_threads_deinit(struct clr_threads *threads);

/* The runtime's record of a thread, or 0. */
uint64_t clr_threads_find(const struct clr_threads *threads, const struct rec_thread *thread);

void clr_thread_describe(const struct clr *clr, uint64_t record, json_t *json);

/* To stop a thread, the runtime may replace a return address. The one that was at `slot`, or 0. */
uint64_t clr_thread_hijacked_return(const struct clr *clr, uint64_t record, uint64_t slot);

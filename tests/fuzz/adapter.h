/* Takes a runtime's adapter through all that a watcher and a report ask of it. */
#pragma once

#include "runtime/runtime.h"

/* A process whose memory is the input, at HEAP_BASE, where its runtime is loaded too. */
struct adapter_case {
	const struct runtime_ops *ops;
	const struct runtime_build *build;
	const struct rec_thread *threads;
	size_t thread_count;
	const struct rec_probe *hits;
	size_t hit_count;
};

/* How far it got, by which a target checks that its seeds are sound. */
struct adapter_reach {
	unsigned steps, methods, counters, exported;
};

struct adapter_reach adapter_run(const struct adapter_case *subject, const uint8_t *data,
				 size_t size);

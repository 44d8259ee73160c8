/* The uprobes in one process. The kernel ties them to one of its threads, and ends them with it. */
#pragma once

#include "base/descriptors.h"
#include "watch/files.h"

struct probe_link {
	int fd;
	uint64_t wanted_by; /* as its sites have it */
};

/* A zeroed one has none. */
struct probes {
	const struct mapped_file *file;
	uint32_t tid; /* 0 if there are none */
	uint64_t attached_ns;
	uint64_t needs;
	bool are_sets;
	VEC(struct probe_link) links;
};

/* Probes every site of the runtime's file that the needs want, or none. */
int probes_attach(struct kernel *kernel, const struct mapped_file *file, uint32_t pid, uint32_t tid,
		  uint64_t needs, struct probes *probes);

/* Adds and removes probes, for other needs. After a failure, those that a death needs are left. */
int probes_adjust(struct kernel *kernel, uint32_t pid, uint64_t needs, struct probes *probes);

/*
 * When to release the probes of a process that has ended. Removing single uprobes holds up every
 * attach, and a script may be about to start its next runtime, so that waits for a quiet moment.
 */
uint64_t probes_release_due_ns(const struct probes *probes, uint64_t unused_since_ns);

/* Returns at once, though the kernel takes about 0.1 s to remove each. */
void probes_release(struct probes *probes);

/* Makes a report from a capture. This is where a target's bytes are parsed, and it may be slow. */
#pragma once

#include <jansson.h>

#include "capture/capture.h"
#include "counters/vitals.h"
#include "runtime/runtime.h"

struct scene;

/* A core, whose memory stands still and holds the stacks. It knows no time and no host. */
struct compose_core {
	struct memory memory;
	/* Puts the signal that began the death in place of the capture's, which ended it. */
	void (*find_first_fault)(struct compose_core *core, struct scene *scene);
};

struct oom_kill {
	struct rec_oom record;
	char *cgroup; /* that its figures are of; or NULL */
};

struct compose_input {
	const struct rec_process *process;
	struct capture *capture;
	mapping_list *mappings;
	struct target_files files;
	struct memory *live;		   /* the process's own, or a core's; else NULL */
	const struct runtime_build *build; /* NULL for a native program */
	struct runtime *runtime;	   /* NULL if the build is refused */
	bool code_is_known;		   /* the runtime has followed every compilation */
	const char *unprobed;		   /* why the runtime had no probes, or NULL */
	uint64_t lost_records;
	const vitals_list *trail;   /* BPF's samples at the ends of collections, or NULL */
	json_t *home;		    /* as in scope/home.h; or NULL */
	const struct oom_kill *oom; /* NULL for any other death */
	const vitals_list *trend;   /* with that: the last hours' samples */
	struct compose_core *core;  /* NULL unless the source is one */

	/* For a capture that has only stacks: whether the thread may have run since. Else NULL. */
	bool (*has_run_on)(void *context, const struct rec_thread *thread);
	void *context;
};

/*
 * The report lacks its id, fingerprint and exit status. It is empty if the stack shows that a
 * handler which seemed to hang is not running at all. The runtime is used up.
 */
json_t *compose_report(const struct compose_input *input);

/* Follows the runtime of one living process: its probes, and the code that it has compiled. */
#pragma once

#include "watch/holdings.h"
#include "watch/probes.h"

struct attachment {
	struct kernel *kernel;
	const struct rec_process *process;
	int proc_fd; /* not owned */

	const struct mapped_file *file; /* the runtime's; NULL in a native program */
	struct runtime *runtime;	/* NULL too if that build is refused */
	bool is_main;			/* that file is the program's own */
	struct probes probes;
	uint64_t needs; /* which the probes are to serve: see probe_site.wanted_by */
	uint64_t shed;	/* the needs whose probes were hit too often */
	bool forbids_probes;
	int probe_error;

	bool code_is_known;
	uint32_t lost_records;	  /* the latest count that a probe told */
	uint32_t lost_when_known; /* the count that `code_is_known` allows for */
	uint64_t met_ns;
	uint64_t next_scan_ns;
	struct process_book_key book_key; /* zeroed unless the kernel has the process's book */
};

/* Ends what belonged to the program that ran so far. */
void attachment_reset(struct attachment *attachment);

void attachment_forbid_probes(struct attachment *attachment, bool forbids);

/* Takes out the probes with that `wanted_by` until the next exec; for 0, all. Logs it. */
void attachment_shed(struct attachment *attachment, uint64_t wanted_by);

/* Probes a process that is held before it executes `file`. */
void attachment_prepare(struct attachment *attachment, const struct mapped_file *file);

/* Notes the runtime, if the mapping is the first of one. `file` may be NULL. */
void attachment_see(struct attachment *attachment, const struct mapped_file *file,
		    const struct mapping *mapping);

/* Takes over `copied`. */
void attachment_probe_hit(struct attachment *attachment, const struct rec_probe *hit,
			  struct pieces *copied);

void attachment_thread_ended(struct attachment *attachment, uint32_t tid);

/* Places the probes and reads the runtime's tables, as far as either is due. Returns when to call
 * again, or UINT64_MAX. */
uint64_t attachment_update(struct attachment *attachment);

/* Whether its compiled code is unknown, and another scan will come. */
bool attachment_awaits_code(const struct attachment *attachment);

/* Whether the runtime's file has been announced, and its address is still unknown. */
bool attachment_awaits_mapping(const struct attachment *attachment);

/* Why a runtime that could have probes has none, or NULL. */
const char *attachment_problem(const struct attachment *attachment);

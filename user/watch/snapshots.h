/* Takes each snapshot that a signal or a trigger asks of a process from its first record to its
 * report. */
#pragma once

#include <jansson.h>

#include "watch/sweep.h"

struct subject;

/* A zeroed one has seen none. */
struct snapshots {
	/* The one that is being collected, if `capture.has_death`. */
	struct capture capture;
	struct sweep sweep;
	unsigned earlier_deaths; /* the process's, when it began */

	bool is_ended;	     /* BPF has told its counts since the last one began */
	uint64_t end_due_ns; /* not 0 while it has been asked to */
	struct rec_snapshot_end end;
	uint32_t reported_skips;
	bool has_reported;
	bool is_stopping;

	/* The last report, for as long as an exit may yet be its signal's doing. */
	json_t *report;
	struct signal_event signal;
};

/* Takes a record whose `snapshot` is set. */
void snapshots_add_record(struct snapshots *snapshots, struct subject *subject,
			  const struct rec_head *record, size_t size);

/* Does what is due, and returns when to call again; UINT64_MAX if nothing is left to do. */
uint64_t snapshots_advance(struct snapshots *snapshots, struct subject *subject, bool stopping);

/* Reports what it has, since no more of it will come. */
void snapshots_flush(struct snapshots *snapshots, struct subject *subject);

/* Says how many signals got no snapshot, if no report does. */
void snapshots_deinit(struct snapshots *snapshots, const struct subject *subject);

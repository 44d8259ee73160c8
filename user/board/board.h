/*
 * The latest counters of each process in scope, with their history. Each process is read on a
 * thread of its own, so one whose memory is locked holds up neither another nor whoever looks.
 * Any thread may call these, and only those that say so wait for anything.
 */
#pragma once

#include <jansson.h>

#include "board/agent_settings.h"
#include "board/ledger.h"
#include "counters/reading.h"
#include "counters/vitals.h"
#include "kernel/kernel.h"

#define BOARD_PROCESSES_MAX 512

struct board_options {
	bool samples;			    /* else it only runs the agents */
	const struct agent_settings *agent; /* or NULL; it must last until the board is freed */
	struct kernel *kernel;		    /* likewise; for the tallies */
	int ready_fd; /* an eventfd to write when board_is_ready() may have changed; or -1 */
};

enum process_state {
	STATE_RUNNING,
	STATE_STALLED, /* its memory has not answered for some seconds */
	STATE_ENDED,
};

/* One process, as it was at its latest sample. */
struct board_entry {
	uint64_t key;
	uint32_t pid;
	uint32_t replica; /* no other living process of its service has this number */
	uint64_t start_ns;
	enum process_state state;
	struct reading *reading; /* whose set has the service and the runtime */
	struct vitals vitals;	 /* the reading's, and those of the tally */
	char crash[24];		 /* the id of its report, or empty */

	bool has_tally, has_collections;
	unsigned roles; /* a bit for each enum site_role that is probed */
	struct tally tally;
	struct histogram collections[COLLECTORS_MAX];
};

typedef VEC(struct board_entry) board_entries;

void board_entries_deinit(board_entries *entries);

/* Why the entry has no such vital. */
const char *board_entry_lack(const struct board_entry *entry, enum vital vital);

struct board *board_new(const struct board_options *options);

/* Does not wait for the threads, which may be stuck, but they touch nothing else from then on. */
void board_free(struct board *board);
DEFINE_CLEANUP(struct board *, board_free)

/* `key` is any number that no other process gets. `proc_fd` stays the caller's. */
void board_add(struct board *board, uint64_t key, uint32_t pid, uint64_t start_ns, int proc_fd,
	       unsigned roles);
void board_set_roles(struct board *board, uint64_t key, unsigned roles);

/* For a process that has left the scope. */
void board_end(struct board *board, uint64_t key);

/* Whether each process has been read once, or has had some seconds for it. */
bool board_is_ready(struct board *board);

/* Whether board_list() has them all: one that is starting is left out until its runtime is known.
 */
bool board_is_listed(struct board *board);

/* Has each process read anew, and waits up to half a second for that. */
void board_refresh(struct board *board);

/* Appends the processes, in the order in which they were added; the last that ended are kept. */
void board_list(struct board *board, board_entries *entries);

/* Appends a sample for each second since then; those of the last 20 minutes are kept. */
void board_history(struct board *board, uint64_t key, uint64_t since_ns, vitals_list *history);

/* Whether that process still lives, so that its pid is still its own. */
bool board_process_lives(struct board *board, uint64_t key);

/* Counts a crash of that process, which need not be on the board. */
void board_count_crash(struct board *board, uint64_t key, const json_t *report);
void board_count_loss(struct board *board, enum loss loss, uint64_t count);

/* Adds the counts of crashes and losses. */
void board_add_ledger_metrics(struct board *board, struct series *series);

/* Tells board_await_news() that a report was stored or withdrawn. */
void board_note_report(struct board *board);

/*
 * Waits until the deadline, or until there has been another such note than `*serial` says, which
 * it then updates. False once board_close() has been called.
 */
bool board_await_news(struct board *board, uint64_t *serial, uint64_t deadline_ns);

/* Ends all sampling and waiting. */
void board_close(struct board *board);

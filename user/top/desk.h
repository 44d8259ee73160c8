/* What the views of `top` share, and what each of them is. */
#pragma once

#include "top/census.h"
#include "top/table.h"

#define QUERY_MAX 128

struct desk {
	struct board *board;
	struct census *census; /* NULL if the scope is only the named processes */
	const char *dir;       /* of the crash reports */
	const char *service;   /* the only one to show, or NULL */
	struct order order;

	struct table table;
	uint64_t chosen;       /* the key of a process, or 0 */
	bool has_chosen;       /* else the choice is whichever comes first */
	char query[QUERY_MAX]; /* what was typed after a slash */
	const char *notice;    /* for the last line, until the next key */
};

/* One way to fill the rows between the first and the last. */
struct view {
	const char *name;
	const char *keys; /* for the last line */
	size_t state_size;
	/* `state` is zeroed when the view is opened. True if it should be drawn again soon. */
	bool (*draw)(void *state, struct desk *desk, size_t top, size_t height);
	void (*take_key)(void *state, struct desk *desk, int key, size_t height);
	/* If it has this, a slash begins a query. It is called at each change, and at Enter. */
	void (*take_query)(void *state, struct desk *desk, bool is_whole);
	void (*close)(void *state);
};

extern const struct view processes_view, counters_view, threads_view, crashes_view;

/* NULL if that process is no longer on the board. */
const struct board_entry *desk_chosen_entry(const struct desk *desk);

/* Whether all the processes that were found are in the next table. */
bool desk_is_ready(const struct desk *desk);

/* Shows the views until the user leaves. Logs its failure. */
int desk_run(struct desk *desk);

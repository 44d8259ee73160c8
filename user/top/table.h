/* The table of processes: its columns, their figures and their order. */
#pragma once

#include "board/board.h"
#include "report/text_page.h"

enum column {
	COLUMN_PID,
	COLUMN_SERVICE,
	COLUMN_RUNTIME,
	COLUMN_CPU,
	COLUMN_RESIDENT,
	COLUMN_HEAP,
	COLUMN_COMMITTED,
	COLUMN_GC_RATE,
	COLUMN_GC_TIME,
	COLUMN_JIT,
	COLUMN_EXCEPTIONS,
	COLUMN_THREADS,
	COLUMN_UPTIME,
	COLUMN_COUNT,
};

/* False if no column has that word. */
bool column_parse(const char *word, enum column *ret);
const char *column_title(enum column column);

/* The vital that the column shows, or VITAL_NONE. */
enum vital column_vital(enum column column);

/* Its figure at `now`; a rate is the one since `earlier`, which may be NULL. NAN if unknown. */
double column_figure(enum column column, const struct vitals *now, const struct vitals *earlier);

/* That figure as it is printed; malloc'ed. */
char *column_text(enum column column, double figure);

struct order {
	enum column column;
	bool is_reversed; /* figures run downward without it, and pids and names upward */
};

struct table_row {
	const struct board_entry *entry;
	double figures[COLUMN_COUNT];
};

struct table {
	board_entries entries;
	VEC(struct table_row) rows;
	struct order order;
};

/* Takes the processes of that service, or with NULL all, but for those that ended a while ago. */
void table_init(struct board *board, const char *service, struct order order, struct table *ret);
void table_deinit(struct table *table);

/* These leave out the columns that do not fit in `width`, unless that is 0. */
void table_print_head(const struct table *table, size_t width, struct page *page);
void table_print_row(const struct table *table, const struct table_row *row, size_t width,
		     struct page *page);

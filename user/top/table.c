#include "top/table.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "runtime/runtime.h"
#include "top/service.h"

#define RATE_SPAN_NS (2500 * NS_PER_MS)
#define RATE_SPAN_MIN_NS (500 * NS_PER_MS) /* CPU time comes in steps of 10 ms */
#define ENDED_SHOWN_NS (30 * NS_PER_S)
#define SERVICE_MIN 12
#define SERVICE_MAX 48

enum form {
	FORM_TEXT,
	FORM_NUMBER,
	FORM_BYTES,
	FORM_DURATION,
	FORM_RATE,  /* a second */
	FORM_SHARE, /* of the time that passed */
};

static const struct {
	const char *word, *title;
	enum form form;
	enum vital vital;
	size_t width;
} columns[COLUMN_COUNT] = {
	[COLUMN_PID] = { "pid", "PID", FORM_NUMBER, VITAL_NONE, 7 },
	[COLUMN_SERVICE] = { "service", "SERVICE", FORM_TEXT, VITAL_NONE, SERVICE_MIN },
	[COLUMN_RUNTIME] = { "runtime", "RUNTIME", FORM_TEXT, VITAL_NONE, 17 },
	[COLUMN_CPU] = { "cpu", "CPU", FORM_SHARE, VITAL_CPU, 7 },
	[COLUMN_RESIDENT] = { "rss", "RSS", FORM_BYTES, VITAL_RESIDENT, 9 },
	[COLUMN_HEAP] = { "heap", "HEAP", FORM_BYTES, VITAL_HEAP_USED, 9 },
	[COLUMN_COMMITTED] = { "committed", "COMMIT", FORM_BYTES, VITAL_HEAP_COMMITTED, 9 },
	[COLUMN_GC_RATE] = { "gc", "GC/s", FORM_RATE, VITAL_GC_COUNT, 6 },
	[COLUMN_GC_TIME] = { "gc-time", "IN GC", FORM_SHARE, VITAL_GC_TIME, 6 },
	[COLUMN_JIT] = { "jit", "JIT/s", FORM_RATE, VITAL_COMPILATIONS, 6 },
	[COLUMN_EXCEPTIONS] = { "exceptions", "EXC/s", FORM_RATE, VITAL_EXCEPTIONS, 7 },
	[COLUMN_THREADS] = { "threads", "THREADS", FORM_NUMBER, VITAL_THREADS, 8 },
	[COLUMN_UPTIME] = { "uptime", "UPTIME", FORM_DURATION, VITAL_NONE, 8 },
};

/* Which go first in a narrow window. */
static const enum column dispensable[] = {
	COLUMN_UPTIME,	   COLUMN_RUNTIME, COLUMN_RESIDENT, COLUMN_JIT,
	COLUMN_EXCEPTIONS, COLUMN_GC_RATE, COLUMN_THREADS,  COLUMN_COMMITTED,
	COLUMN_GC_TIME,	   COLUMN_HEAP,	   COLUMN_CPU,
};

bool column_parse(const char *word, enum column *ret)
{
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (strcasecmp(word, columns[column].word) == 0) {
			*ret = column;
			return true;
		}
	}
	return false;
}

const char *column_title(enum column column)
{
	return columns[column].title;
}

enum vital column_vital(enum column column)
{
	return columns[column].vital;
}

double column_figure(enum column column, const struct vitals *now, const struct vitals *earlier)
{
	enum vital vital = columns[column].vital;
	enum form form = columns[column].form;

	if (!vitals_have(now, vital))
		return NAN;
	if (form != FORM_RATE && form != FORM_SHARE)
		return (double)now->value[vital];
	/* A total falls when the process executes another program. */
	if (!earlier || !vitals_have(earlier, vital) || earlier->value[vital] > now->value[vital] ||
	    now->time_ns < earlier->time_ns + RATE_SPAN_MIN_NS)
		return NAN;
	return ((double)now->value[vital] - (double)earlier->value[vital]) /
	       (double)(now->time_ns - earlier->time_ns) * (form == FORM_RATE ? NS_PER_S : 100);
}

char *column_text(enum column column, double figure)
{
	if (!(figure >= 0))
		return xstrdup("-");
	switch (columns[column].form) {
	case FORM_BYTES:
		return xstrdup(units_bytes((uint64_t)figure).text);
	case FORM_DURATION:
		return xstrdup(units_duration((uint64_t)figure).text);
	case FORM_SHARE:
		return xasprintf("%.1f%%", figure);
	default:
		return xasprintf("%.*f", columns[column].form == FORM_RATE && figure < 100, figure);
	}
}

static struct table_row row_make(struct board *board, const struct board_entry *entry)
{
	const struct vitals *now = &entry->vitals;
	struct table_row row = { .entry = entry };
	vitals_list history = { 0 };

	/* The rates of a process that is no longer read would be old ones. */
	if (entry->state == STATE_RUNNING)
		board_history(board, entry->key, now->time_ns - MIN(now->time_ns, RATE_SPAN_NS),
			      &history);
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		row.figures[column] = column_figure(column, now, history.items);
	vec_deinit(&history);
	row.figures[COLUMN_PID] = entry->pid;
	if (entry->state == STATE_RUNNING && now->time_ns >= entry->start_ns)
		row.figures[COLUMN_UPTIME] = (double)(now->time_ns - entry->start_ns) / NS_PER_US;
	return row;
}

static int rows_compare_column(const struct table_row *a, const struct table_row *b,
			       enum column column)
{
	const struct counter_set *first = a->entry->reading->set, *second = b->entry->reading->set;
	int sign = (a->figures[column] > b->figures[column]) -
		   (a->figures[column] < b->figures[column]);

	if (column == COLUMN_SERVICE)
		return strcasecmp(first->service, second->service);
	if (column == COLUMN_RUNTIME)
		return strcmp(counter_set_runtime_name(first), counter_set_runtime_name(second))
			       ?: strverscmp(first->version, second->version);
	return column == COLUMN_PID ? sign : -sign;
}

/* In either direction, the processes that have ended come last, and before them unknown figures. */
static int rows_compare(const void *first, const void *second, void *context)
{
	const struct table_row *a = first, *b = second;
	const struct order *order = context;
	int sign = rows_compare_column(a, b, order->column);

	return (a->entry->state == STATE_ENDED) - (b->entry->state == STATE_ENDED) ?:
		       !!isnan(a->figures[order->column]) - !!isnan(b->figures[order->column]) ?:
		       (order->is_reversed ? -sign : sign) ?:
		       rows_compare_column(a, b, COLUMN_PID);
}

void table_init(struct board *board, const char *service, struct order order, struct table *ret)
{
	struct table table = { .order = order };
	size_t kept = 0;

	board_list(board, &table.entries);
	vec_foreach(entry, &table.entries) {
		if (service_has_entry(service, entry))
			table.entries.items[kept++] = *entry;
		else
			reading_unref(entry->reading);
	}
	table.entries.count = kept;
	vec_foreach(entry, &table.entries)
		if (entry->state != STATE_ENDED ||
		    clock_now_ns() < entry->vitals.time_ns + ENDED_SHOWN_NS)
			vec_push(&table.rows, row_make(board, entry));
	if (table.rows.count)
		qsort_r(table.rows.items, table.rows.count, sizeof(*table.rows.items), rows_compare,
			&order);
	*ret = table;
}

void table_deinit(struct table *table)
{
	vec_deinit(&table->rows);
	board_entries_deinit(&table->entries);
}

/* A column that is left out gets the width 0. The service takes what room remains. */
static void table_lay_out(const struct table *table, size_t width, size_t widths[COLUMN_COUNT])
{
	size_t used = 0, service = SERVICE_MIN;

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		widths[column] = columns[column].width;
		used += widths[column] + (column > 0);
	}
	for (size_t i = 0; width && used > width && i < ARRAY_SIZE(dispensable); i++) {
		if (dispensable[i] == table->order.column)
			continue;
		used -= widths[dispensable[i]] + 1;
		widths[dispensable[i]] = 0;
	}
	vec_foreach(row, &table->rows)
		service = MAX(service, page_width(row->entry->reading->set->service));
	if (width)
		service = MIN(MIN(service, SERVICE_MAX), SERVICE_MIN + width - MIN(used, width));
	widths[COLUMN_SERVICE] = service;
}

static void page_add_cell(struct page *page, enum style style, enum column column, size_t width,
			  const char *text)
{
	size_t start = page->column + (column > 0);
	bool is_text = columns[column].form == FORM_TEXT;
	cleanup(freep) char *fitted = is_text ? page_fit(text, width) : xstrdup(text);

	page_pad(page, is_text ? start : start + width - MIN(page_width(fitted), width));
	page_add(page, style, "%s", fitted);
	page_pad(page, start + width);
}

void table_print_head(const struct table *table, size_t width, struct page *page)
{
	bool is_upward = (table->order.column <= COLUMN_RUNTIME) != table->order.is_reversed;
	size_t widths[COLUMN_COUNT];

	table_lay_out(table, width, widths);
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		const char *mark = !width || column != table->order.column ? ""
				   : is_upward				   ? "^"
									   : "v";
		cleanup(freep) char *title = xasprintf("%s%s", columns[column].title, mark);

		if (widths[column])
			page_add_cell(page, *mark ? STYLE_MANAGED : STYLE_TITLE, column,
				      widths[column], title);
	}
	page_end_line(page);
}

static char *row_text(const struct table_row *row, enum column column)
{
	const struct counter_set *set = row->entry->reading->set;

	if (column == COLUMN_SERVICE)
		return xstrdup(set->service);
	if (column == COLUMN_RUNTIME)
		return xasprintf("%s %s", counter_set_runtime_name(set), set->version);
	if (column == COLUMN_CPU && row->entry->state != STATE_RUNNING)
		return xstrdup(row->entry->state == STATE_ENDED ? "ended" : "stalled");
	return column_text(column, row->figures[column]);
}

void table_print_row(const struct table *table, const struct table_row *row, size_t width,
		     struct page *page)
{
	static const enum style styles[] = { [STATE_RUNNING] = STYLE_PLAIN,
					     [STATE_STALLED] = STYLE_WARNING,
					     [STATE_ENDED] = STYLE_FAINT };
	size_t widths[COLUMN_COUNT];

	table_lay_out(table, width, widths);
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		cleanup(freep) char *text = row_text(row, column);

		if (widths[column])
			page_add_cell(page, styles[row->entry->state], column, widths[column],
				      text);
	}
	page_end_line(page);
}

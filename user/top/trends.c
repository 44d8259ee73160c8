#include "top/trends.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"
#include "runtime/runtime.h"

#define LABEL_COLUMNS 8
#define PEAK_COLUMNS 16
#define LEVELS 8

static const enum column charted[TRENDS_LINES - 1] = {
	COLUMN_CPU, COLUMN_HEAP,       COLUMN_COMMITTED, COLUMN_GC_TIME,
	COLUMN_JIT, COLUMN_EXCEPTIONS, COLUMN_THREADS,
};

/* Only zero gets the lowest bar. */
static const char *bar(double figure, double peak, bool has_blocks)
{
	static const char *const bars[][LEVELS] = {
		{ "_", ".", ",", "-", "=", "+", "*", "#" },
		{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};

	if (!(figure >= 0))
		return " ";
	return bars[has_blocks][figure > 0 ? 1 + (int)(figure / peak * (LEVELS - 2) + 0.5) : 0];
}

static void page_add_bars(struct page *page, enum column column, const vitals_list *history,
			  uint64_t first_second, size_t count, bool has_blocks)
{
	cleanup(freep) double *figures = xzalloc(count * sizeof(*figures));
	double peak = NAN;

	for (size_t i = 0; i < count; i++)
		figures[i] = NAN;
	vec_foreach(sample, history) {
		uint64_t at = sample->time_ns / NS_PER_S - first_second;

		if (at >= count)
			continue;
		figures[at] =
			column_figure(column, sample, sample == history->items ? NULL : sample - 1);
		if (isnan(peak) || figures[at] > peak)
			peak = figures[at];
	}
	for (size_t i = 0; i < count; i++)
		page_add(page, STYLE_MANAGED, "%s", bar(figures[i], peak, has_blocks));

	cleanup(freep) char *text = column_text(column, peak);
	page_add(page, STYLE_FAINT, " max %s", text);
}

static void page_add_subject(struct page *page, const struct board_entry *entry)
{
	const struct counter_set *set = entry->reading->set;
	const struct vitals *vitals = &entry->vitals;

	page_add(page, STYLE_TITLE, "%s", set->service);
	page_add(page, STYLE_PLAIN, ", pid %u, %s%s%s", entry->pid, counter_set_runtime_name(set),
		 *set->version ? " " : "", set->version);
	if (entry->state == STATE_STALLED)
		page_add(page, STYLE_WARNING, "; its memory has not answered for %s",
			 units_duration((clock_now_ns() - vitals->time_ns) / NS_PER_US).text);
	else if (entry->state == STATE_ENDED)
		page_add(page, STYLE_WARNING, "; it has ended");
	else if (vitals_have(vitals, VITAL_HEAP_LIMIT) && vitals->value[VITAL_HEAP_LIMIT] > 0)
		page_add(page, STYLE_PLAIN, ", heap limit %s",
			 units_bytes(vitals->value[VITAL_HEAP_LIMIT]).text);
	page_end_line(page);
}

void trends_print(struct board *board, const struct board_entry *entry, size_t width,
		  bool has_blocks, struct page *page)
{
	uint64_t last_second = entry->vitals.time_ns / NS_PER_S;
	size_t count = MAX(width, LABEL_COLUMNS + PEAK_COLUMNS + 1) - LABEL_COLUMNS - PEAK_COLUMNS;
	uint64_t first_second = last_second + 1 - count; /* which may wrap, soon after a boot */
	vitals_list history = { 0 };

	board_history(board, entry->key, (last_second - MIN(last_second, count)) * NS_PER_S,
		      &history);
	page_add_subject(page, entry);
	for (size_t i = 0; i < ARRAY_SIZE(charted); i++) {
		enum vital vital = column_vital(charted[i]);

		page_add(page, STYLE_PLAIN, "%-*s", LABEL_COLUMNS, column_title(charted[i]));
		if (vitals_have(&entry->vitals, vital))
			page_add_bars(page, charted[i], &history, first_second, count, has_blocks);
		else
			page_add(page, STYLE_FAINT, "not known: %s",
				 board_entry_lack(entry, vital));
		page_end_line(page);
	}
	vec_deinit(&history);
}

#include "report/summary.h"

#include "base/alloc.h"
#include "base/units.h"
#include "report/query.h"
#include "report/text_cause.h"
#include "report/text_page.h"

enum column {
	COLUMN_ID,
	COLUMN_TIME,
	COLUMN_SERVICE,
	COLUMN_PID,
	COLUMN_CAUSE,
	COLUMN_WHERE,
	COLUMN_COUNT,
};

static const struct {
	const char *title;
	size_t width_max;
} columns[COLUMN_COUNT] = {
	{ "ID", 64 },  { "TIME (UTC)", 19 }, { "SERVICE", 24 },
	{ "PID", 10 }, { "CAUSE", 28 },	     { "WHERE", 48 },
};

json_t *report_summary(const json_t *report)
{
	static const char *const keys[] = {
		"id", "time", "fingerprint", "complete", "private", "process", "cause",
	};
	json_t *summary = must_alloc(json_object());
	cleanup(freep) char *where = report_where(report);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		member_copy(summary, report, keys[i]);
	json_set_text(summary, "where", where);
	return summary;
}

static char *cell_text(const json_t *summary, enum column column)
{
	uint64_t pid;
	int64_t time_us;

	switch (column) {
	case COLUMN_ID:
		return xstrdup(member_text(summary, "id", "-"));
	case COLUMN_TIME:
		if (!member_time(summary, "time", &time_us))
			return xstrdup("-");
		return xstrdup(units_time(time_us / MICROSECONDS, "%F %T").text);
	case COLUMN_SERVICE:
		return xstrdup(report_service(summary) ?: "-");
	case COLUMN_PID:
		if (!member_count(json_object_get(summary, "process"), "pid", &pid))
			return xstrdup("-");
		return xasprintf("%ju", (uintmax_t)pid);
	case COLUMN_CAUSE:
		return xstrdup(cause_brief(json_object_get(summary, "cause")));
	default:
		return xstrdup(member_text(summary, "where", "-"));
	}
}

static char *cell_new(const json_t *summary, enum column column)
{
	cleanup(freep) char *text = cell_text(summary, column);

	return page_fit(text, columns[column].width_max);
}

static size_t column_width(const json_t *summaries, enum column column)
{
	size_t width = page_width(columns[column].title), i;
	const json_t *summary;

	json_array_foreach(summaries, i, summary) {
		cleanup(freep) char *cell = cell_new(summary, column);

		if (page_width(cell) > width)
			width = page_width(cell);
	}
	return width;
}

void summaries_print_text(FILE *out, const json_t *summaries, bool colour)
{
	struct page page = { .out = out, .colour = colour };
	size_t starts[COLUMN_COUNT] = { 0 }, i;
	const json_t *summary;

	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (column > 0)
			starts[column] =
				starts[column - 1] + column_width(summaries, column - 1) + 2;
		page_pad(&page, starts[column]);
		page_add(&page, STYLE_TITLE, "%s", columns[column].title);
	}
	page_end_line(&page);

	json_array_foreach(summaries, i, summary) {
		for (enum column column = 0; column < COLUMN_COUNT; column++) {
			cleanup(freep) char *cell = cell_new(summary, column);

			page_pad(&page, starts[column]);
			page_add(&page, STYLE_PLAIN, "%s", cell);
		}
		page_end_line(&page);
	}
}

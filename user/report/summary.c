#include "report/summary.h"

#include "base/alloc.h"
#include "report/query.h"
#include "report/text_cause.h"
#include "report/text_table.h"

enum column {
	COLUMN_ID,
	COLUMN_TIME,
	COLUMN_SERVICE,
	COLUMN_PID,
	COLUMN_CAUSE,
	COLUMN_WHERE,
};

static const struct table_column columns[] = {
	{ "ID", 64 },  { "TIME (UTC)", 19 }, { "SERVICE", 24 },
	{ "PID", 10 }, { "CAUSE", 28 },	     { "WHERE", 48 },
	{ 0 },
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

static char *cell_text(const json_t *summary, size_t column)
{
	uint64_t pid;

	switch (column) {
	case COLUMN_ID:
		return xstrdup(member_text(summary, "id", "-"));
	case COLUMN_TIME:
		return member_time_text(summary, "time", "%F %T");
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

void summaries_print_text(FILE *out, const json_t *summaries, bool colour)
{
	page_add_table(&(struct page){ .out = out, .colour = colour }, columns, summaries,
		       cell_text);
}

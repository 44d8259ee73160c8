/* The text form. Its first screen says what died, why, where, and since when. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "report/query.h"
#include "report/text_cause.h"
#include "report/text_events.h"
#include "report/text_footer.h"
#include "report/text_locks.h"
#include "report/text_oom.h"
#include "report/text_runtime.h"
#include "report/text_status.h"
#include "report/text_threads.h"
#include "report/view.h"

enum {
	MESSAGE_LINES_MAX = 3,
	MESSAGE_COLUMNS_MAX = 2 * PAGE_COLUMNS - PAGE_LABEL_COLUMNS,
	INNER_MAX = 2,
	SHORT_ID_LENGTH = 12,
	DAY_SECONDS = 24 * 60 * 60,
};

char *report_headline(const json_t *report)
{
	cleanup(freep) char *sentence = report_sentence(report);
	cleanup(freep) char *headline = xasprintf("%s  %s", report_banner(report), sentence);

	return text_for_terminal(headline);
}

static void page_add_headline(struct page *page, const json_t *report)
{
	cleanup(freep) char *sentence = report_sentence(report);
	bool calm = report_is_snapshot(report) && !report_count_deadlocked(report);

	page_add(page, calm ? STYLE_TITLE : STYLE_ALARM, "%s", report_banner(report));
	page_add(page, STYLE_TITLE, "  %s", sentence);
	page_end_line(page);
}

/* Ends the current line with the message's first, and indents the others. */
static void page_add_message(struct page *page, const char *message, size_t lines_max)
{
	for (size_t lines = 1;; lines++) {
		size_t length = strcspn(message, "\r\n");
		cleanup(freep) char *line = must_alloc(strndup(message, length));

		message += length + strspn(message + length, "\r\n");
		page_pad(page, PAGE_LABEL_COLUMNS);
		page_add_fitted(page, STYLE_PLAIN, line, MESSAGE_COLUMNS_MAX);

		bool cut = *message && lines == lines_max && !page->all;
		if (cut)
			page_add(page, STYLE_FAINT, " ...");
		page_end_line(page);
		if (cut || !*message)
			return;
	}
}

static void page_add_inner(struct page *page, const json_t *inner)
{
	const char *message = member_text(inner, "message", "");

	page_pad(page, PAGE_LABEL_COLUMNS);
	page_add(page, STYLE_PLAIN, "caused by ");
	page_add_fitted(page, STYLE_PLAIN, member_text(inner, "exception_type", "an exception"),
			PAGE_COLUMNS);
	page_add(page, STYLE_PLAIN, "%s", *message ? ": " : "");
	page_add_message(page, message, 1);
}

static void page_add_why(struct page *page, const json_t *cause)
{
	const json_t *inners = json_object_get(cause, "inner");
	const char *message = member_text(cause, "message", NULL);
	size_t count = json_array_size(inners);
	/* The innermost exceptions are nearest to the root cause. */
	size_t skipped = count > INNER_MAX && !page->all ? count - INNER_MAX : 0;

	if (!message && !count)
		return;
	page_label(page, "Why", "");
	if (message)
		page_add_message(page, message + strspn(message, "\r\n"), MESSAGE_LINES_MAX);
	if (skipped) {
		page_pad(page, PAGE_LABEL_COLUMNS);
		page_add(page, STYLE_FAINT, "... %zu inner exception%s; --all shows them", skipped,
			 plural(skipped));
		page_end_line(page);
	}
	for (size_t i = skipped; i < count; i++)
		page_add_inner(page, json_array_get(inners, i));
}

static void page_add_history(struct page *page, const struct report_history *history, time_t now)
{
	bool same_day = history->since / DAY_SECONDS == now / DAY_SECONDS;

	if (history->count == 1)
		page_item(page, "first time seen");
	else if (history->count > 1 && !history->since)
		page_item(page, "seen %s times", units_count(history->count).text);
	else if (history->count > 1)
		page_item(page, "seen %s times since %s", units_count(history->count).text,
			  units_time(history->since, same_day ? "%R" : "%F %R").text);
}

static void page_add_when(struct page *page, const json_t *report,
			  const struct report_history *history)
{
	const json_t *process = json_object_get(report, "process");
	int64_t time_us = 0, start_us;
	uint64_t status;

	page_label(page, "When", ";");
	if (member_time(report, "time", &time_us)) {
		page_item(page, "%s", units_time(time_us / MICROSECONDS, "%F %T UTC").text);
		if (member_time(process, "start_time", &start_us) && start_us <= time_us)
			page_add(page, STYLE_PLAIN, ", %s after start",
				 units_duration(time_us - start_us).text);
	} else {
		page_item(page, "time unknown");
	}
	if (member_count(process, "exit_status", &status))
		page_item(page, "exit status %" PRIu64, status);
	if (member_equals(json_object_get(report, "cause"), "handler", "hung"))
		page_item(page, "its crash handler hung");
	page_add_history(page, history, time_us / MICROSECONDS);
	page_end_line(page);
}

static void page_add_what(struct page *page, const json_t *report)
{
	const json_t *process = json_object_get(report, "process");
	const json_t *runtime = json_object_get(process, "runtime");
	const char *title =
		report_runtime_words(report)->title ?: member_text(runtime, "name", NULL);
	const char *version = member_text(runtime, "version", NULL);
	const char *exe = member_text(process, "exe", member_text(process, "name", NULL));
	uint64_t pid, ns_pid;

	page_label(page, "What", ",");
	if (exe)
		page_item(page, "%s", exe);
	if (!member_count(process, "pid", &pid))
		page_item(page, "pid unknown");
	else if (member_count(process, "ns_pid", &ns_pid))
		page_item(page, "pid %" PRIu64 " (%" PRIu64 " in its container)", pid, ns_pid);
	else
		page_item(page, "pid %" PRIu64, pid);
	if (title)
		page_item(page, "%s%s%s", title, version ? " " : "", version ?: "");
	if (member_text(report, "host", NULL))
		page_item(page, "on %s", member_text(report, "host", ""));
	page_end_line(page);
}

/* A login's session says little, so a cgroup with neither is left to --all. */
static void page_add_home(struct page *page, const json_t *process)
{
	const char *container = member_text(process, "container_id", NULL);
	const char *name = member_text(process, "container_name", ""),
		   *pod = member_text(process, "pod", NULL);
	const char *unit = member_text(process, "unit", "");
	const char *cgroup = page->all ? member_text(process, "cgroup", NULL) : NULL;
	bool is_service = !strcmp(strrchr(unit, '.') ?: "", ".service");

	if (!container && !is_service && !cgroup)
		return;
	page_label(page, "In", ",");
	if (pod)
		page_item(page, "pod %s/%s", member_text(process, "namespace", "?"), pod);
	if (container)
		page_item(page, "container %s%s%.*s", name, *name ? " " : "",
			  page->all ? INT_MAX : SHORT_ID_LENGTH, container);
	if (member_text(process, "image", NULL))
		page_item(page, "image %s", member_text(process, "image", ""));
	if (is_service || (page->all && *unit))
		page_item(page, "unit %s", unit);
	if (cgroup)
		page_item(page, "cgroup %s", cgroup);
	page_end_line(page);
}

void report_print_text(FILE *out, const json_t *report, const struct text_options *options)
{
	struct page page = { .out = out, .colour = options->colour, .all = options->all };

	page_add_headline(&page, report);
	page_add_why(&page, json_object_get(report, "cause"));
	page_add_when(&page, report, &options->history);
	page_add_what(&page, report);
	page_add_home(&page, json_object_get(report, "process"));
	page_add_oom(&page, report);
	if (report_is_snapshot(report)) {
		page_add_motion(&page, report);
		page_add_locks(&page, report);
		page_add_deadlocks(&page, report);
		page_add_all_threads(&page, report);
	} else {
		page_add_deadlocks(&page, report);
		page_add_lead_thread(&page, report);
		page_add_other_threads(&page, report);
	}
	page_add_footer(&page, report);
	page_add_events(&page, report);
}

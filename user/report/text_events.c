#include "report/text_events.h"

#include "base/alloc.h"
#include "event/wording.h"
#include "report/query.h"

enum {
	LAST_SHOWN = 8,
	COLLECTIONS_SHOWN = 3, /* even if later events are all of other kinds */
	THREAD_SHOWN = 4,
	AGE_COLUMNS = 10,
};

/* `names_thread` is for a list of several threads' events. */
static void page_add_event(struct page *page, const json_t *json, int64_t report_us,
			   bool names_thread)
{
	struct event event;
	int64_t time_us;

	if (event_from_json(json, &event) && member_time(json, "time", &time_us)) {
		cleanup(freep) char *summary = event_summary(&event);
		bool is_of_thread =
			!(POINT_BIT(event.head.point) & (PAUSE_POINTS | PROCESS_POINTS));

		page_pad(page, PAGE_LABEL_COLUMNS);
		page_add(page, STYLE_FAINT, "%+*.3fs  ", AGE_COLUMNS - 1,
			 (double)(time_us - report_us) / MICROSECONDS - 1e-9);
		if (names_thread && is_of_thread)
			page_add(page, STYLE_PLAIN, "thread %u: ", event.head.tid);
		page_add_fitted(page, STYLE_PLAIN, summary, 2 * PAGE_COLUMNS - page->column);
	}
	if (page->column)
		page_end_line(page);
}

void page_add_events(struct page *page, const json_t *report)
{
	const json_t *events = json_object_get(report, "events"), *event;
	size_t count = json_array_size(events), collections = 0, shown = 0, i;
	int64_t report_us;

	if (!count || !member_time(report, "time", &report_us))
		return;
	json_array_foreach(events, i, event)
		collections += member_equals(event, "id", points[POINT_GC].id);
	page_end_line(page);
	json_array_foreach(events, i, event) {
		bool is_late_collection = member_equals(event, "id", points[POINT_GC].id) &&
					  collections-- <= COLLECTIONS_SHOWN;

		if (!page->all && i + LAST_SHOWN < count && !is_late_collection)
			continue;
		if (!shown++)
			page_add(page, STYLE_TITLE, "Before");
		page_add_event(page, event, report_us, true);
	}
	if (shown == count)
		return;
	page_pad(page, PAGE_LABEL_COLUMNS);
	page_add(page, STYLE_FAINT, "... and %zu more before those; --all shows them",
		 count - shown);
	page_end_line(page);
}

void page_add_thread_events(struct page *page, const json_t *report, const json_t *thread)
{
	const json_t *events = json_object_get(thread, "events"), *event;
	size_t count = json_array_size(events), i;
	int64_t report_us;

	if (!count || !member_time(report, "time", &report_us))
		return;
	page_add(page, STYLE_FAINT, "  its last events");
	page_end_line(page);
	json_array_foreach(events, i, event)
		if (page->all || i + THREAD_SHOWN >= count)
			page_add_event(page, event, report_us, false);
}

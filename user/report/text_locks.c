#include "report/text_locks.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/text_frames.h"

enum {
	CYCLES_MAX = 3,
	LINKS_MAX = 8,
	CLASS_COLUMNS = 60,
	LINK_INDENT = 6,
};

static size_t count_waiters(const json_t *report)
{
	const json_t *threads = json_object_get(report, "threads"), *thread;
	size_t count = 0, i;

	json_array_foreach(threads, i, thread)
		count += json_object_get(thread, "waits_for") != NULL;
	return count;
}

void page_add_locks(struct page *page, const json_t *report)
{
	const json_t *locks = json_object_get(report, "locks");
	const char *reason = member_text(locks, "reason", NULL);

	if (!locks)
		return;
	page_label(page, "Locks", ";");
	if (member_is_true(locks, "analysed")) {
		size_t cycles = json_array_size(report_deadlocks(report));
		size_t waiters = count_waiters(report);

		page_item(page, "%s deadlock%s", cycles ? units_count(cycles).text : "no",
			  cycles > 1 ? "s" : "");
		page_item(page, "%s %s for a lock", waiters ? units_count(waiters).text : "no",
			  waiters > 1 ? "threads wait" : "thread waits");
		if (member_is_true(locks, "omits_virtual_threads"))
			page_item(page, "unmounted virtual threads not analysed");
	} else {
		page_item(page, "not analysed%s", reason ? ": " : "");
		page_add_fitted(page, STYLE_PLAIN, reason ?: "", 2 * PAGE_COLUMNS);
	}
	page_end_line(page);
}

/* `who` is a thread or a lock's owner. */
static void page_add_party(struct page *page, const json_t *who)
{
	const char *name = member_text(who, "name", NULL);
	uint64_t tid;

	if (name)
		page_add_quoted(page, name);
	if (member_count(who, "tid", &tid))
		page_add(page, STYLE_PLAIN, name ? " (tid %" PRIu64 ")" : "tid %" PRIu64, tid);
	else if (!name)
		page_add(page, STYLE_PLAIN, "another thread");
}

void page_add_awaited(struct page *page, const json_t *waits_for)
{
	const json_t *owner = json_object_get(waits_for, "owner");
	const char *class = member_text(waits_for, "class", NULL);
	const char *address = member_text(waits_for, "address", NULL);
	size_t indent = page->column;

	page_add(page, STYLE_PLAIN, "waits for %s", member_text(waits_for, "kind", "lock"));
	if (address)
		page_add(page, STYLE_PLAIN, " %s", address);
	if (class) {
		page_add(page, STYLE_PLAIN, " (");
		page_add_fitted(page, STYLE_PLAIN, class, CLASS_COLUMNS);
		page_add(page, STYLE_PLAIN, ")");
	}
	page_add(page, STYLE_PLAIN, ",");
	page_wrap(page, page_width(member_text(owner, "name", "")) + 24, indent);
	page_add(page, STYLE_PLAIN, owner ? "held by " : "with no known owner");
	if (owner)
		page_add_party(page, owner);
	page_end_line(page);
}

static void page_add_link(struct page *page, const json_t *report, const json_t *tid)
{
	const json_t *thread = report_find_thread(report, tid);
	const json_t *frames = json_object_get(thread, "frames");
	const json_t *frame = json_array_get(frames, frames_find_culprit(frames));
	const json_t *waits_for = json_object_get(thread, "waits_for");

	page_pad(page, 2);
	if (thread)
		page_add_party(page, thread);
	else
		page_add(page, STYLE_PLAIN, "tid %" JSON_INTEGER_FORMAT ", which was not captured",
			 json_integer_value(tid));
	if (member_text(frame, "name", NULL)) {
		page_add(page, STYLE_PLAIN, " in ");
		page_add_call(page, report, frame);
	}
	page_end_line(page);
	if (waits_for) {
		page_pad(page, LINK_INDENT);
		page_add_awaited(page, waits_for);
	}
}

static void page_add_cycle(struct page *page, const json_t *report, const json_t *cycle)
{
	size_t count = json_array_size(cycle);

	page_end_line(page);
	page_add(page, STYLE_ALARM, "Deadlock of %s thread%s", units_count(count).text,
		 plural(count));
	if (member_is_true(json_object_get(report, "locks"), "unconfirmed"))
		page_add(page, STYLE_WARNING,
			 ", unconfirmed: the process ended before a second look");
	page_end_line(page);
	for (size_t i = 0; i < count; i++) {
		if (page_abridge(page, i, LINKS_MAX, count, "thread"))
			return;
		page_add_link(page, report, json_array_get(cycle, i));
	}
}

void page_add_deadlocks(struct page *page, const json_t *report)
{
	const json_t *cycles = report_deadlocks(report);

	for (size_t i = 0; i < json_array_size(cycles); i++) {
		if (page_abridge(page, i, CYCLES_MAX, json_array_size(cycles), "deadlock"))
			return;
		page_add_cycle(page, report, json_array_get(cycles, i));
	}
}

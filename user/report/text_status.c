#include "report/text_status.h"

#include <inttypes.h>

#include "base/units.h"
#include "report/motion.h"
#include "report/query.h"
#include "report/text_locks.h"

enum {
	INDENT = 2
};

static const char *const motion_words[MOTION_COUNT] = {
	[MOTION_MOVED] = "moved",
	[MOTION_BUSY] = "busy in one place",
	[MOTION_WAKING] = "woke in one place",
	[MOTION_STILL] = "stuck or idle",
	[MOTION_UNMOVED] = "did not move",
};

void page_add_motion(struct page *page, const json_t *report)
{
	const json_t *samples = json_object_get(report, "samples");
	const json_t *threads = json_object_get(report, "threads"), *thread;
	size_t counts[MOTION_COUNT] = { 0 }, i;
	uint64_t count, interval_ns;

	if (!member_count(samples, "count", &count) || count < 2 ||
	    !member_count(samples, "interval_ns", &interval_ns))
		return;
	page_label(page, "Motion", ";");
	page_item(page, "%s samples, %s apart", units_count(count).text,
		  units_duration(interval_ns / 1000).text);
	json_array_foreach(threads, i, thread)
		counts[thread_motion(report, thread)]++;
	for (enum motion motion = MOTION_MOVED; motion < MOTION_COUNT; motion++)
		if (counts[motion])
			page_item(page, "%s %s", units_count(counts[motion]).text,
				  motion_words[motion]);
	page_end_line(page);
}

static void page_add_virtual_thread(struct page *page, const json_t *virtual)
{
	const char *name = member_text(virtual, "name", NULL);
	uint64_t id;

	page_pad(page, INDENT);
	page_add(page, STYLE_PLAIN, "carries virtual thread");
	if (member_count(virtual, "id", &id))
		page_add(page, STYLE_PLAIN, " #%" PRIu64, id);
	if (name) {
		page_add(page, STYLE_PLAIN, " ");
		page_add_quoted(page, name);
	}
	page_add(page, STYLE_PLAIN, ", whose frames come first");
	page_end_line(page);
}

void page_add_thread_ties(struct page *page, const json_t *thread)
{
	const json_t *virtual = json_object_get(thread, "virtual_thread");
	const json_t *waits_for = json_object_get(thread, "waits_for");

	if (virtual)
		page_add_virtual_thread(page, virtual);
	if (waits_for) {
		page_pad(page, INDENT);
		page_add_awaited(page, waits_for);
	}
}

void page_add_group_ties(struct page *page, const struct thread_group *group)
{
	page_add_thread_ties(page, group->threads.items[0]);
	if (!group->waiters)
		return;
	page_pad(page, INDENT);
	page_add(page, STYLE_WARNING, "holds what %s %s for", units_count(group->waiters).text,
		 group->waiters == 1 ? "thread waits" : "threads wait");
	page_end_line(page);
}

/* False unless every thread has the member. */
static bool group_sum(const struct thread_group *group, const char *key, uint64_t *ret)
{
	uint64_t sum = 0, value;

	vec_foreach(thread, &group->threads) {
		if (!member_count(*thread, key, &value))
			return false;
		sum += value;
	}
	*ret = sum;
	return true;
}

static void page_start_fact(struct page *page)
{
	if (page->column > 0)
		page_add(page, STYLE_PLAIN, ", ");
	page_pad(page, INDENT);
}

static void page_add_fact(struct page *page, const char *prefix, const char *text)
{
	if (!text)
		return;
	page_start_fact(page);
	page_add(page, STYLE_PLAIN, "%s%s", prefix, text);
}

static void page_add_group_motion(struct page *page, const json_t *report,
				  const struct thread_group *group, const char *together)
{
	enum motion motion = thread_motion(report, group->threads.items[0]);
	uint64_t ns;

	if (motion == MOTION_UNKNOWN)
		return;
	page_pad(page, INDENT);
	page_add(page, motion == MOTION_BUSY ? STYLE_WARNING : STYLE_PLAIN, "%s",
		 motion_words[motion]);
	if (group_sum(group, "cpu_delta_ns", &ns))
		page_add(page, STYLE_PLAIN, ": %s, %s CPU%s between the samples",
			 motion == MOTION_MOVED ? "the stack changed" : "the same stack",
			 ns ? units_duration(ns / 1000).text : "no", ns ? together : "");
	page_end_line(page);
}

void page_add_group_status(struct page *page, const json_t *report,
			   const struct thread_group *group)
{
	const json_t *thread = group->threads.items[0];
	const char *together = group->threads.count > 1 ? " together" : "";
	uint64_t ns;

	page_add_fact(page, "", member_text(thread, "runtime_state", NULL));
	page_add_fact(page, "", member_text(thread, "state", NULL));
	page_add_fact(page, "in ", member_text(thread, "syscall", NULL));
	if (group_sum(group, "cpu_ns", &ns)) {
		page_start_fact(page);
		page_add(page, STYLE_PLAIN, "%s of CPU%s", units_duration(ns / 1000).text,
			 together);
	}
	if (page->column > 0)
		page_end_line(page);
	page_add_group_motion(page, report, group, together);
}

#include "report/text_threads.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/text_events.h"
#include "report/text_frames.h"
#include "report/text_status.h"
#include "report/thread_groups.h"

enum {
	LEAD_WHOLE = 40,
	LEAD_INNER_MIN = 8,
	LEAD_OUTER = 5,
	/* Past these many groups, each gets one line; past as many again, they are only counted. */
	GROUPS_IN_FULL = 20,
	NAMES_MAX = 3,
	TIDS_MAX = 10,
	REGISTERS_A_LINE = 4,
	REGISTER_COLUMNS = 24,
};

static const struct stack_limits group_limits = {
	.whole = 20,
	.inner = 14,
	.outer = 4,
	.columns = PAGE_COLUMNS,
};

/* A thread dump is searched for names, so they may run past the edge. */
static const struct stack_limits snapshot_limits = {
	.whole = SIZE_MAX,
	.columns = 2 * PAGE_COLUMNS,
};

static void page_add_thread_ids(struct page *page, const json_t *thread)
{
	uint64_t number;

	if (member_count(thread, "tid", &number))
		page_add(page, STYLE_PLAIN, ", tid %" PRIu64, number);
	if (member_count(thread, "ns_tid", &number))
		page_add(page, STYLE_PLAIN, " (%" PRIu64 " in its container)", number);
}

static void page_add_thread_facts(struct page *page, const json_t *thread)
{
	static const char *const states[] = { "state", "runtime_state" };
	const char *syscall = member_text(thread, "syscall", NULL);
	uint64_t number;

	for (size_t i = 0; page->all && i < ARRAY_SIZE(states); i++)
		if (member_text(thread, states[i], NULL))
			page_add(page, STYLE_PLAIN, ", %s", member_text(thread, states[i], ""));
	if (syscall)
		page_add(page, STYLE_PLAIN, ", in %s", syscall);
	if (page->all && member_count(thread, "cpu_ns", &number))
		page_add(page, STYLE_PLAIN, ", %s of CPU", units_duration(number / 1000).text);
}

static void page_add_thread(struct page *page, const json_t *thread)
{
	const char *name = member_text(thread, "name", NULL);

	if (name)
		page_add_quoted(page, name);
	else
		page_add(page, STYLE_TITLE, "(no name)");
	if (member_is_true(thread, "main"))
		page_add(page, STYLE_PLAIN, ", the main thread");
	page_add_thread_ids(page, thread);
}

static void page_add_registers(struct page *page, const json_t *thread)
{
	json_t *registers = json_object_get(thread, "registers"), *value;
	const char *name;
	size_t count = 0;

	json_object_foreach(registers, name, value) {
		page_pad(page, 6 + count % REGISTERS_A_LINE * REGISTER_COLUMNS);
		page_add(page, STYLE_FAINT, "%-3s ", name);
		page_add(page, STYLE_PLAIN, "%s", json_string_value(value) ?: "?");
		if (++count % REGISTERS_A_LINE == 0 || count == json_object_size(registers))
			page_end_line(page);
	}
}

/* A long stack is cut so that both of its ends are on the first screen. */
static struct stack_limits lead_limits(const struct page *page)
{
	size_t used = page->line + 1 + LEAD_OUTER;

	return (struct stack_limits){
		.whole = LEAD_WHOLE,
		.inner = used + LEAD_INNER_MIN < PAGE_LINES ? PAGE_LINES - used : LEAD_INNER_MIN,
		.outer = LEAD_OUTER,
		.columns = PAGE_COLUMNS,
	};
}

void page_add_lead_thread(struct page *page, const json_t *report)
{
	const json_t *thread = report_lead_thread(report);
	const char *name = member_text(thread, "name", NULL), *role = "Thread";

	if (!thread)
		return;
	if (member_is_true(thread, "crashed"))
		role = report_is_kill(report) ? "Signalled thread" : "Crashed thread";
	else if (member_is_true(thread, "main"))
		role = "Main thread";

	page_end_line(page);
	page_add(page, STYLE_TITLE, "%s%s", role, name ? " " : "");
	if (name)
		page_add_quoted(page, name);
	page_add_thread_ids(page, thread);
	page_add_thread_facts(page, thread);
	if (member_is_true(json_array_get(json_object_get(thread, "frames"), 0), "from_exception"))
		page_add(page, STYLE_PLAIN, ", where the exception was thrown");
	page_end_line(page);
	page_add_thread_ties(page, thread);
	page_add_stack(page, report, thread, lead_limits(page));
	page_add_thread_events(page, report, thread);
	if (page->all)
		page_add_registers(page, thread);
}

static void page_add_family(struct page *page, const struct name_family *family, bool alone)
{
	page_add_fitted(page, STYLE_TITLE, family->label, PAGE_NAME_COLUMNS);
	if (!alone && family->count > 1)
		page_add(page, STYLE_PLAIN, " (%s)", units_count(family->count).text);
}

static void page_add_group_names(struct page *page, const struct thread_group *group, size_t max)
{
	cleanup(name_families_deinit) name_family_vec families = { 0 };
	size_t left = group->threads.count;

	name_families_find(group, &families);
	for (size_t i = 0; i < families.count; i++) {
		const struct name_family *family = &families.items[i];

		if (i == max || (i > 0 && page->column > PAGE_COLUMNS - PAGE_NAME_COLUMNS - 24)) {
			page_add(page, STYLE_PLAIN, " and %s more", units_count(left).text);
			return;
		}
		page_add(page, STYLE_PLAIN, "%s", i > 0 ? ", " : "");
		page_add_family(page, family, families.count == 1);
		left -= family->count;
	}
}

static void page_start_group(struct page *page, const struct thread_group *group)
{
	size_t count = group->threads.count;

	page_add(page, STYLE_TITLE, "%s thread%s: ", units_count(count).text, plural(count));
}

/* What --all adds below a group's stack. */
static void page_add_group_members(struct page *page, const struct thread_group *group)
{
	for (size_t i = 0; page->all && i < group->threads.count; i++) {
		const json_t *thread = group->threads.items[i];

		if (group->threads.count > 1) {
			page_pad(page, 2);
			page_add_thread(page, thread);
			page_add_thread_facts(page, thread);
			page_end_line(page);
		}
		page_add_registers(page, thread);
	}
}

static void page_add_group(struct page *page, const json_t *report,
			   const struct thread_group *group)
{
	page_end_line(page);
	page_start_group(page, group);
	if (group->threads.count == 1) {
		page_add_thread(page, group->threads.items[0]);
		page_add_thread_facts(page, group->threads.items[0]);
	} else {
		page_add_group_names(page, group, NAMES_MAX);
	}
	page_end_line(page);
	page_add_group_ties(page, group);
	page_add_stack(page, report, group->threads.items[0], group_limits);
	page_add_group_members(page, group);
}

static void page_add_group_line(struct page *page, const json_t *report,
				const struct thread_group *group)
{
	const json_t *frames = json_object_get(group->threads.items[0], "frames");
	const json_t *frame = json_array_get(frames, frames_find_culprit(frames));

	page_start_group(page, group);
	page_add_group_names(page, group, 1);
	if (frame && page->column + 16 < PAGE_COLUMNS) {
		cleanup(freep) char *function = frame_brief(report, frame);

		page_add(page, STYLE_PLAIN, ", in ");
		page_add_fitted(page, STYLE_PLAIN, function, PAGE_COLUMNS - page->column);
	}
	page_end_line(page);
}

void page_add_other_threads(struct page *page, const json_t *report)
{
	cleanup(thread_groups_deinit) thread_group_vec groups = { 0 };
	const json_t *threads = json_object_get(report, "threads");

	thread_groups_find(report, report_lead_thread(report), &groups);
	if (!groups.count)
		return;

	size_t left = json_array_size(threads) - 1, shown = 0;
	page_end_line(page);
	page_add(page, STYLE_TITLE, "%s other thread%s", units_count(left).text,
		 left == 1 ? "" : "s, grouped by stack");
	page_end_line(page);

	for (; shown < groups.count && (page->all || shown < 2 * GROUPS_IN_FULL); shown++) {
		if (!page->all && shown == GROUPS_IN_FULL)
			page_end_line(page);
		if (page->all || shown < GROUPS_IN_FULL)
			page_add_group(page, report, &groups.items[shown]);
		else
			page_add_group_line(page, report, &groups.items[shown]);
		left -= groups.items[shown].threads.count;
	}
	if (shown < groups.count) {
		page_add(page, STYLE_FAINT, "... %s more thread%s; --all shows every stack",
			 units_count(left).text, plural(left));
		page_end_line(page);
	}
}

static void page_add_every_name(struct page *page, const struct thread_group *group)
{
	cleanup(name_families_deinit) name_family_vec families = { 0 };
	size_t indent = page->column;

	name_families_find(group, &families);
	vec_foreach(family, &families) {
		if (family != families.items) {
			page_add(page, STYLE_PLAIN, ",");
			page_wrap(page, page_width(family->label) + strlen(" (1,000)"), indent);
		}
		page_add_family(page, family, families.count == 1);
	}
}

static void page_add_group_tids(struct page *page, const struct thread_group *group)
{
	uint64_t tid;

	page_add(page, STYLE_PLAIN, "  tids");
	for (size_t i = 0; i < group->threads.count && i < TIDS_MAX; i++)
		if (member_count(group->threads.items[i], "tid", &tid))
			page_add(page, STYLE_PLAIN, " %" PRIu64, tid);
	if (group->threads.count > TIDS_MAX)
		page_add(page, STYLE_FAINT, " ...");
}

static void page_add_snapshot_group(struct page *page, const json_t *report,
				    const struct thread_group *group)
{
	page_end_line(page);
	page_start_group(page, group);
	if (group->threads.count == 1) {
		page_add_thread(page, group->threads.items[0]);
	} else {
		page_add_every_name(page, group);
		page_end_line(page);
		page_add_group_tids(page, group);
	}
	page_end_line(page);
	page_add_group_status(page, report, group);
	page_add_group_ties(page, group);
	page_add_stack(page, report, group->threads.items[0], snapshot_limits);
	page_add_group_members(page, group);
}

void page_add_all_threads(struct page *page, const json_t *report)
{
	cleanup(thread_groups_deinit) thread_group_vec groups = { 0 };

	thread_groups_find(report, NULL, &groups);
	vec_foreach(group, &groups)
		page_add_snapshot_group(page, report, group);
}

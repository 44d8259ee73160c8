#include "report/text_threads.h"

#include <inttypes.h>

#include "report/culprit.h"
#include "report/query.h"
#include "report/text_frames.h"
#include "report/text_units.h"
#include "report/thread_groups.h"

enum {
	LEAD_WHOLE = 40,
	LEAD_INNER_MIN = 8,
	LEAD_OUTER = 5,
	/* Past these many groups, each gets one line; past as many again, they are only counted. */
	GROUPS_IN_FULL = 20,
	NAMES_MAX = 3,
	NAME_COLUMNS = 40,
	REGISTERS_A_LINE = 4,
	REGISTER_COLUMNS = 24,
};

static const struct stack_limits group_limits = { .whole = 20, .inner = 14, .outer = 4 };

static void page_add_thread_facts(struct page *page, const json_t *thread)
{
	static const char *const states[] = { "state", "runtime_state" };
	const char *syscall = member_text(thread, "syscall", NULL);
	uint64_t number;

	if (member_count(thread, "tid", &number))
		page_add(page, STYLE_PLAIN, ", tid %" PRIu64, number);
	if (member_count(thread, "ns_tid", &number))
		page_add(page, STYLE_PLAIN, " (%" PRIu64 " in its container)", number);
	for (size_t i = 0; page->all && i < ARRAY_SIZE(states); i++)
		if (member_text(thread, states[i], NULL))
			page_add(page, STYLE_PLAIN, ", %s", member_text(thread, states[i], ""));
	if (syscall)
		page_add(page, STYLE_PLAIN, ", in %s", syscall);
	if (page->all && member_count(thread, "cpu_ns", &number))
		page_add(page, STYLE_PLAIN, ", %s of CPU", units_duration(number / 1000).text);
}

static void page_add_thread_name(struct page *page, const char *name)
{
	page_add(page, STYLE_TITLE, "\"");
	page_add_fitted(page, STYLE_TITLE, name, NAME_COLUMNS);
	page_add(page, STYLE_TITLE, "\"");
}

static void page_add_thread(struct page *page, const json_t *thread)
{
	const char *name = member_text(thread, "name", NULL);

	if (name)
		page_add_thread_name(page, name);
	else
		page_add(page, STYLE_TITLE, "(no name)");
	if (member_is_true(thread, "main"))
		page_add(page, STYLE_PLAIN, ", the main thread");
	page_add_thread_facts(page, thread);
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
		page_add_thread_name(page, name);
	page_add_thread_facts(page, thread);
	if (member_is_true(json_array_get(json_object_get(thread, "frames"), 0), "from_exception"))
		page_add(page, STYLE_PLAIN, ", where the exception was thrown");
	page_end_line(page);
	page_add_stack(page, report, thread, lead_limits(page));
	if (page->all)
		page_add_registers(page, thread);
}

static void page_add_group_names(struct page *page, const struct thread_group *group, size_t max)
{
	cleanup(name_families_deinit) name_family_vec families = { 0 };
	size_t left = group->threads.count;

	name_families_find(group, &families);
	for (size_t i = 0; i < families.count; i++) {
		const struct name_family *family = &families.items[i];

		if (i == max || (i > 0 && page->column > PAGE_COLUMNS - NAME_COLUMNS - 24)) {
			page_add(page, STYLE_PLAIN, " and %s more", units_count(left).text);
			return;
		}
		page_add(page, STYLE_PLAIN, "%s", i > 0 ? ", " : "");
		page_add_fitted(page, STYLE_TITLE, family->label, NAME_COLUMNS);
		if (families.count > 1 && family->count > 1)
			page_add(page, STYLE_PLAIN, " (%s)", units_count(family->count).text);
		left -= family->count;
	}
}

static void page_add_group_title(struct page *page, const struct thread_group *group)
{
	size_t count = group->threads.count;

	page_add(page, STYLE_TITLE, "%s thread%s: ", units_count(count).text, plural(count));
	if (count == 1)
		page_add_thread(page, group->threads.items[0]);
	else
		page_add_group_names(page, group, NAMES_MAX);
}

static void page_add_group(struct page *page, const json_t *report,
			   const struct thread_group *group)
{
	page_end_line(page);
	page_add_group_title(page, group);
	page_end_line(page);
	page_add_stack(page, report, group->threads.items[0], group_limits);
	if (!page->all)
		return;
	for (size_t i = 0; i < group->threads.count; i++) {
		const json_t *thread = group->threads.items[i];

		if (group->threads.count > 1) {
			page_pad(page, 2);
			page_add_thread(page, thread);
			page_end_line(page);
		}
		page_add_registers(page, thread);
	}
}

static void page_add_group_line(struct page *page, const json_t *report,
				const struct thread_group *group)
{
	const json_t *frames = json_object_get(group->threads.items[0], "frames");
	const json_t *frame = json_array_get(frames, frames_find_culprit(frames));
	size_t count = group->threads.count;

	page_add(page, STYLE_TITLE, "%s thread%s: ", units_count(count).text, plural(count));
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

	thread_groups_find(threads, report_lead_thread(report), &groups);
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

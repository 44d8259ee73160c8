/* The counters of the chosen process, with their rates. */
#include "counters/sheet.h"
#include "top/desk.h"
#include "top/pager.h"

#define FIXED_LINES 2

struct counters {
	struct pager pager;
	struct reading *reading, *earlier;
};

static void page_add_counters(struct page *page, const struct counters *counters, const char *query)
{
	struct counter_set *set = counters->reading->set;
	pattern_list patterns = { &query, *query != '\0', 1 };
	cleanup(sheet_freep) struct sheet *sheet = sheet_new(set, &patterns, false);

	if (!set->all.count)
		page_add(page, STYLE_WARNING, "It has no counters: %s.",
			 set->lack ?: "its runtime has registered none");
	else if (*query && !pattern_finds(query, set))
		page_add(page, STYLE_WARNING, "No counter matches.");
	else
		sheet_print_table(sheet, counters->reading, counters->earlier, page);
}

static bool counters_draw(void *state, struct desk *desk, size_t top, size_t height)
{
	const struct board_entry *entry = desk_chosen_entry(desk);
	struct counters *counters = state;

	if (entry && entry->reading != counters->reading) {
		reading_unref(counters->earlier);
		counters->earlier = counters->reading;
		counters->reading = reading_ref(entry->reading);
	}
	if (!counters->reading)
		return false;

	const struct counter_set *set = counters->reading->set;
	struct page *page = pager_begin(&counters->pager);
	page_add(page, STYLE_TITLE, "%s, pid %u", set->service, counters->reading->pid);
	if (*desk->query)
		page_add(page, STYLE_PLAIN, ", matching '%s'", desk->query);
	if (!entry || entry->state != STATE_RUNNING) {
		page_add(page, STYLE_WARNING, "; %s, and these are its last values",
			 entry && entry->state == STATE_STALLED ? "its memory does not answer"
								: "it has ended");
		reading_unref(take_ptr(counters->earlier));
	} else if (set->lack && set->all.count) {
		page_add(page, STYLE_WARNING, "; %s", set->lack);
	}
	page_end_line(page);
	page_add_counters(page, counters, desk->query);
	pager_end(&counters->pager);
	pager_draw(&counters->pager, top, height, FIXED_LINES);
	return false;
}

static void counters_take_key(void *state, struct desk *desk, int key, size_t height)
{
	(void)desk;
	pager_take_key(&((struct counters *)state)->pager, key, height);
}

static void counters_take_query(void *state, struct desk *desk, bool is_whole)
{
	(void)desk, (void)is_whole;
	((struct counters *)state)->pager.first = 0;
}

static void counters_close(void *state)
{
	struct counters *counters = state;

	pager_deinit(&counters->pager);
	reading_unref(counters->reading);
	reading_unref(counters->earlier);
}

const struct view counters_view = {
	.name = "counters",
	.keys = "arrows scroll  / select by name  t threads  q back",
	.state_size = sizeof(struct counters),
	.draw = counters_draw,
	.take_key = counters_take_key,
	.take_query = counters_take_query,
	.close = counters_close,
};

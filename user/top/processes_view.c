/* The table of processes, above the trends of the chosen one. */
#include <sys/param.h>

#include "top/desk.h"
#include "top/pager.h"
#include "top/screen.h"
#include "top/trends.h"

#define TABLE_ROWS_MIN 6 /* in a lower window there are no trends */

struct processes {
	size_t first; /* of the rows that are seen */
};

/* The place of the chosen process, or else of the first. */
static size_t desk_chosen_place(const struct desk *desk)
{
	vec_foreach(row, &desk->table.rows)
		if (desk->has_chosen && row->entry->key == desk->chosen)
			return row - desk->table.rows.items;
	return 0;
}

static size_t trends_height(size_t height)
{
	return height > TABLE_ROWS_MIN + TRENDS_LINES ? TRENDS_LINES + 1 : 0;
}

static size_t rows_height(size_t height)
{
	return MAX(height - trends_height(height), 2) - 1;
}

static const char *desk_why_empty(const struct desk *desk)
{
	if (!desk_is_ready(desk))
		return "Looking for processes...";
	return desk->census
		       ? "No Mono, HotSpot or .NET process is running. One that starts will appear."
		       : "The processes have ended.";
}

static void draw_trends(struct desk *desk, const struct board_entry *entry, size_t top)
{
	cleanup(pager_deinit) struct pager pager = { 0 };

	trends_print(desk->board, entry, screen_width(), screen_has_blocks(), pager_begin(&pager));
	pager_end(&pager);
	pager_draw(&pager, top, TRENDS_LINES, 0);
}

static bool processes_draw(void *state, struct desk *desk, size_t top, size_t height)
{
	cleanup(pager_deinit) struct pager pager = { 0 };
	struct processes *processes = state;
	const struct table *table = &desk->table;
	size_t place = desk_chosen_place(desk), seen = MIN(rows_height(height), table->rows.count);
	struct page *page = pager_begin(&pager);

	processes->first = MIN(MIN(processes->first, place), table->rows.count - seen);
	processes->first = MAX(processes->first + seen, place + (seen > 0)) - seen;
	table_print_head(table, screen_width(), page);
	for (size_t i = 0; i < seen; i++)
		table_print_row(table, &table->rows.items[processes->first + i], screen_width(),
				page);
	if (!seen)
		page_add(page, STYLE_FAINT, "%s", desk_why_empty(desk));
	pager_end(&pager);
	for (size_t i = 0; i < pager.lines.count; i++)
		screen_put(top + i, pager.lines.items[i], 0,
			   seen && i == 1 + place - processes->first);

	const struct board_entry *entry = seen ? table->rows.items[place].entry : NULL;
	desk->chosen = entry ? entry->key : 0;
	if (entry && trends_height(height))
		draw_trends(desk, entry, top + height - TRENDS_LINES);
	return false;
}

static void processes_take_key(void *state, struct desk *desk, int key, size_t height)
{
	size_t count = desk->table.rows.count;
	size_t place = place_after_key(desk_chosen_place(desk), count, key, rows_height(height));
	int step = (key == INPUT_RIGHT || key == '>') - (key == INPUT_LEFT || key == '<');

	(void)state;
	if (count && place != desk_chosen_place(desk)) {
		desk->chosen = desk->table.rows.items[place].entry->key;
		desk->has_chosen = true;
	}
	if (step)
		desk->order = (struct order){ .column = (desk->order.column + COLUMN_COUNT + step) %
							COLUMN_COUNT };
	desk->order.is_reversed ^= key == 'r';
}

const struct view processes_view = {
	.name = "processes",
	.keys = "up/down choose  < > sort  r reverse  c counters  t threads  x crashes  q quit",
	.state_size = sizeof(struct processes),
	.draw = processes_draw,
	.take_key = processes_take_key,
};

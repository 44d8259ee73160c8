#include "top/desk.h"

#include <string.h>
#include <sys/param.h>
#include <unistr.h>

#include "base/clock.h"
#include "base/units.h"
#include "top/pager.h"
#include "top/screen.h"

#define SOON_MS 100
#define SAMPLED_NS (50 * NS_PER_MS) /* into each second, when the board has its samples */
#define OUTER_ROWS 2

struct session {
	struct desk *desk;
	const struct view *view;
	void *state;
	bool is_typing;
};

const struct board_entry *desk_chosen_entry(const struct desk *desk)
{
	vec_foreach(entry, &desk->table.entries)
		if (entry->key == desk->chosen)
			return entry;
	return NULL;
}

bool desk_is_ready(const struct desk *desk)
{
	return (!desk->census || census_is_ready(desk->census)) && board_is_listed(desk->board);
}

static void session_deinit(struct session *session)
{
	if (session->view && session->view->close)
		session->view->close(session->state);
	free(session->state);
}

static void session_open(struct session *session, const struct view *view)
{
	session_deinit(session);
	session->view = view;
	session->state = xzalloc(view->state_size);
	*session->desk->query = '\0';
}

static size_t inner_height(void)
{
	return MAX(screen_height(), OUTER_ROWS) - OUTER_ROWS;
}

static void page_add_heading(struct page *page, const struct session *session)
{
	const struct desk *desk = session->desk;
	uint32_t silent = desk->census ? census_find_silent(desk->census) : 0;
	size_t living = 0;

	vec_foreach(entry, &desk->table.entries)
		living += entry->state != STATE_ENDED;
	page_add(page, STYLE_TITLE, "jitscope top: %s", session->view->name);
	page_add(page, STYLE_FAINT, "  %s  %zu running", units_time(time(NULL), "%T UTC").text,
		 living);
	if (living >= BOARD_PROCESSES_MAX)
		page_add(page, STYLE_WARNING, "; no more are read");
	if (silent)
		page_add(page, STYLE_WARNING, "; process %u does not answer", silent);
	page_end_line(page);
}

static void page_add_footing(struct page *page, const struct session *session)
{
	const struct desk *desk = session->desk;

	if (session->is_typing)
		page_add(page, STYLE_TITLE, "/%s_", desk->query);
	else if (desk->notice)
		page_add(page, STYLE_WARNING, "%s", desk->notice);
	else
		page_add(page, STYLE_FAINT, "%s", session->view->keys);
	page_end_line(page);
}

/* Returns the milliseconds until the screen is out of date. */
static int session_draw(struct session *session)
{
	cleanup(pager_deinit) struct pager frame = { 0 };
	struct desk *desk = session->desk;
	bool is_ready = desk_is_ready(desk);

	if (desk->census)
		census_step(desk->census);
	table_deinit(&desk->table);
	table_init(desk->board, desk->service, desk->order, &desk->table);
	screen_clear();

	bool is_due_soon = session->view->draw(session->state, desk, 1, inner_height());
	struct page *page = pager_begin(&frame);
	page_add_heading(page, session);
	page_add_footing(page, session);
	pager_end(&frame);
	screen_put(0, frame.lines.items[0], 0, false);
	screen_put(inner_height() + 1, frame.lines.items[1], 0, false);
	if (is_due_soon || !is_ready)
		return SOON_MS;
	return (int)((NS_PER_S - (clock_now_ns() - SAMPLED_NS) % NS_PER_S) / NS_PER_MS) + 1;
}

static void session_type(struct session *session, int key)
{
	uint8_t *query = (uint8_t *)session->desk->query;
	size_t length = u8_strlen(query);
	ucs4_t last;

	if (key == INPUT_ESCAPE)
		length = 0;
	else if (key == INPUT_ERASE && length)
		length = u8_prev(&last, query + length, query) - query;
	else if (key >= ' ')
		length +=
			MAX(u8_uctomb(query + length, key, (ptrdiff_t)(QUERY_MAX - 1 - length)), 0);
	query[length] = '\0';
	session->is_typing = key != INPUT_ESCAPE && key != INPUT_ENTER;
	session->view->take_query(session->state, session->desk, key == INPUT_ENTER);
}

/* False if the user leaves. */
static bool session_take_key(struct session *session, int key)
{
	struct desk *desk = session->desk;
	bool is_home = session->view == &processes_view;

	desk->notice = NULL;
	if (session->is_typing) {
		session_type(session, key);
	} else if (key == 'q' && is_home) {
		return false;
	} else if (key == 'q' || key == INPUT_ESCAPE) {
		session_open(session, &processes_view);
	} else if (key == 'c' || key == 't' || (key == INPUT_ENTER && is_home)) {
		desk->has_chosen = desk_chosen_entry(desk);
		if (desk->has_chosen)
			session_open(session, key == 't' ? &threads_view : &counters_view);
		else
			desk->notice = "No process is chosen.";
	} else if (key == 'x') {
		session_open(session, &crashes_view);
	} else if (key == '/' && session->view->take_query) {
		*desk->query = '\0';
		session_type(session, 0);
	} else {
		session->view->take_key(session->state, desk, key, inner_height());
	}
	return true;
}

int desk_run(struct desk *desk)
{
	cleanup(session_deinit) struct session session = { .desk = desk };
	int err = screen_open(), key = INPUT_NONE;

	if (err)
		return err;
	session_open(&session, &processes_view);
	while (key != INPUT_END && (key == INPUT_NONE || session_take_key(&session, key)))
		key = screen_await_key(session_draw(&session));
	screen_close();
	table_deinit(&desk->table);
	return 0;
}

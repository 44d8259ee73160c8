/* The stored reports, newest first. */
#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "report/store.h"
#include "report/summary.h"
#include "top/desk.h"
#include "top/pager.h"

static void page_add_crashes(struct page *page, const char *dir)
{
	cleanup(store_freep) struct store *store = NULL;
	cleanup(json_decrefp) json_t *all = NULL, *newest = json_array();
	size_t unreadable = 0;
	int err = access(dir, R_OK) ? -errno : store_open(dir, false, &store);

	if (!err) {
		store_silence(store);
		err = store_list(store, &all, &unreadable);
	}
	for (size_t i = json_array_size(all); i > 0; i--)
		json_array_append(newest, json_array_get(all, i - 1));
	if (err && err != -ENOENT)
		page_add(page, STYLE_WARNING, "The reports in %s cannot be listed: %s", dir,
			 strerror(-err));
	else if (!json_array_size(newest))
		page_add(page, STYLE_FAINT, "No reports in %s; 'jitscope watch' stores them.", dir);
	else
		page_add(page, STYLE_FAINT, "In %s; 'jitscope crashes show ID' prints one.", dir);
	if (unreadable)
		page_add(page, STYLE_WARNING, " %zu file%s cannot be read.", unreadable,
			 plural(unreadable));
	page_end_line(page);
	if (json_array_size(newest))
		summaries_print_text(page->out, newest, true);
}

static bool crashes_draw(void *state, struct desk *desk, size_t top, size_t height)
{
	struct pager *pager = state;

	if (!pager->text) {
		page_add_crashes(pager_begin(pager), desk->dir);
		pager_end(pager);
	}
	pager_draw(pager, top, height, 2);
	return false;
}

static void crashes_take_key(void *state, struct desk *desk, int key, size_t height)
{
	(void)desk;
	pager_take_key(state, key, height);
}

static void crashes_close(void *state)
{
	pager_deinit(state);
}

const struct view crashes_view = {
	.name = "crashes",
	.keys = "arrows scroll  x list again  q back",
	.state_size = sizeof(struct pager),
	.draw = crashes_draw,
	.take_key = crashes_take_key,
	.close = crashes_close,
};

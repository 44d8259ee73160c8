#include "top/pager.h"

#include <string.h>
#include <sys/param.h>

#include "top/screen.h"

#define SIDE_STEP 16

void pager_deinit(struct pager *pager)
{
	free(pager->text);
	vec_deinit(&pager->lines);
	*pager = (struct pager){ 0 };
}

struct page *pager_begin(struct pager *pager)
{
	free(take_ptr(pager->text));
	pager->lines.count = 0;
	pager->page = (struct page){ .out = must_alloc(open_memstream(&pager->text, &pager->size)),
				     .colour = true,
				     .all = true };
	return &pager->page;
}

void pager_end(struct pager *pager)
{
	fclose(take_ptr(pager->page.out));
	for (char *rest = must_alloc(pager->text); rest && *rest;)
		vec_push(&pager->lines, strsep(&rest, "\n"));
}

void pager_draw(struct pager *pager, size_t top, size_t height, size_t fixed)
{
	for (size_t row = 0; row < height; row++) {
		size_t line = row < fixed ? row : pager->first + row;

		if (line < pager->lines.count)
			screen_put(top + row, pager->lines.items[line], pager->skipped, false);
	}
}

size_t place_after_key(size_t place, size_t count, int key, size_t height)
{
	size_t last = MAX(count, 1) - 1, leap = MAX(height, 2) - 1;

	switch (key) {
	case INPUT_UP:
	case 'k':
		return place - MIN(place, 1);
	case INPUT_DOWN:
	case 'j':
		return MIN(place + 1, last);
	case INPUT_PAGE_UP:
		return place - MIN(place, leap);
	case INPUT_PAGE_DOWN:
	case ' ':
		return MIN(place + leap, last);
	case INPUT_FIRST:
		return 0;
	case INPUT_LAST:
		return last;
	default:
		return place;
	}
}

void pager_take_key(struct pager *pager, int key, size_t height)
{
	size_t places = MAX(pager->lines.count, height) - height + 1;

	/* A search may have gone past the last screenful. */
	pager->first = place_after_key(pager->first, MAX(places, pager->first + 1), key, height);
	if (key == INPUT_LEFT)
		pager->skipped -= MIN(pager->skipped, SIDE_STEP);
	if (key == INPUT_RIGHT)
		pager->skipped += SIDE_STEP;
}

bool pager_find(struct pager *pager, const char *text)
{
	for (size_t i = 1; i <= pager->lines.count; i++) {
		size_t line = (pager->first + i) % pager->lines.count;

		if (strcasestr(pager->lines.items[line], text)) {
			pager->first = line;
			return true;
		}
	}
	return false;
}

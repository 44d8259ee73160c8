/* Text that is written through a page, and then shown a screenful at a time. */
#pragma once

#include "base/vec.h"
#include "report/text_page.h"

/* A zeroed one is empty. */
struct pager {
	struct page page;
	char *text;
	size_t size;
	VEC(char *) lines;
	size_t first, skipped; /* lines above the window, and columns to its left */
};

void pager_deinit(struct pager *pager);

/* What is written to the page until pager_end() replaces the text. The window stays where it is. */
struct page *pager_begin(struct pager *pager);
void pager_end(struct pager *pager);

/* `fixed` lines at the start do not scroll. */
void pager_draw(struct pager *pager, size_t top, size_t height, size_t fixed);

/* Moves the window if it is a key that does. */
void pager_take_key(struct pager *pager, int key, size_t height);

/* Moves it to the next line that holds `text`, in either letter case. False if none does. */
bool pager_find(struct pager *pager, const char *text);

/* Where that key moves a place among `count` lines, of which `height` are seen. */
size_t place_after_key(size_t place, size_t count, int key, size_t height);

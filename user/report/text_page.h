/* Where all text output goes: it is made safe for a terminal, and its position is tracked. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
	PAGE_COLUMNS = 100,
	PAGE_LINES = 24,
	PAGE_LABEL_COLUMNS = 7,
	PAGE_NAME_COLUMNS = 40, /* of a thread's name */
};

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_ALARM,
	STYLE_WARNING,
	STYLE_MANAGED,
	STYLE_FAINT,
};

struct page {
	FILE *out;
	bool colour;
	bool all; /* abridge nothing */
	size_t line;
	size_t column;
	const char *separator; /* what page_item() puts before the next item */
};

/* Adds to the current line. The result is escaped, so a newline in it does not end the line. */
void page_add(struct page *page, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Adds `text`, cut to `width` columns unless the page shows all. */
void page_add_fitted(struct page *page, enum style style, const char *text, size_t width);

/* Adds a thread's name, in quotes. */
void page_add_quoted(struct page *page, const char *name);

/* Adds a space, or starts a line at `indent` if `width` more columns would pass the right edge. */
void page_wrap(struct page *page, size_t width, size_t indent);

/* True, after a line that counts the rest, if item `index` of `count` is past `max`. */
bool page_abridge(struct page *page, size_t index, size_t max, size_t count, const char *noun);

/* Adds spaces up to `column`, if the line has not reached it. */
void page_pad(struct page *page, size_t column);
void page_end_line(struct page *page);

/* Starts a line of a label and items. The items are joined by `separator`. */
void page_label(struct page *page, const char *label, const char *separator);
/* Adds an item; one that would pass the right edge starts an indented line. */
void page_item(struct page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The columns that `text` takes once it is escaped. */
size_t page_width(const char *text);

/* `text`, escaped, with "..." for its middle if it is wider than `width`; malloc'ed. */
char *page_fit(const char *text, size_t width);

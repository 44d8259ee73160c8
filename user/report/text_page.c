#include "report/text_page.h"

#include <stdarg.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define ELLIPSIS "..."

static const char *const style_codes[] = {
	[STYLE_TITLE] = "1",	[STYLE_ALARM] = "1;31", [STYLE_WARNING] = "33",
	[STYLE_MANAGED] = "36", [STYLE_FAINT] = "2",
};

static size_t safe_width(const char *safe)
{
	return u8_strwidth((const uint8_t *)safe, "UTF-8");
}

static char *format_safely(const char *format, va_list args)
{
	char *text;
	int length = vasprintf(&text, format, args);
	cleanup(freep) char *raw = must_alloc(length < 0 ? NULL : text);

	return text_for_terminal(raw);
}

void page_add(struct page *page, enum style style, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	cleanup(freep) char *safe = format_safely(format, args);
	va_end(args);

	if (page->colour && style != STYLE_PLAIN)
		fprintf(page->out, "\033[%sm%s\033[0m", style_codes[style], safe);
	else
		fputs(safe, page->out);
	page->column += safe_width(safe);
}

void page_add_fitted(struct page *page, enum style style, const char *text, size_t width)
{
	cleanup(freep) char *fitted = page->all ? NULL : page_fit(text, width);

	page_add(page, style, "%s", fitted ?: text);
}

void page_add_quoted(struct page *page, const char *name)
{
	page_add(page, STYLE_TITLE, "\"");
	page_add_fitted(page, STYLE_TITLE, name, PAGE_NAME_COLUMNS);
	page_add(page, STYLE_TITLE, "\"");
}

void page_wrap(struct page *page, size_t width, size_t indent)
{
	bool fits = page->column + 1 + width < PAGE_COLUMNS;

	if (!fits)
		page_end_line(page);
	page_pad(page, fits ? page->column + 1 : indent);
}

bool page_abridge(struct page *page, size_t index, size_t max, size_t count, const char *noun)
{
	if (page->all || index < max)
		return false;
	page_add(page, STYLE_FAINT, "... %s more %s%s; --all shows them",
		 units_count(count - index).text, noun, plural(count - index));
	page_end_line(page);
	return true;
}

void page_pad(struct page *page, size_t column)
{
	for (; page->column < column; page->column++)
		fputc(' ', page->out);
}

void page_end_line(struct page *page)
{
	fputc('\n', page->out);
	page->line++;
	page->column = 0;
}

void page_label(struct page *page, const char *label, const char *separator)
{
	page_add(page, STYLE_TITLE, "%s", label);
	page->separator = separator;
}

void page_item(struct page *page, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	cleanup(freep) char *safe = format_safely(format, args);
	va_end(args);

	if (page->column > PAGE_LABEL_COLUMNS) {
		page_add(page, STYLE_PLAIN, "%s", page->separator);
		page_wrap(page, safe_width(safe), PAGE_LABEL_COLUMNS);
	}
	page_pad(page, PAGE_LABEL_COLUMNS);
	page_add_fitted(page, STYLE_PLAIN, safe, PAGE_COLUMNS - PAGE_LABEL_COLUMNS - 1);
}

size_t page_width(const char *text)
{
	cleanup(freep) char *safe = text_for_terminal(text);

	return safe_width(safe);
}

/* Moves from `at` past as many characters as fit in `width`. */
static const uint8_t *skip_columns(const uint8_t *at, size_t width)
{
	ucs4_t character;

	for (const uint8_t *next; (next = u8_next(&character, at)); at = next) {
		int columns = uc_width(character, "UTF-8");

		if (columns > 0 && (size_t)columns > width)
			break;
		width -= columns > 0 ? columns : 0;
	}
	return at;
}

char *page_fit(const char *text, size_t width)
{
	cleanup(freep) char *safe = text_for_terminal(text);
	size_t full = safe_width(safe);

	if (full <= width)
		return take_ptr(safe);

	size_t kept = width > strlen(ELLIPSIS) ? width - strlen(ELLIPSIS) : 0, tail = kept / 2;
	const char *head_end = (const char *)skip_columns((const uint8_t *)safe, kept - tail);
	const uint8_t *tail_start = skip_columns((const uint8_t *)safe, full - tail);

	/* The cut fell inside a character two columns wide. */
	if (safe_width((const char *)tail_start) > tail)
		tail_start = skip_columns(tail_start, 2);
	return xasprintf("%.*s" ELLIPSIS "%s", (int)(head_end - safe), safe, tail_start);
}

#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void text_grow(struct text *text, size_t added)
{
	text->is_cut |= text->size + added > EVENT_TEXT_MAX;
	text->size = text->is_cut ? EVENT_TEXT_MAX : text->size + added;
}

void text_init(struct text *text, const char *name)
{
	size_t size = strnlen(name, sizeof(text->bytes));

	memcpy(text->bytes, name, size);
	text->size = 0;
	text->is_cut = false;
	text_grow(text, size);
}

void text_add_break(struct text *text)
{
	text->bytes[text->size] = '\0';
	text_grow(text, 1);
}

void text_add(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	int size =
		vsnprintf(text->bytes + text->size, sizeof(text->bytes) - text->size, format, args);
	va_end(args);
	text_grow(text, size > 0 ? size : 0);
}

/* This is loaded into other programs, so it brings no library with it, not even for UTF-8. */
static void text_add_character(struct text *text, uint32_t code)
{
	int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	text_add(text, "%c", (more ? 0xff80 >> more : 0) | code >> 6 * more);
	while (more--)
		text_add(text, "%c", 0x80 | (code >> 6 * more & 0x3f));
}

void text_add_string(struct text *text, char quote, const uint16_t *units, size_t count,
		     size_t length)
{
	text_add(text, "%c", quote);
	for (size_t i = 0; i < count; i++) {
		uint32_t code = units[i];

		if (code >> 10 == 0x36 && i + 1 < count && units[i + 1] >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10 | (units[++i] & 0x3ff));
		if (code < ' ' || code >> 11 == 0x1b)
			text_add(text, "\\u%04x", code);
		else if (code == (uint32_t)quote || code == '\\')
			text_add(text, "\\%c", code);
		else
			text_add_character(text, code);
	}
	text_add(text, "%c%s", quote, count < length ? "..." : "");
}

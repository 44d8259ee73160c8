#include "base/text.h"

#include <stdbool.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#include "base/alloc.h"

enum {
	REPLACEMENT = 0xfffd,
	UTF8_MAX = 4,
	ESCAPE_MAX = 6, /* \u202e */
};

static size_t put_utf8(char *out, ucs4_t character)
{
	return u8_uctomb((uint8_t *)out, character, UTF8_MAX);
}

static bool steers_terminal(ucs4_t character)
{
	return uc_is_cntrl(character) || uc_is_property_bidi_control(character);
}

static char *recode(const char *bytes, bool escape)
{
	size_t size = strlen(bytes), used = 0;
	char *out = xzalloc(size * ESCAPE_MAX + UTF8_MAX + 1);

	for (size_t at = 0; at < size;) {
		ucs4_t character;

		at += u8_mbtouc(&character, (const uint8_t *)bytes + at, size - at);
		if (escape && steers_terminal(character))
			used += snprintf(out + used, ESCAPE_MAX + 1,
					 character < 0x100 ? "\\x%02x" : "\\u%04x", character);
		else
			used += put_utf8(out + used, character);
	}
	return out;
}

char *text_from_bytes(const char *bytes)
{
	return recode(bytes, false);
}

char *text_for_terminal(const char *bytes)
{
	return recode(bytes, true);
}

char *text_from_utf16(const uint16_t *units, size_t count)
{
	char *out = xzalloc(count * UTF8_MAX + 1);
	size_t used = 0;

	for (size_t at = 0; at < count;) {
		ucs4_t character;

		at += u16_mbtouc(&character, units + at, count - at);
		used += put_utf8(out + used, character ? character : REPLACEMENT);
	}
	return out;
}

void text_trim_end(char *text)
{
	for (size_t length = strlen(text); length && strchr(" \t\r\n", text[length - 1]);)
		text[--length] = '\0';
}

void text_dot_class_name(char *name)
{
	for (char *at = name; *at; at++) {
		if (*at == '/')
			*at = '.';
		/* A hidden class ends in its address. */
		else if (text_starts_with(at, "+0x"))
			*at = '/';
	}
}

uint32_t text_to_count(const char *text, uint32_t max)
{
	unsigned long number = strtoul(text, NULL, 10);

	return text[strspn(text, "0123456789")] || number > max ? 0 : number;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

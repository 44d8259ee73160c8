#include "base/redaction.h"

#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/strbuf.h"
#include "base/text.h"

static const char *const words[] = { "args", "messages", "paths", "names" };
static unsigned redacted;

static unsigned word_parse(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(word, words[i]))
			return 1U << i;
	return strcasecmp(word, "all") ? 0 : REDACT_ANY;
}

unsigned redaction_parse(const char *list)
{
	cleanup(freep) char *copy = xstrdup(list);
	unsigned kinds = 0;

	for (char *rest = copy, *word; (word = strsep(&rest, ", "));) {
		if (*word && !word_parse(word))
			return 0;
		kinds |= word_parse(word);
	}
	/* Paths and messages are made of names. */
	return kinds & REDACT_NAMES ? kinds | REDACT_PATHS | REDACT_MESSAGES : kinds;
}

void redaction_add(unsigned kinds)
{
	redacted |= kinds;
}

bool redacts(unsigned kinds)
{
	return redacted & kinds;
}

char *redaction_list(unsigned more)
{
	struct strbuf list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if ((redacted | more) >> i & 1)
			strbuf_add(&list, "%s%s", list.length ? "," : "", words[i]);
	return xstrdup(list.text);
}

char *redaction_service(const char *name)
{
	return redacts(REDACT_NAMES)
		       ? xasprintf("service-%08x", (uint32_t)XXH3_64bits(name, strlen(name)))
		       : xstrdup(name);
}

const char *redaction_path(const char *path)
{
	if (!path || redacts(REDACT_NAMES))
		return "a file";
	if (!redacts(REDACT_PATHS))
		return path;

	const char *name = text_basename(path), *backslash = strrchr(name, '\\');
	return backslash ? backslash + 1 : name;
}

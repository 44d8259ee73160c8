#include "report/redact.h"

#include <string.h>

#include "base/alloc.h"
#include "base/redaction.h"
#include "report/private.h"
#include "report/query.h"

static bool key_is_among(const char *key, const char *const *keys)
{
	while (*keys && strcmp(*keys, key) != 0)
		keys++;
	return *keys;
}

#define KEY_IS(key, ...) key_is_among(key, (const char *const[]){ __VA_ARGS__, NULL })

/* The others may hold a few words of any argument. */
static void registers_redact(json_t *registers)
{
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(registers, next, key, value)
		if (!KEY_IS(key, "ip", "sp"))
			json_object_del(registers, key);
}

/* Nothing tells where a path ends within a sentence, so such a sentence goes whole. */
static bool text_must_go(const char *key, const char *text, bool is_of_cause)
{
	return (redacts(REDACT_ARGS) && KEY_IS(key, "arguments")) ||
	       (redacts(REDACT_MESSAGES) && is_of_cause && KEY_IS(key, "message")) ||
	       (redacts(REDACT_PATHS) && strpbrk(text, "/\\") &&
		KEY_IS(key, "message", "unavailable", "reason", "counters_missing", "cgroup",
		       "arguments"));
}

static void value_redact(json_t *value, bool is_of_cause)
{
	const char *key;
	json_t *member;
	void *next;
	size_t i;

	json_array_foreach(value, i, member)
		value_redact(member, is_of_cause);
	json_object_foreach_safe(value, next, key, member) {
		const char *text = json_string_value(member);

		if (text && text_must_go(key, text, is_of_cause))
			json_object_del(value, key);
		else if (text && redacts(REDACT_PATHS) && KEY_IS(key, "exe", "path", "file"))
			json_string_set(member, redaction_path(text));
		else if (redacts(REDACT_ARGS) && KEY_IS(key, "registers"))
			registers_redact(member);
		else
			value_redact(member, is_of_cause || KEY_IS(key, "cause"));
	}
}

static void report_drop_names(json_t *report)
{
	const char *name = report_service(report);
	cleanup(freep) char *service = !name ? NULL
				       : member_is_true(report, "private")
					       ? xstrdup(name)
					       : redaction_service(name);

	report_make_private(report);
	json_set_text(json_object_get(report, "process"), "service", service);
}

void report_redact(json_t *report)
{
	if (!redacts(REDACT_ANY))
		return;

	cleanup(freep) char *list =
		redaction_list(redaction_parse(member_text(report, "redacted", "")));
	value_redact(report, false);
	if (redacts(REDACT_NAMES))
		report_drop_names(report);
	json_set_text(report, "redacted", list);
}

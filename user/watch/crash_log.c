#include "watch/crash_log.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/file.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "base/vec.h"
#include "report/digest.h"
#include "report/query.h"

#define MESSAGE_ID "7c1b6e0a94d54f0e8a3f5d2b6c9e4a17"
#define JOURNAL_SOCKET "/run/systemd/journal/socket"

typedef VEC(struct iovec) field_list;

enum log_format log_format_parse(const char *word)
{
	static const char *const words[] = {
		[LOG_TEXT] = "text", [LOG_JSON] = "json", [LOG_JOURNAL] = "journal"
	};

	for (enum log_format format = LOG_TEXT; format <= LOG_JOURNAL; format++)
		if (!strcasecmp(word, words[format]))
			return format;
	return LOG_DEFAULT;
}

static bool stderr_is_journal(void)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status))
		return false;

	cleanup(freep) char *own =
		xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return strcmp(getenv("JOURNAL_STREAM") ?: "", own) == 0;
}

/* It takes over the text. */
static void fields_add(field_list *fields, char *text)
{
	vec_push(fields, (struct iovec){ text, strlen(text) });
}

static void fields_add_member(field_list *fields, const char *key, const json_t *value)
{
	struct strbuf text = { 0 };
	const json_t *item;
	size_t i;

	strbuf_add(&text, "%s", strcmp(key, "message") ? "JITSCOPE_" : "");
	for (; *key; key++)
		strbuf_add(&text, "%c", toupper(*key));
	strbuf_add(&text, "=%s", json_string_value(value) ?: "");
	if (json_is_integer(value))
		strbuf_add(&text, "%lld", json_integer_value(value));
	json_array_foreach(value, i, item) {
		cleanup(freep) char *line = text_for_terminal(json_string_value(item));

		strbuf_add(&text, "%s%s", i ? "\n" : "", line);
	}
	fields_add(fields, xstrdup(text.text));
}

static int journal_send(json_t *digest)
{
	field_list fields = { 0 };
	const json_t *value;
	const char *key;

	/* With no journal, the library drops the entry and calls that success. */
	if (access(JOURNAL_SOCKET, F_OK))
		return -errno;
	fields_add(&fields, xstrdup("MESSAGE_ID=" MESSAGE_ID));
	fields_add(&fields, xstrdup("SYSLOG_IDENTIFIER=jitscope"));
	fields_add(&fields,
		   xasprintf("PRIORITY=%d",
			     member_equals(digest, "event", "crash") ? LOG_ERR : LOG_NOTICE));
	json_object_foreach(digest, key, value)
		fields_add_member(&fields, key, value);

	int err = sd_journal_sendv(fields.items, (int)fields.count);
	vec_foreach(field, &fields)
		free(field->iov_base);
	vec_deinit(&fields);
	return err;
}

static int line_print(const json_t *digest)
{
	cleanup(freep) char *text =
		must_alloc(json_dumps(digest, JSON_COMPACT | JSON_ENSURE_ASCII));
	cleanup(freep) char *line = xasprintf("%s\n", text);

	return file_write(STDOUT_FILENO, line, strlen(line));
}

bool crash_log_write(enum log_format format, const json_t *report, const char *path)
{
	if (format == LOG_TEXT || (format == LOG_DEFAULT && !stderr_is_journal()))
		return false;

	cleanup(json_decrefp) json_t *digest = report_digest(report, path);
	int err = format == LOG_JSON ? line_print(digest) : journal_send(digest);
	if (err)
		log_errno(err, "cannot write a report's entry to %s",
			  format == LOG_JSON ? "stdout" : "the journal");
	return !err && format != LOG_JSON;
}

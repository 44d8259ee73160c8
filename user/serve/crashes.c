#include "serve/crashes.h"

#include <errno.h>
#include <string.h>

#include "base/lock.h"
#include "report/redact.h"
#include "report/view.h"

#define LISTED_MAX 1000

static struct reply reply_with_list(struct site *site)
{
	cleanup(json_decrefp) json_t *all = NULL;
	size_t unreadable;
	int err = store_list(site->store, &all, &unreadable);

	if (err)
		return reply_with_error(MHD_HTTP_INTERNAL_SERVER_ERROR,
					"cannot list the reports: %s", strerror(-err));

	size_t total = json_array_size(all);
	json_t *newest = json_array();
	for (size_t i = 0; i < total && i < LISTED_MAX; i++) {
		json_array_append(newest, json_array_get(all, total - 1 - i));
		report_redact(json_array_get(newest, i));
	}
	return reply_with_json(json_pack("{sI sI so}", "total", (json_int_t)total, "unreadable",
					 (json_int_t)unreadable, "crashes", newest));
}

static struct reply reply_with_report(struct site *site, const char *id, bool as_text)
{
	cleanup(json_decrefp) json_t *report = NULL;
	struct text_options text = { 0 };
	int err = store_read(site->store, id, &report);
	struct body body;

	if (err == -ENOENT || err == -ENAMETOOLONG)
		return reply_with_error(MHD_HTTP_NOT_FOUND, "there is no report %s", id);
	if (err)
		return reply_with_error(
			MHD_HTTP_INTERNAL_SERVER_ERROR,
			"report %s cannot be read; 'jitscope crashes show' says why", id);
	/* It may have been stored without --redact. */
	report_redact(report);
	body_open(&body);
	if (as_text) {
		store_history(site->store, report, &text.history);
		report_print_text(body.out, report, &text);
	} else {
		json_dumpf(report, body.out, JSON_COMPACT | JSON_ENSURE_ASCII);
	}
	return reply_with_body(&body, as_text ? TYPE_TEXT : TYPE_JSON);
}

struct reply crashes_answer(struct site *site, const char *id, bool as_text)
{
	lock_scope(&site->store_lock);
	return *id ? reply_with_report(site, id, as_text) : reply_with_list(site);
}

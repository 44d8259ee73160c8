#include "report/digest.h"

#include <string.h>

#include "base/alloc.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/view.h"

/* Container runtimes split a line of over 16 KiB. */
#define FRAMES_MAX 8
#define TEXT_BYTES_MAX 300

static json_t *text_cut(const char *text)
{
	cleanup(freep) char *start = xasprintf("%.*s", TEXT_BYTES_MAX, text);
	cleanup(freep) char *valid = text_from_bytes(start);

	return json_sprintf("%s%s", valid, strlen(start) < strlen(text) ? "\u2026" : "");
}

static void digest_add(json_t *digest, const char *key, const char *text)
{
	if (text)
		json_object_set_new(digest, key, text_cut(text));
}

static json_t *frame_digest(const json_t *frame)
{
	const char *file = member_text(frame, "file", NULL);
	const char *module = member_text(frame, "module", NULL);
	struct strbuf text = { 0 };
	uint64_t line;

	strbuf_add(&text, "%s",
		   member_text(frame, "name",
			       member_text(frame, "token",
					   member_text(frame, "module_offset",
						       member_text(frame, "address", "")))));
	if (file && member_count(frame, "line", &line))
		strbuf_add(&text, " (%s:%ju)", text_basename(file), (uintmax_t)line);
	else if (module)
		strbuf_add(&text, " (%s)", module);
	return text_cut(text.text);
}

/* Those that only carry the death are left out, unless there are no others. */
static json_t *frames_digest(const json_t *frames)
{
	bool has_culprit = frames_find_culprit(frames) < json_array_size(frames);
	json_t *top = json_array();
	const json_t *frame;
	size_t i;

	json_array_foreach(frames, i, frame) {
		if (json_array_size(top) == FRAMES_MAX || member_equals(frame, "kind", "gap"))
			break;
		if (!has_culprit || frame_role(frame) != ROLE_PLUMBING)
			json_array_append_new(top, frame_digest(frame));
	}
	return top;
}

json_t *report_digest(const json_t *report, const char *path)
{
	static const char *const of_report[] = { "time", "host", "id", "fingerprint" };
	static const char *const of_process[] = { "unit",  "container_id", "container_name",
						  "image", "pod",	   "namespace" };
	const json_t *process = json_object_get(report, "process");
	const json_t *cause = json_object_get(report, "cause");
	cleanup(freep) char *headline = report_headline(report);
	json_t *digest = json_pack("{si ss}", "format", 1, "event",
				   report_is_snapshot(report) ? "snapshot" : "crash");

	digest_add(digest, "message", headline);
	for (size_t i = 0; i < ARRAY_SIZE(of_report); i++)
		digest_add(digest, of_report[i], member_text(report, of_report[i], NULL));
	digest_add(digest, "service", report_service(report));
	member_copy(digest, process, "pid");
	member_copy(digest, process, "exit_status");
	digest_add(digest, "runtime",
		   member_text(json_object_get(process, "runtime"), "name", NULL));
	for (size_t i = 0; i < ARRAY_SIZE(of_process); i++)
		digest_add(digest, of_process[i], member_text(process, of_process[i], NULL));
	digest_add(digest, "cause", member_text(cause, "kind", NULL));
	digest_add(digest, "signal", member_text(cause, "signal", NULL));
	digest_add(digest, "exception_type", member_text(cause, "exception_type", NULL));
	digest_add(digest, "cause_message", member_text(cause, "message", NULL));
	json_object_set_new(digest, "frames",
			    frames_digest(json_object_get(report_lead_thread(report), "frames")));
	json_set_text(digest, "report", path);
	return digest;
}

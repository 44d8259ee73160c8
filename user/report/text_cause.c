#include "report/text_cause.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "event/wording.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/text_frames.h"
#include "report/text_runtime.h"

enum {
	NAME_COLUMNS_MAX = 64
};

static const struct {
	const char *kind;
	const char *words;
} kinds[] = {
	{ "abort", "abort" },
	{ "assertion", "assertion failed" },
	{ "stack-overflow", "stack overflow" },
	{ "unhandled-exception", "unhandled exception" },
	{ "out-of-memory", "out of memory" },
	{ "oom-kill", "killed by the kernel for lack of memory" },
};

/* For signals whose address is an instruction's or absent, the code says more. */
static const struct {
	const char *code;
	const char *words;
} codes[] = {
	{ "FPE_INTDIV", "integer division by zero" },
	{ "ILL_ILLOPN", "illegal instruction" },
	{ "ILL_ILLOPC", "illegal instruction" },
};

static const char *kind_words(const json_t *cause)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (member_equals(cause, "kind", kinds[i].kind))
			return kinds[i].words;
	return member_text(cause, "kind", "unknown cause");
}

const char *cause_brief(const json_t *cause)
{
	const char *kind = member_text(cause, "kind", "-");
	const char *type = member_text(cause, "exception_type", NULL);

	if (type && strcmp(kind, "unhandled-exception") == 0) {
		const char *dot = memrchr(type, '.', strcspn(type, "<["));

		return dot ? dot + 1 : type;
	}
	if (strcmp(kind, "fault") == 0)
		return member_text(cause, "signal", kind);
	return kind;
}

static void add_name(struct strbuf *line, const char *name)
{
	cleanup(freep) char *fitted = page_fit(name, NAME_COLUMNS_MAX);

	strbuf_add(line, "%s", fitted);
}

static void add_function(struct strbuf *line, const json_t *report, const json_t *frame)
{
	cleanup(freep) char *name = frame_brief(report, frame);

	add_name(line, name);
}

static void add_fault(struct strbuf *line, const json_t *cause)
{
	const char *address = member_text(cause, "address", NULL);
	const char *access = member_text(cause, "access", NULL);

	strbuf_add(line, "%s", member_text(cause, "signal", "fault"));
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		if (member_equals(cause, "code", codes[i].code)) {
			strbuf_add(line, ", %s,", codes[i].words);
			return;
		}
	}
	if (!address)
		return;
	if (!access)
		strbuf_add(line, " at %s,", address);
	else if (strcmp(access, "execute") == 0)
		strbuf_add(line, ", jump to %s,", address);
	else
		strbuf_add(line, ", %s %s %s,", access, strcmp(access, "write") == 0 ? "to" : "of",
			   address);
}

static void add_sender(struct strbuf *line, const json_t *sender)
{
	const char *name = member_text(sender, "name", NULL);
	uint64_t pid;

	if (name)
		add_name(line, name);
	if (member_count(sender, "pid", &pid))
		strbuf_add(line, name ? " (pid %" PRIu64 ")" : "pid %" PRIu64, pid);
	else if (!name)
		strbuf_add(line, "another process");
}

static void add_signal(struct strbuf *line, const json_t *cause)
{
	const json_t *sender = json_object_get(cause, "sender");

	strbuf_add(line, "%s", member_text(cause, "signal", "a signal"));
	if (sender) {
		strbuf_add(line, " from ");
		add_sender(line, sender);
	}
}

static void add_kill(struct strbuf *line, const json_t *cause)
{
	if (member_equals(cause, "kind", "oom-kill")) {
		strbuf_add(line, "%s", kind_words(cause));
		return;
	}
	strbuf_add(line, "killed by ");
	add_signal(line, cause);
}

/* The frame to blame: the culprit, or with nothing but plumbing the innermost. */
static const json_t *frames_blamed(const json_t *frames)
{
	return json_array_get(frames, frames_find_culprit(frames)) ?: json_array_get(frames, 0);
}

static void add_place(struct strbuf *line, const json_t *report)
{
	const json_t *frames = json_object_get(report_lead_thread(report), "frames");
	const json_t *top = json_array_get(frames, 0), *blamed = frames_blamed(frames);
	bool fault = member_equals(json_object_get(report, "cause"), "kind", "fault");

	if (!blamed || member_equals(blamed, "kind", "gap"))
		return;
	strbuf_add(line, " in ");
	if (fault && blamed != top && member_text(top, "module", NULL)) {
		add_name(line, member_text(top, "module", ""));
		strbuf_add(line, " called from ");
		add_function(line, report, blamed);
		return;
	}
	add_function(line, report, blamed);
	if (!member_equals(blamed, "kind", "native"))
		return;
	if (member_text(blamed, "name", NULL) && member_text(blamed, "module", NULL)) {
		strbuf_add(line, " (");
		add_name(line, member_text(blamed, "module", ""));
		strbuf_add(line, ")");
	}
	if (frames_have_managed(frames))
		strbuf_add(line, " called from %s", report_runtime_words(report)->code);
}

static void add_death(struct strbuf *line, const json_t *report)
{
	const json_t *cause = json_object_get(report, "cause");
	const char *type = member_text(cause, "exception_type", NULL);

	if (member_equals(cause, "kind", "fault")) {
		add_fault(line, cause);
	} else if (type && member_equals(cause, "kind", "unhandled-exception")) {
		strbuf_add(line, "unhandled ");
		add_name(line, type);
	} else {
		strbuf_add(line, "%s", kind_words(cause));
	}
	add_place(line, report);
	if (line->text[line->length - 1] == ',')
		line->text[--line->length] = '\0';
}

static void add_trigger(struct strbuf *line, const char *before, const json_t *cause)
{
	struct event event;

	if (!event_from_json(json_object_get(json_object_get(cause, "trigger"), "event"), &event))
		return;

	cleanup(freep) char *place = event_place(&event);
	strbuf_add(line, "%s%s", before, place);
}

static void add_snapshot(struct strbuf *line, const json_t *report)
{
	const json_t *cause = json_object_get(report, "cause");
	const char *signal = member_text(cause, "signal", NULL);
	size_t count = json_array_size(json_object_get(report, "threads"));
	size_t deadlocked = report_count_deadlocked(report);

	strbuf_add(line, "snapshot of %s thread%s", units_count(count).text, plural(count));
	if (signal) {
		strbuf_add(line, " at ");
		add_signal(line, cause);
	}
	add_trigger(line, " at ", cause);
	if (deadlocked)
		strbuf_add(line, "; %s deadlocked", units_count(deadlocked).text);
}

const char *report_banner(const json_t *report)
{
	return report_is_snapshot(report) ? "STATE" : "CRASH";
}

char *report_sentence(const json_t *report)
{
	const char *service = report_service(report);
	struct strbuf line = { 0 };
	uint64_t pid;

	if (service)
		add_name(&line, service);
	else if (member_count(json_object_get(report, "process"), "pid", &pid))
		strbuf_add(&line, "pid %" PRIu64, pid);
	else
		strbuf_add(&line, "unknown process");
	strbuf_add(&line, ": ");

	if (report_is_snapshot(report))
		add_snapshot(&line, report);
	else if (report_is_kill(report))
		add_kill(&line, json_object_get(report, "cause"));
	else
		add_death(&line, report);
	return xstrdup(line.text);
}

char *report_where(const json_t *report)
{
	const json_t *cause = json_object_get(report, "cause");
	const json_t *sender = json_object_get(cause, "sender");
	const json_t *blamed = frames_blamed(json_object_get(report_lead_thread(report), "frames"));
	struct strbuf line = { 0 };

	if (report_is_snapshot(report)) {
		if (report_count_deadlocked(report))
			strbuf_add(&line, "deadlock%s",
				   json_object_get(cause, "signal") ? ", " : "");
		if (json_object_get(cause, "signal"))
			add_signal(&line, cause);
		else
			add_trigger(&line, line.length ? ", " : "", cause);
		return line.length ? xstrdup(line.text) : NULL;
	}
	if (!report_is_kill(report))
		return blamed ? frame_brief(report, blamed) : NULL;
	if (!sender)
		return NULL;
	strbuf_add(&line, "by ");
	add_sender(&line, sender);
	return xstrdup(line.text);
}

/* A report as an event of Sentry's, by develop.sentry.dev/sdk/data-model/event-payloads. */
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/signals.h"
#include "report/culprit.h"
#include "report/query.h"
#include "report/text_cause.h"
#include "report/view.h"

/* Sentry refuses an event of over 1 MB, and keeps no more of a stack. */
#define FRAMES_MAX 250
#define ALL_FRAMES_MAX 2000
#define THREADS_MAX 500
#define ID_DIGITS 32

static void member_rename(json_t *to, const char *name, const json_t *from, const char *key)
{
	if (json_object_get(from, key))
		json_object_set(to, name, json_object_get(from, key));
}

static const char *managed_platform(const json_t *report)
{
	const json_t *runtime = json_object_get(json_object_get(report, "process"), "runtime");

	if (member_equals(runtime, "name", "hotspot"))
		return "java";
	return member_equals(runtime, "name", "mono") || member_equals(runtime, "name", "coreclr")
		       ? "csharp"
		       : "native";
}

static json_t *frame_convert(const json_t *report, const json_t *frame)
{
	bool is_managed = member_equals(frame, "kind", "managed");
	const json_t *module = is_managed ? NULL : report_frame_module(report, frame);
	json_t *json =
		json_pack("{ss sb}", "platform", is_managed ? managed_platform(report) : "native",
			  "in_app", frame_role(frame) == ROLE_PROGRAM);

	member_rename(json, "function", frame, "name");
	member_rename(json, "filename", frame, "file");
	member_rename(json, "lineno", frame, "line");
	member_rename(json, "instruction_addr", frame, "address");
	member_rename(json, "package", frame, "assembly");
	member_rename(json, "package", module, "path");
	member_rename(json, "image_addr", module, "base");
	if (member_equals(frame, "kind", "gap"))
		json_set_text(json, "function", "(frames that were not captured)");
	return json;
}

/* Sentry has the caller first, and takes no empty list. It spends up to `left` frames. */
static void stack_add(json_t *owner, const json_t *report, const json_t *thread, size_t *left)
{
	const json_t *frames = json_object_get(thread, "frames"), *value;
	size_t count = json_array_size(frames) < FRAMES_MAX ? json_array_size(frames) : FRAMES_MAX;
	const char *name;

	if (!count || count > *left)
		return;
	*left -= count;

	json_t *stack = json_ensure_object(owner, "stacktrace");
	while (count--)
		json_array_append_new(json_ensure_array(stack, "frames"),
				      frame_convert(report, json_array_get(frames, count)));
	if (!member_is_true(thread, "crashed"))
		return;
	json_object_foreach(json_object_get(thread, "registers"), name, value) {
		cleanup(freep) char *full = xasprintf("%s%s", *name == 'r' ? "" : "r", name);

		json_set_text(json_ensure_object(stack, "registers"), full,
			      json_string_value(value));
	}
}

/* The stack of the thread that has an exception is there, and not here. */
static json_t *threads_convert(const json_t *report, const json_t *with_exception)
{
	json_t *values = json_array();
	size_t left = ALL_FRAMES_MAX, i;
	const json_t *thread;

	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		json_t *json = json_pack("{sb sb}", "crashed", member_is_true(thread, "crashed"),
					 "main", member_is_true(thread, "main"));

		member_rename(json, "id", thread, "tid");
		member_copy(json, thread, "name");
		member_copy(json, thread, "state");
		member_rename(json, "state", thread, "runtime_state");
		if (thread != with_exception)
			stack_add(json, report, thread, &left);
		json_array_append_new(values, json);
		if (json_array_size(values) == THREADS_MAX)
			break;
	}
	return json_pack("{so}", "values", values);
}

static json_t *mechanism_convert(const json_t *cause)
{
	const char *signal = member_text(cause, "signal", "");
	json_t *json = json_pack("{ss sb}", "type", member_text(cause, "kind", "generic"),
				 "handled", false);

	if (!json_object_get(cause, "exception_type"))
		json_object_set_new(json, "synthetic", json_true());
	if (signal_parse(signal)) {
		json_t *meta = json_ensure_object(json_ensure_object(json, "meta"), "signal");

		json_set_int(meta, "number", signal_parse(signal));
		json_set_text(meta, "name", signal);
		member_rename(meta, "code_name", cause, "code");
	}
	return json;
}

/* A chain starts with its innermost exception. */
static json_t *exceptions_convert(const json_t *report, const json_t *thread)
{
	const json_t *cause = json_object_get(report, "cause"), *inner;
	cleanup(freep) char *sentence = report_sentence(report);
	json_t *values = json_array(), *last = json_object();
	size_t left = FRAMES_MAX, i;

	json_array_foreach(json_object_get(cause, "inner"), i, inner) {
		json_t *json = json_object();

		json_set_text(json, "type", member_text(inner, "exception_type", "exception"));
		member_rename(json, "value", inner, "message");
		json_array_insert_new(values, 0, json);
	}
	json_set_text(last, "type", member_text(cause, "exception_type", cause_brief(cause)));
	json_set_text(last, "value", member_text(cause, "message", sentence));
	member_rename(last, "thread_id", thread, "tid");
	json_object_set_new(last, "mechanism", mechanism_convert(cause));
	stack_add(last, report, thread, &left);
	json_array_append_new(values, last);
	return json_pack("{so}", "values", values);
}

/* The start of the build id as a UUID, whose first three fields are little-endian. */
static json_t *debug_id_make(const char *build_id)
{
	char id[ID_DIGITS + 1];

	snprintf(id, sizeof(id), "%.32s", build_id);
	memset(id + strlen(id), '0', ID_DIGITS - strlen(id));
	id[ID_DIGITS] = '\0';
	return json_sprintf("%.2s%.2s%.2s%.2s-%.2s%.2s-%.2s%.2s-%.4s-%.12s", id + 6, id + 4, id + 2,
			    id, id + 10, id + 8, id + 14, id + 12, id + 16, id + 20);
}

static json_t *images_convert(const json_t *report)
{
	json_t *images = json_array();
	const json_t *module;
	size_t i;

	json_array_foreach(json_object_get(report, "modules"), i, module) {
		const char *build_id = member_text(module, "build_id", NULL);

		if (!build_id || build_id[strspn(build_id, "0123456789abcdef")])
			continue;

		json_t *json = json_pack("{ss ss ss so}", "type", "elf", "arch", "x86_64",
					 "code_id", build_id, "debug_id", debug_id_make(build_id));
		json_set_text(json, "code_file", member_text(module, "path", build_id));
		member_rename(json, "image_addr", module, "base");
		json_array_append_new(images, json);
	}
	return json_pack("{so}", "images", images);
}

static json_t *tags_convert(const json_t *report)
{
	static const char *const keys[] = { "unit", "container_name", "image", "pod", "namespace" };
	json_t *tags = json_object();

	json_set_text(tags, "service", report_service(report));
	member_rename(tags, "cause", json_object_get(report, "cause"), "kind");
	member_rename(tags, "report_id", report, "id");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		member_copy(tags, json_object_get(report, "process"), keys[i]);
	return tags;
}

/* A report that is sent twice is then one event. */
static json_t *event_id_make(const json_t *report)
{
	cleanup(freep) char *text = json_object_get(report, "id")
					    ? xstrdup(member_text(report, "id", ""))
					    : must_alloc(json_dumps(report, JSON_ENCODE_ANY));
	XXH128_hash_t hash = XXH3_128bits(text, strlen(text));

	/* With the bits that mark a UUID of version 4. */
	return json_sprintf("%016jx%016jx", (uintmax_t)((hash.high64 & ~0xf000ULL) | 0x4000),
			    (uintmax_t)(hash.low64 >> 2 | 1ULL << 63));
}

void report_print_sentry(FILE *out, const json_t *report)
{
	const json_t *runtime = json_object_get(json_object_get(report, "process"), "runtime");
	const json_t *lead = report_is_snapshot(report) ? NULL : report_lead_thread(report);
	cleanup(freep) char *sentence = report_sentence(report);
	cleanup(json_decrefp) json_t *event =
		json_pack("{so ss ss ss}", "event_id", event_id_make(report), "platform",
			  managed_platform(report), "level",
			  report_is_snapshot(report) ? "info" : "fatal", "logger", "jitscope");

	member_rename(event, "timestamp", report, "time");
	member_rename(event, "server_name", report, "host");
	if (json_object_get(report, "fingerprint"))
		json_array_append(json_ensure_array(event, "fingerprint"),
				  json_object_get(report, "fingerprint"));
	json_object_set_new(event, "tags", tags_convert(report));
	if (runtime) {
		json_t *json = json_ensure_object(json_ensure_object(event, "contexts"), "runtime");

		member_copy(json, runtime, "name");
		member_copy(json, runtime, "version");
	}
	if (report_is_snapshot(report))
		json_set_text(json_ensure_object(event, "logentry"), "formatted", sentence);
	else
		json_object_set_new(event, "exception", exceptions_convert(report, lead));
	json_object_set_new(event, "threads", threads_convert(report, lead));
	json_object_set_new(event, "debug_meta", images_convert(report));
	json_dumpf(event, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('\n', out);
}

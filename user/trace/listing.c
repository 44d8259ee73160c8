#include "trace/listing.h"

#include <time.h>

#include "base/json.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/text.h"
#include "event/wording.h"

static json_int_t member_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void comment_print(FILE *out, const struct strbuf *line)
{
	cleanup(freep) char *safe = text_for_terminal(line->text);

	fprintf(out, "# %s\n", safe);
}

static void process_print(FILE *out, const struct traced_process *process)
{
	const json_t *json = process->description, *runtime = json_object_get(json, "runtime");
	json_t *recorder = json_object_get(json, "recorder"), *value;
	const char *version = json_get_text(runtime, "version"), *key;
	struct strbuf line = { 0 };

	strbuf_add(&line, "process %u: %s, %s%s%s", process->pid,
		   json_get_text(json, "service") ?: "unnamed",
		   json_get_text(runtime, "name") ?: "unknown runtime", version ? " " : "",
		   version ?: "");
	if (member_number(recorder, "recorded"))
		strbuf_add(&line, "; %lld writes to its buffers",
			   member_number(recorder, "recorded"));
	json_object_foreach(json_object_get(json, "streams"), key, value)
		strbuf_add(&line, "; %s: %lld produced, %lld delivered, %lld lost", key,
			   member_number(value, "produced"), member_number(value, "delivered"),
			   member_number(value, "lost"));
	json_object_foreach(json_object_get(recorder, "counts"), key, value)
		strbuf_add(&line, "; count %s %lld", key, json_integer_value(value));
	comment_print(out, &line);
}

static void header_print(FILE *out, const struct trace *trace)
{
	struct strbuf origin = { 0 }, options = { 0 };
	time_t now = time(NULL);
	struct tm local;

	strbuf_add(&origin, "trace from %s; times are in %s",
		   json_get_text(trace->header, "host") ?: "an unknown host",
		   localtime_r(&now, &local) && !local.tm_gmtoff && !daylight
			   ? "UTC"
			   : "this machine's zone");
	comment_print(out, &origin);
	strbuf_add(&options, "options: %s", json_get_text(trace->header, "options") ?: "unknown");
	comment_print(out, &options);
	hash_foreach(process, trace->processes)
		if (process->pid)
			process_print(out, process);
}

void trace_print_text(FILE *out, const struct trace *trace)
{
	const struct line_style style = { .has_date = true, .indents = true };
	struct event event;

	header_print(out, trace);
	vec_foreach(stored, &trace->events) {
		if (ferror(out) || !event_decode(stored->bytes, stored->size, &event))
			return;

		cleanup(freep) char *line =
			event_line(&event, stored->process->pid, stored->wall_ns, style);
		fprintf(out, "%s\n", line);
	}
}

void trace_print_json(FILE *out, const struct trace *trace)
{
	struct event event;

	vec_foreach(stored, &trace->events) {
		if (ferror(out) || !event_decode(stored->bytes, stored->size, &event))
			return;

		cleanup(json_decrefp) json_t *json = event_to_json(&event, stored->wall_ns);
		json_set_int(json, "format", 1);
		json_set_int(json, "pid", stored->process->pid);

		cleanup(freep) char *line =
			must_alloc(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII));
		fprintf(out, "%s\n", line);
	}
}

void trace_tell_losses(const struct trace *trace)
{
	hash_foreach(process, trace->processes) {
		json_t *streams = json_object_get(process->description, "streams"), *totals;
		json_int_t unrecorded = member_number(
			json_object_get(process->description, "recorder"), "unrecorded");
		const char *name;

		json_object_foreach(streams, name, totals)
			if (strstr(name, "output") && member_number(totals, "lost"))
				log_line("process %u lost %lld of its %lld events for %s=",
					 process->pid, member_number(totals, "lost"),
					 member_number(totals, "produced"), name);
		if (unrecorded && !streams)
			log_line("%lld events of process %u found no room in the kernel's buffers",
				 unrecorded, process->pid);
	}
}

#include "watch/deliveries.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/lock.h"
#include "event/wording.h"

void deliveries_init(struct engine *engine, const struct trace_source *source, uint32_t pid,
		     struct deliveries *ret)
{
	*ret = (struct deliveries){
		.engine = engine, .source = source, .pid = pid, .boot_ns = clock_boot_wall_ns()
	};
}

static void totals_count(struct stream_totals *totals, uint64_t count, bool is_delivered)
{
	*(is_delivered ? &totals->delivered : &totals->lost) += count;
}

static void deliveries_write_lines(struct deliveries *deliveries)
{
	struct bytes *lines = &deliveries->lines;

	totals_count(&deliveries->totals[STREAM_PRINT], deliveries->line_events,
		     !file_write(STDERR_FILENO, lines->data, lines->size));
	lines->size = deliveries->line_events = 0;
}

/* The target may share stderr. A write of up to PIPE_BUF bytes is not mixed with its own. */
static void deliveries_print(struct deliveries *deliveries, const struct event *event, bool indents)
{
	cleanup(freep) char *line =
		event_line(event, deliveries->pid, deliveries->boot_ns + event->head.time_ns,
			   (struct line_style){ .indents = indents });

	if (deliveries->lines.size + strlen(line) >= PIPE_BUF)
		deliveries_write_lines(deliveries);
	bytes_add(&deliveries->lines, line, strlen(line));
	bytes_add(&deliveries->lines, "\n", 1);
	deliveries->line_events += event->head.point != POINT_FRAME;
}

static void deliveries_send(struct deliveries *deliveries, const struct event *event)
{
	cleanup(json_decrefp) json_t *json =
		event_to_json(event, deliveries->boot_ns + event->head.time_ns);

	json_set_int(json, "format", 1);
	json_set_int(json, "pid", deliveries->pid);
	feed_add(deliveries->engine->feed,
		 must_alloc(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII)));
	deliveries->totals[STREAM_EXTERNAL].delivered += event->head.point != POINT_FRAME;
}

/* Call it with the writers' lock. NULL if there is no such file, or if it cannot be made. */
static struct writer *deliveries_writer(struct deliveries *deliveries, enum output_kind kind)
{
	struct engine *engine = deliveries->engine;
	const struct trace_output *output =
		engine->options.settings ? &engine->options.settings->outputs[kind] : NULL;

	if (!output || !output_is_per_process(output))
		return engine->writers[kind];
	if (!deliveries->has_tried[kind]) {
		cleanup(freep) char *options = engine_describe(engine, ",");

		if (writer_open(output, deliveries->pid, options, &deliveries->writers[kind]))
			engine->has_failed = true;
	}
	deliveries->has_tried[kind] = true;
	return deliveries->writers[kind];
}

static void deliveries_store(struct deliveries *deliveries, const struct trace_event *event,
			     enum output_kind kind)
{
	lock_scope(&deliveries->engine->writers_lock);

	struct writer *writer = deliveries_writer(deliveries, kind);
	if (writer)
		writer_add(writer, deliveries->source, event);
	totals_count(&deliveries->totals[STREAM_OUTPUT + kind], event->point != POINT_FRAME,
		     writer);
	deliveries->has_written = true;
}

void deliveries_add(struct deliveries *deliveries, const struct trace_event *event,
		    unsigned destinations)
{
	struct event decoded;

	decoded.head = *event;
	if (destinations & (TO_PRINT | TO_EXTERNAL) &&
	    !event_decode(event, event_size(event), &decoded))
		return;
	if (destinations & TO_PRINT)
		deliveries_print(deliveries, &decoded, destinations & TO_INDENT);
	if (destinations & TO_EXTERNAL)
		deliveries_send(deliveries, &decoded);
	if (destinations & TO_EXCEPTION_OUTPUT)
		deliveries_store(deliveries, event, OUTPUT_EXCEPTION);
	if (!(destinations & TO_OUTPUT))
		return;

	struct trace_event minimal = {
		event->time_ns, event->tid, event->point, EVENT_MINIMAL, 0, "", {}
	};
	memcpy(minimal.comm, event->comm, COMM_SIZE);
	deliveries_store(deliveries, destinations & TO_MINIMAL ? &minimal : event, OUTPUT_MAIN);
}

void deliveries_flush(struct deliveries *deliveries)
{
	deliveries_write_lines(deliveries);
	deliveries->boot_ns = clock_boot_wall_ns();
	if (!deliveries->has_written)
		return;

	lock_scope(&deliveries->engine->writers_lock);
	for (int i = 0; i < OUTPUT_KINDS; i++) {
		struct writer *writer = deliveries->writers[i] ?: deliveries->engine->writers[i];

		if (writer)
			writer_flush(writer);
	}
	deliveries->has_written = false;
}

void deliveries_count(struct deliveries *deliveries, const struct trace_state *state)
{
	for (int i = 0; i < STREAM_COUNT; i++) {
		deliveries->totals[i].produced += state->produced[i];
		deliveries->totals[i].lost += state->lost[i];
	}
}

json_t *deliveries_to_json(const struct deliveries *deliveries)
{
	json_t *json = json_object();

	for (enum trace_stream i = 0; i < STREAM_COUNT; i++) {
		const struct stream_totals *totals = &deliveries->totals[i];

		if (totals->produced)
			json_object_set_new(json, stream_name(i),
					    json_pack("{sI sI sI}", "produced",
						      (json_int_t)totals->produced, "delivered",
						      (json_int_t)totals->delivered, "lost",
						      (json_int_t)totals->lost));
	}
	return json;
}

void deliveries_deinit(struct deliveries *deliveries, bool is_notable)
{
	lock_scope(&deliveries->engine->writers_lock);
	for (enum output_kind kind = 0; kind < OUTPUT_KINDS; kind++) {
		struct stream_totals *totals = &deliveries->totals[STREAM_OUTPUT + kind];
		struct writer *writer =
			is_notable || totals->produced ? deliveries_writer(deliveries, kind) : NULL;
		uint64_t unwritten = 0;

		if (writer) {
			writer_describe(writer, deliveries->source);
			writer_flush(writer);
		}
		if (writer_close(deliveries->writers[kind], &unwritten))
			deliveries->engine->has_failed = true;
		totals->delivered -= unwritten;
		totals->lost += unwritten;
	}
	bytes_deinit(&deliveries->lines);
}

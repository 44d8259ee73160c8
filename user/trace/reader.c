#include "trace/reader.h"

#include <errno.h>
#include <sys/param.h>

#include "base/json.h"
#include "trace/file_format.h"

#define UNMARKED_BYTES_MAX (64 << 10) /* before the first record, if the magic is gone too */

struct reading_state {
	struct trace *trace;
	struct trace_damage *damage;
	uint64_t header_hash;
	size_t first_event;
};

static struct traced_process *trace_process(struct reading_state *state, uint64_t source)
{
	struct traced_process wanted = { .key = { state->header_hash, source } }, *process;

	HASH_FIND(hh, state->trace->processes, &wanted.key, sizeof(wanted.key), process);
	if (process)
		return process;
	process = xmemdup(&wanted, sizeof(wanted));
	process->description = json_object();
	HASH_ADD(hh, state->trace->processes, key, sizeof(process->key), process);
	return process;
}

/* In a file that wrapped, a later description may come first. Its version tells. */
static void process_describe(struct traced_process *process, json_t *description)
{
	if (json_integer_value(json_object_get(description, "version")) <
	    json_integer_value(json_object_get(process->description, "version")))
		json_object_update_missing(process->description, description);
	else
		json_object_update(process->description, description);
	process->pid = json_integer_value(json_object_get(process->description, "pid"));
}

static void record_take(struct reading_state *state, const struct record_head *head,
			const uint8_t *body)
{
	struct trace *trace = state->trace;
	cleanup(json_decrefp) json_t *json =
		head->kind <= RECORD_PROCESS ? json_loadb((const char *)body, head->size, 0, NULL)
					     : NULL;
	struct event event;

	if (head->kind == RECORD_END) {
		state->damage->is_unended = false;
	} else if (head->kind == RECORD_HEADER && json_is_object(json)) {
		state->header_hash = XXH3_64bits(body, head->size);
		trace->header = trace->header ?: json_incref(json);
	} else if (head->kind == RECORD_PROCESS && json_is_object(json)) {
		process_describe(trace_process(state, head->source), json);
	} else if (head->kind == RECORD_EVENT && event_decode(body, head->size, &event)) {
		vec_push(&trace->events,
			 (struct stored_event){ event.head.time_ns, trace->events.count,
						trace_process(state, head->source), body,
						head->size });
	} else {
		state->damage->bytes += sizeof(*head) + head->size;
	}
}

/* Events have the time since boot, and their process says when that was. */
static void events_settle(struct reading_state *state)
{
	struct trace *trace = state->trace;
	size_t kept = state->first_event;

	for (size_t i = kept; i < trace->events.count; i++) {
		struct stored_event event = trace->events.items[i];
		const json_t *boot = json_object_get(event.process->description, "boot_time_ns");

		state->damage->orphans += !json_is_integer(boot);
		if (!json_is_integer(boot))
			continue;
		event.wall_ns += json_integer_value(boot);
		event.process->held++;
		trace->events.items[kept++] = event;
	}
	trace->events.count = kept;
}

static bool record_is_at(const uint8_t *at, size_t left, struct record_head *ret)
{
	if (left < sizeof(*ret))
		return false;
	memcpy(ret, at, sizeof(*ret));
	return ret->kind >= RECORD_HEADER && ret->kind <= RECORD_END &&
	       ret->size <= MIN(left - sizeof(*ret),
				ret->kind == RECORD_HEADER ? UINT16_MAX : TRACE_BLOCK) &&
	       ret->checksum == record_checksum(at, ret->size);
}

int trace_add_file(struct trace *trace, const uint8_t *data, size_t size, struct trace_damage *ret)
{
	struct reading_state state = { trace, ret, 0, trace->events.count };
	struct trace_file_head file = { 0 };
	struct record_head head;

	if (size >= sizeof(file))
		memcpy(&file, data, sizeof(file));

	bool is_trace = !memcmp(file.magic, TRACE_MAGIC, sizeof(file.magic));
	*ret = (struct trace_damage){ .is_unended = true, .format = file.format };
	if (is_trace && file.format > TRACE_FORMAT)
		return -EPROTONOSUPPORT;
	for (size_t at = is_trace ? sizeof(file) : 0;
	     at < size && (is_trace || at < UNMARKED_BYTES_MAX);) {
		if (!record_is_at(data + at, size - at, &head)) {
			ret->bytes += data[at++] != 0;
			continue;
		}
		record_take(&state, &head, data + at + sizeof(head));
		at += sizeof(head) + head.size;
		is_trace = true;
	}
	events_settle(&state);
	return is_trace ? 0 : -EBADMSG;
}

static int event_compare(const void *left, const void *right)
{
	const struct stored_event *a = left, *b = right;

	if (a->wall_ns != b->wall_ns)
		return a->wall_ns < b->wall_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

void trace_sort(struct trace *trace)
{
	if (trace->events.count)
		qsort(trace->events.items, trace->events.count, sizeof(*trace->events.items),
		      event_compare);
}

void trace_deinit(struct trace *trace)
{
	hash_drain(process, trace->processes) {
		json_decref(process->description);
		free(process);
	}
	vec_deinit(&trace->events);
	json_decref(trace->header);
}

#include "trace/chrome.h"

#include "base/clock.h"
#include "base/json.h"
#include "event/wording.h"

/* One thread. Its slices must nest, and a buffer that wrapped has cut some of their pairs. */
struct track {
	struct {
		uint32_t pid, tid;
	} key;
	char name[COMM_SIZE + 1];
	VEC(uint64_t) open; /* the depths of the methods that it is in */
	uint64_t last_ns;
	UT_hash_handle hh;
};

struct chrome {
	FILE *out;
	uint64_t zero_ns; /* a double has no room for microseconds since 1970 and a fraction */
	struct track *tracks;
	bool has_written;
};

/* Takes over `json`. */
static void chrome_write(struct chrome *chrome, const struct track *track, const char *phase,
			 uint64_t wall_ns, json_t *json)
{
	json_set_text(json, "ph", phase);
	json_set_int(json, "pid", track->key.pid);
	json_set_int(json, "tid", track->key.tid);
	json_object_set_new(json, "ts", json_real((double)(wall_ns - chrome->zero_ns) / NS_PER_US));
	fputs(chrome->has_written ? ",\n" : "\n", chrome->out);
	json_dumpf(json, chrome->out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	json_decref(json);
	chrome->has_written = true;
}

static void chrome_name(struct chrome *chrome, const struct track *track, const char *kind,
			const char *name)
{
	json_t *json = json_pack("{ss}", "name", kind);

	json_set_text(json_ensure_object(json, "args"), "name", name);
	chrome_write(chrome, track, "M", chrome->zero_ns, json);
}

static struct track *chrome_track(struct chrome *chrome, uint32_t pid, uint32_t tid)
{
	struct track wanted = { .key = { pid, tid } }, *track;

	HASH_FIND(hh, chrome->tracks, &wanted.key, sizeof(wanted.key), track);
	if (!track) {
		track = xmemdup(&wanted, sizeof(wanted));
		HASH_ADD(hh, chrome->tracks, key, sizeof(track->key), track);
	}
	return track;
}

static uint64_t track_depth(const struct track *track)
{
	return track->open.items[track->open.count - 1];
}

/* Ends the methods from that depth in, whose exits are not in the trace. */
static void track_close(struct chrome *chrome, struct track *track, uint64_t depth)
{
	for (; track->open.count && track_depth(track) >= depth; track->open.count--)
		chrome_write(chrome, track, "E", track->last_ns,
			     json_pack("{s{ss}}", "args", "exit", "not in the trace"));
}

/* An entry that a breakpoint saw has no depth, and no exit. An exit may have lost its entry. */
static const char *track_follow(struct chrome *chrome, struct track *track,
				const struct event *event)
{
	uint64_t depth = event->head.values[0];

	if (!event_has(event, 0))
		return "i";
	if (event->head.point == POINT_METHOD_ENTRY) {
		track_close(chrome, track, depth);
		vec_push(&track->open, depth);
		return "B";
	}
	track_close(chrome, track, depth + 1);
	if (!track->open.count || track_depth(track) != depth)
		return "i";
	track->open.count--;
	return "E";
}

static void chrome_add_heap(struct chrome *chrome, const struct track *track,
			    const struct event *event, uint64_t wall_ns)
{
	bool is_used = event_has(event, GC_USED_AFTER);
	enum gc_value after = is_used ? GC_USED_AFTER : GC_COMMITTED_AFTER;

	if (event_has(event, after))
		chrome_write(chrome, track, "C", wall_ns,
			     json_pack("{ss s{sI}}", "name", "heap", "args",
				       is_used ? "used" : "size",
				       (json_int_t)event->head.values[after]));
}

static uint64_t event_pause_ns(const struct event *event, uint64_t wall_ns)
{
	uint64_t ns = event->head.values[GC_PAUSE_NS];

	return POINT_BIT(event->head.point) & PAUSE_POINTS && event_has(event, GC_PAUSE_NS) &&
			       ns <= wall_ns
		       ? ns
		       : 0;
}

static void chrome_add(struct chrome *chrome, const struct stored_event *stored,
		       const struct event *event)
{
	const struct point *point = &points[event->head.point];
	struct track *track = chrome_track(chrome, stored->process->pid, event->head.tid);
	bool is_method = POINT_BIT(event->head.point) & METHOD_POINTS;
	uint64_t pause_ns = event_pause_ns(event, stored->wall_ns);
	const char *phase = is_method ? track_follow(chrome, track, event) : pause_ns ? "X" : "i";
	cleanup(freep) char *summary = *phase == 'i' ? event_summary(event) : NULL;
	json_t *json = json_pack("{ss# so}", "cat", point->id, (int)strcspn(point->id, "."), "args",
				 event_to_json(event, stored->wall_ns));

	json_set_text(json, "name",
		      summary
			      ?: is_method && *event->texts[0] ? event->texts[0]
							       : point->name);
	if (pause_ns)
		json_object_set_new(json, "dur", json_real((double)pause_ns / NS_PER_US));
	if (summary)
		json_set_text(json, "s", "t");
	chrome_write(chrome, track, phase, stored->wall_ns - pause_ns, json);
	if (event->head.point == POINT_GC)
		chrome_add_heap(chrome, track, event, stored->wall_ns);
	memcpy(track->name, event->thread, sizeof(track->name));
	track->last_ns = stored->wall_ns;
}

void trace_print_chrome(FILE *out, const struct trace *trace)
{
	struct chrome chrome = { .out = out, .zero_ns = trace->events.count ? UINT64_MAX : 0 };
	struct event event;

	vec_foreach(stored, &trace->events)
		if (event_decode(stored->bytes, stored->size, &event) &&
		    stored->wall_ns - event_pause_ns(&event, stored->wall_ns) < chrome.zero_ns)
			chrome.zero_ns = stored->wall_ns - event_pause_ns(&event, stored->wall_ns);
	chrome.zero_ns -= chrome.zero_ns % NS_PER_S;
	fprintf(out, "{\"otherData\":{\"time_zero\":\"%s\"},\"traceEvents\":[",
		wall_time_text(chrome.zero_ns).text);
	vec_foreach(stored, &trace->events)
		if (event_decode(stored->bytes, stored->size, &event))
			chrome_add(&chrome, stored, &event);
	hash_drain(track, chrome.tracks) {
		track_close(&chrome, track, 0);
		chrome_name(&chrome, track, "thread_name", *track->name ? track->name : "thread");
		vec_deinit(&track->open);
		free(track);
	}
	hash_foreach(process, trace->processes)
		if (process->held)
			chrome_name(&chrome,
				    &(struct track){ .key = { process->pid, process->pid } },
				    "process_name",
				    json_get_text(process->description, "service") ?: "process");
	fputs("\n]}\n", out);
}

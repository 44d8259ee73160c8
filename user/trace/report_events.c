#include "trace/report_events.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/warning.h"
#include "trace/snap.h"

/* Each kind has a share of its own, so that a flood of one hides no other. */
#define RESERVED_MAX 100
#define PROCESS_MAX 100
#define OTHERS_MAX 100
#define PER_THREAD_MAX 64
#define ALL_THREADS_MAX 16384

struct listed_thread {
	uint32_t tid;
	json_t *json;
	UT_hash_handle hh;
};

static struct listed_thread *threads_index(json_t *threads)
{
	struct listed_thread *table = NULL;
	json_t *json;
	size_t i;

	json_array_foreach(threads, i, json) {
		struct listed_thread *thread = xzalloc(sizeof(*thread));

		thread->tid = json_integer_value(json_object_get(json, "tid"));
		thread->json = json;
		HASH_ADD(hh, table, tid, sizeof(thread->tid), thread);
	}
	return table;
}

/* The events come last first. */
static void events_prepend(json_t *owner, const struct recorded *recorded, uint64_t boot_ns)
{
	struct event event;

	if (event_decode(recorded->event, event_size(recorded->event), &event))
		json_array_insert_new(json_ensure_array(owner, "events"), 0,
				      event_to_json(&event, boot_ns + event.head.time_ns));
}

static void report_describe_recorder(json_t *report, const struct trace_state *state, size_t held)
{
	json_t *json = trace_state_to_json(state);

	json_set_int(json, "held", (int64_t)held);
	json_object_set_new(report, "recorder", json);
	if (state->unrecorded)
		report_warn(report, "recorder-full",
			    "%ju events found no room in the kernel's buffers, and are missing",
			    (uintmax_t)state->unrecorded);
}

void report_add_events(json_t *report, const recorded_list *list, const struct trace_state *state,
		       uint64_t until_ns)
{
	struct listed_thread *threads = threads_index(json_object_get(report, "threads"));
	size_t per_thread = MIN(PER_THREAD_MAX, 2 + ALL_THREADS_MAX / (HASH_COUNT(threads) + 1));
	size_t reserved = 0, of_process = 0, others = 0;
	uint64_t boot_ns = clock_boot_wall_ns();

	report_describe_recorder(report, state, list->count);
	json_ensure_array(report, "events");
	for (size_t i = list->count; i-- > 0;) {
		const struct recorded *recorded = &list->items[i];
		const struct trace_event *event = recorded->event;
		struct listed_thread *thread;

		if (event->time_ns > until_ns)
			continue;
		if (recorded->is_reserved		       ? reserved++ < RESERVED_MAX
		    : POINT_BIT(event->point) & PROCESS_POINTS ? of_process++ < PROCESS_MAX
							       : others++ < OTHERS_MAX)
			events_prepend(report, recorded, boot_ns);
		HASH_FIND(hh, threads, &event->tid, sizeof(event->tid), thread);
		if (thread && json_array_size(json_object_get(thread->json, "events")) < per_thread)
			events_prepend(thread->json, recorded, boot_ns);
	}
	hash_drain(thread, threads)
		free(thread);
}

#include "watch/stack_traces.h"

#include "base/json.h"
#include "compose/stacks.h"
#include "event/stack_lines.h"
#include "event/wording.h"
#include "watch/subject.h"

#define STACKS_PER_WORKER 256
#define WAITING_MAX 65536

struct open_stack {
	uint32_t tid;
	uint64_t time_ns;
	struct capture *capture;
	UT_hash_handle hh;
};

struct stack_printer {
	struct deliveries *deliveries;
	const struct rec_event *hit;
};

static void capture_free(struct capture *capture)
{
	if (capture)
		capture_deinit(capture);
	free(capture);
}

void stack_traces_deinit(struct stack_traces *stacks)
{
	hash_drain(open, stacks->open) {
		capture_free(open->capture);
		free(open);
	}
	vec_deinit(&stacks->waiting);
}

/* Takes the thread's capture out of the table. One of another time has lost its event. */
static struct capture *stacks_take(struct stack_traces *stacks, const struct rec_head *record)
{
	struct open_stack *open;

	HASH_FIND(hh, stacks->open, &record->tid, sizeof(record->tid), open);
	if (!open)
		return NULL;

	struct capture *capture = open->capture;
	if (open->time_ns != record->time_ns)
		capture_free(take_ptr(capture));
	HASH_DEL(stacks->open, open);
	free(open);
	return capture;
}

void stack_traces_add_record(struct stack_traces *stacks, const struct rec_head *record,
			     size_t size)
{
	struct capture *capture = stacks_take(stacks, record) ?: xzalloc(sizeof(*capture));
	struct open_stack *open = xzalloc(sizeof(*open));

	*open = (struct open_stack){ record->tid, record->time_ns, capture, {} };
	HASH_ADD(hh, stacks->open, tid, sizeof(open->tid), open);
	capture_add(capture, record, size);
}

void stack_traces_add_event(struct stack_traces *stacks, struct subject *subject,
			    const struct rec_event *record, size_t size)
{
	struct capture *capture =
		record->actions & ACTION_JSTACKTRACE ? stacks_take(stacks, &record->head) : NULL;

	if (capture &&
	    (record->undone & ACTION_JSTACKTRACE || !capture->threads || !capture->mappings.count))
		capture_free(take_ptr(capture));
	if (capture && !capture->memory)
		capture->memory = pieces_new();
	vec_push(&stacks->waiting, (struct waiting_event){ xmemdup(record, size), capture });
	stacks->stack_count += capture != NULL;
	if (stacks->stack_count == STACKS_PER_WORKER || stacks->waiting.count == WAITING_MAX)
		stack_traces_flush(stacks, subject);
}

/* A line goes to stderr, and wherever else its event went. */
static void printer_add(void *context, unsigned number, const char *text)
{
	const struct stack_printer *printer = context;
	struct {
		struct trace_event head;
		char text[EVENT_TEXT_MAX];
	} line = { printer->hit->event, "" };

	line.head.point = POINT_FRAME;
	line.head.text_size = strnlen(text, EVENT_TEXT_MAX);
	line.head.marks = (number != 0) | (text[line.head.text_size] ? EVENT_CUT : 0);
	line.head.values[0] = number;
	memcpy(line.text, text, line.head.text_size);
	deliveries_add(printer->deliveries, &line.head,
		       (printer->hit->destinations & TO_STREAMS) | TO_PRINT);
}

static void stack_print(struct tracing *tracing, const struct rec_event *hit, const json_t *stack,
			const char *lack)
{
	struct stack_printer printer = { &tracing->deliveries, hit };
	struct stack_style style = { tracing->view.stack_depth, tracing->view.stack_compression };
	struct event event;

	if (!event_decode(&hit->event, event_size(&hit->event), &event))
		return;

	cleanup(freep) char *place = event_place(&event);
	cleanup(freep) char *title = xasprintf("jstacktrace at %s", place);
	printer_add(&printer, 0, title);
	stack_lines_visit(json_object_get(stack, "frames"), style, printer_add, &printer);
	if (!stack || json_get_text(stack, "incomplete")) {
		cleanup(freep) char *remark =
			xasprintf("(%s: %s)", stack ? "the walk stopped early" : "no stack",
				  json_get_text(stack, "incomplete") ?: lack);

		printer_add(&printer, 0, remark);
	}
}

static json_t *stacks_compose(const struct compose_input *input, void *context)
{
	return compose_stacks(input, context);
}

void stack_traces_flush(struct stack_traces *stacks, struct subject *subject)
{
	cleanup(json_decrefp) json_t *result = NULL;
	capture_list captures = { 0 };
	size_t next = 0;

	vec_foreach(waiting, &stacks->waiting)
		if (waiting->capture)
			vec_push(&captures, waiting->capture);
	if (captures.count) {
		struct capture *last = captures.items[captures.count - 1];

		last->death =
			(struct rec_death){ .trigger = DEATH_SNAPSHOT,
					    .lost_records = subject->attachment.lost_records };
		subject_hold_mappings(subject, &last->mappings);
		result = subject_compose_with(subject, last, stacks_compose, &captures);
	}
	vec_foreach(waiting, &stacks->waiting) {
		const struct rec_event *hit = waiting->record;

		deliveries_add(&subject->tracing.deliveries, &hit->event, hit->destinations);
		if (waiting->capture)
			stack_print(&subject->tracing, hit,
				    json_array_get(json_object_get(result, "stacks"), next++),
				    "it could not be walked");
		else if (hit->actions & ACTION_JSTACKTRACE)
			stack_print(&subject->tracing, hit, NULL, "the capture buffer was full");
		capture_free(waiting->capture);
		free(waiting->record);
	}
	stacks->waiting.count = stacks->stack_count = 0;
	vec_deinit(&captures);
}

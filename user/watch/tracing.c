#include "watch/tracing.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/redaction.h"
#include "base/strbuf.h"
#include "event/event.h"
#include "kernel/proc.h"
#include "memory/live.h"
#include "trace/report_events.h"
#include "trace/snap.h"
#include "watch/subject.h"

#define SERVICE_TRIES 16
#define SERVICE_TRY_NS (250 * NS_PER_MS)
#define SERVICE_BYTES_MAX 200 /* a description has to fit a block of a trace file */
#define RUNTIME_POINTS \
	(SELECTABLE_POINTS & ~(PROCESS_POINTS | METHOD_POINTS | POINT_BIT(POINT_SIGNAL_TAKEN)))

static uint64_t subject_key(const struct subject *subject)
{
	return subject->process.head.process_key;
}

/* `more` are further members, or NULL. */
static void tracing_describe(struct tracing *tracing, struct subject *subject, json_t *more)
{
	const struct runtime_build *build =
		subject->attachment.file ? subject->attachment.file->build : NULL;
	cleanup(json_decrefp) json_t *json = more ?: json_object();
	json_t *runtime = json_ensure_object(json, "runtime");
	const char *name = json_get_text(subject->home, "service") ?: tracing->service;
	cleanup(freep) char *service = name ? redaction_service(name) : NULL;

	json_set_int(json, "version", tracing->member.source.version + 1);
	json_set_int(json, "pid", subject->process.pid);
	if (subject->process.ns_pid != subject->process.pid)
		json_set_int(json, "ns_pid", subject->process.ns_pid);
	json_set_boot_time(json, "start_time", subject->process.start_ns);
	json_set_int(json, "boot_time_ns", (int64_t)clock_boot_wall_ns());
	json_set_text(json, "service", service);
	json_set_text(runtime, "name", build ? build->ops->name : "native");
	json_set_text(runtime, "version", build ? build->version : NULL);
	engine_set_description(subject->context->engine, &tracing->member,
			       must_alloc(json_dumps(json, JSON_COMPACT)));
	tracing->described_exec_count = subject->process.exec_count;
	tracing->described_runtime = build;
}

static char *subject_find_service(struct subject *subject)
{
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct runtime *runtime = subject->attachment.runtime;
	cleanup(freep) char *name =
		live_memory_init(thread_fd, &live)
			? NULL
			: runtime->ops->find_service(runtime, &live.memory,
						     subject->attachment.is_main);

	return name ? must_alloc(strndup(name, SERVICE_BYTES_MAX)) : NULL;
}

/* A program goes by the kernel's name for it until its runtime has a better one. */
static void tracing_update_description(struct tracing *tracing, struct subject *subject)
{
	const struct attachment *attachment = &subject->attachment;
	bool is_new = !tracing->member.source.description ||
		      tracing->described_exec_count != subject->process.exec_count;
	char *service = NULL;
	struct proc_stat stat;

	if (is_new) {
		tracing->service_tries = 0;
		free(tracing->service);
		tracing->service =
			proc_read_stat(subject->proc_fd, ".", &stat) ? NULL : xstrdup(stat.comm);
	}
	if (attachment->code_is_known && tracing->service_tries < SERVICE_TRIES) {
		service = subject_find_service(subject);
		/* A runtime's start makes many records at once, and gives the name only late. */
		if (clock_now_ns() >= tracing->service_try_ns) {
			tracing->service_tries++;
			tracing->service_try_ns = clock_now_ns() + SERVICE_TRY_NS;
		}
	}
	if (service) {
		free(tracing->service);
		tracing->service = service;
		tracing->service_tries = SERVICE_TRIES;
	}
	if (is_new || service || tracing->described_runtime != !!attachment->file)
		tracing_describe(tracing, subject, NULL);
}

void tracing_init(struct tracing *tracing, struct subject *subject)
{
	struct engine *engine = subject->context->engine;

	*tracing = (struct tracing){ .member.source.id = subject_key(subject) };
	engine_join(engine, &tracing->member);
	deliveries_init(engine, &tracing->member.source, subject->process.pid,
			&tracing->deliveries);
	tracing_update_description(tracing, subject);
	tracing_prepare(tracing, subject);
	tracing->nudged = tracing->view.generation;
}

void tracing_flush(struct tracing *tracing, struct subject *subject)
{
	stack_traces_flush(&tracing->stacks, subject);
	deliveries_flush(&tracing->deliveries);
}

void tracing_reset(struct tracing *tracing, struct subject *subject)
{
	tracing_flush(tracing, subject);
	breakpoints_reset(&tracing->breakpoints, subject);
	actions_end_program(&tracing->actions, subject);
	tracing->told_lacks = 0;
}

static void counts_print(const struct trace_state *state, uint32_t pid)
{
	point_foreach(point, SELECTABLE_POINTS)
		if (state->counts[point])
			log_line("process %u: count %-11s %ju", pid, points[point].id,
				 (uintmax_t)state->counts[point]);
}

void tracing_deinit(struct tracing *tracing, struct subject *subject)
{
	struct deliveries *deliveries = &tracing->deliveries;
	struct kernel *kernel = subject->context->kernel;
	struct trace_state state;

	tracing_reset(tracing, subject);
	recorder_read_state(kernel, subject_key(subject), &state);
	counts_print(&state, subject->process.pid);
	actions_deinit(&tracing->actions, subject->process.pid, state.lost_actions);
	deliveries_count(deliveries, &state);
	tracing_describe(tracing, subject,
			 json_pack("{so so}", "recorder", trace_state_to_json(&state), "streams",
				   deliveries_to_json(deliveries)));
	deliveries_deinit(deliveries, subject_reports_kills(subject));
	engine_leave(subject->context->engine, &tracing->member, deliveries->totals);
	recorder_forget(kernel, subject_key(subject));
	stack_traces_deinit(&tracing->stacks);
	engine_view_deinit(&tracing->view);
	free(tracing->service);
}

void tracing_add_record(struct tracing *tracing, struct subject *subject,
			const struct rec_head *record, size_t size)
{
	if (record->kind == REC_NUDGE) {
		tracing->nudged = MAX(tracing->nudged, record->tid);
		tracing->breakpoints.scan_ns = 0;
		return;
	}
	if (record->kind != REC_EVENT)
		return stack_traces_add_record(&tracing->stacks, record, size);

	cleanup(freep) struct rec_event *copy = redacts(REDACT_ANY) ? xmemdup(record, size) : NULL;
	const struct rec_event *hit = copy ?: (const struct rec_event *)record;
	if (copy)
		event_redact(&copy->event);
	if (hit->actions & ACTION_JSTACKTRACE || tracing->stacks.waiting.count)
		stack_traces_add_event(&tracing->stacks, subject, hit, size);
	else
		deliveries_add(&tracing->deliveries, &hit->event, hit->destinations);
	if (!(hit->actions & ~ACTION_JSTACKTRACE) && !hit->ticket)
		return;
	tracing_flush(tracing, subject);
	tracing_update_description(tracing, subject);
	actions_perform(&tracing->actions, subject, hit);
}

void tracing_prepare(struct tracing *tracing, struct subject *subject)
{
	if (engine_update_view(subject->context->engine, &tracing->view))
		tracing->breakpoints.scan_ns = 0;
	subject->attachment.needs = tracing->view.needs;
}

static void tracing_tell_lacks(struct tracing *tracing, const struct subject *subject)
{
	const struct runtime *runtime = subject->attachment.runtime;
	uint32_t lacks = runtime ? tracing->view.named_points & RUNTIME_POINTS &
					   ~runtime_build_points(runtime->build) &
					   ~tracing->told_lacks
				 : 0;
	struct strbuf ids = { 0 };

	point_foreach(point, lacks)
		strbuf_add(&ids, "%s%s", ids.length ? ", " : "", points[point].id);
	if (lacks)
		log_line(
			"process %u gives no %s: no place to probe was found in its runtime, which "
			"may be stripped",
			subject->process.pid, ids.text);
	tracing->told_lacks |= lacks;
}

uint64_t tracing_tend(struct tracing *tracing, struct subject *subject)
{
	bool lives = !subject->has_exited && !subject->capture.has_death;
	uint64_t due_ns = actions_tend(&tracing->actions, subject);

	tracing_update_description(tracing, subject);
	tracing_flush(tracing, subject);
	tracing_tell_lacks(tracing, subject);
	if (lives) {
		uint64_t scan_ns = breakpoints_tend(&tracing->breakpoints, subject, &tracing->view);

		due_ns = MIN(due_ns, scan_ns);
	}
	/* A change counts once its breakpoints are on all that was compiled before it. */
	if (tracing->followed != tracing->nudged &&
	    !(lives && tracing->view.rule_count && attachment_awaits_code(&subject->attachment))) {
		engine_note_followed(subject->context->engine, &tracing->member, tracing->nudged);
		tracing->followed = tracing->nudged;
	}
	return due_ns;
}

void tracing_finish_report(struct tracing *tracing, struct subject *subject,
			   const struct rec_death *death, const recorded_list *events,
			   json_t *report)
{
	struct trace_state state;

	recorder_read_state(subject->context->kernel, subject_key(subject), &state);
	report_add_events(report, events, &state, death->verdict_ns);
	actions_explain(&tracing->actions, subject, death, json_object_get(report, "cause"));
}

#include "watch/dying.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "report/query.h"
#include "watch/subject.h"

#define HUNG_AFTER_NS (1700 * NS_PER_MS)

/* Whether code of the process's own runs between the verdict and its end. */
static bool death_has_handler(const struct rec_death *death)
{
	return death->trigger == DEATH_PROBE || death->trigger == DEATH_HANDLER_HUNG;
}

/* A process that a handler ended had no address space left at its verdict. */
static mapping_list *death_mappings(struct capture *capture)
{
	struct suspect *suspect = capture_find_culprit(capture);

	return !capture->mappings.count && suspect ? &suspect->mappings : &capture->mappings;
}

static uint64_t death_lost_records(const struct subject *subject)
{
	const struct attachment *attachment = &subject->attachment;
	uint32_t lost = subject->has_exited ? subject->exit.lost_records
					    : subject->capture.death.lost_records;

	/* A scan has made good what was lost before it. */
	return lost - (attachment->code_is_known ? attachment->lost_when_known : 0) +
	       subject->dropped_records;
}

/* A shell or a wrapper sends itself the signal that its child died of, and from no handler. */
static bool report_is_echo(const json_t *report)
{
	const json_t *thread = report_lead_thread(report), *frame;
	size_t i;

	json_array_foreach(json_object_get(thread, "frames"), i, frame)
		if (member_is_true(frame, "signal_frame"))
			return false;
	return json_object_get(thread, "syscall");
}

static bool report_is_wanted(const struct subject *subject, const json_t *report)
{
	if (subject_reports_kills(subject) ||
	    !member_equals(json_object_get(report, "cause"), "kind", "killed"))
		return true;
	return subject->capture.death.signal.sender.is_self &&
	       !(subject->process.flags & PROCESS_FOUND && report_is_echo(report));
}

static void dying_compose(struct dying *dying, struct subject *subject)
{
	mapping_list *mappings = death_mappings(&subject->capture);

	dying->composed = true;
	dying->composed_threads = HASH_COUNT(subject->capture.threads);
	if (!subject->context->publisher.store)
		return;
	subject_hold_mappings(subject, mappings);
	if ((subject->capture.death.trigger == DEATH_KILLED && !subject_reports_kills(subject)) ||
	    conduct_excludes(&subject->conduct, subject))
		return;

	cleanup(json_decrefp) json_t *report =
		subject_compose(subject, &subject->capture, mappings, death_lost_records(subject));
	if (!report) {
		log_line("process %u died, but no report could be made of it; is memory short?",
			 subject->process.pid);
		return;
	}
	if (json_object_size(report) == 0)
		return subject_sweep(subject, SWEEP_WITHDRAW);
	if (!report_is_wanted(subject, report))
		return;
	publisher_seal(&subject->context->publisher, &subject->process, subject->earlier_deaths,
		       report);
	json_decref(dying->report);
	dying->report = take_ptr(report);
}

static void dying_publish(struct dying *dying, struct subject *subject, enum report_stage stage)
{
	json_t *cause = json_object_get(dying->report, "cause");
	int status = subject->exit.wait_status;

	/* A handler that came to its own end was only slow. */
	if (subject->has_exited && !(WIFSIGNALED(status) && WTERMSIG(status) != SIGABRT))
		dying->hung = false;
	if (dying->hung)
		json_set_text(cause, "handler", "hung");
	else
		json_object_del(cause, "handler");
	if (subject->has_exited)
		subject_set_exit_status(subject, dying->report);
	/* A count cannot be taken back, as a provisional verdict can. */
	if (subject->context->board && !dying->is_counted &&
	    (stage == REPORT_FINAL || !subject->capture.death.is_provisional)) {
		board_count_crash(subject->context->board, subject->process.head.process_key,
				  dying->report);
		dying->is_counted = true;
	}
	if (!dying->stored)
		dying->is_dropped = !publisher_admit(&subject->context->publisher, dying->report);
	if (!dying->is_dropped)
		publisher_publish(&subject->context->publisher, &subject->process, stage,
				  dying->was_told, dying->report);
	dying->stored = true;
	dying->was_told |= stage != REPORT_EARLY;
}

static uint64_t death_hung_ns(const struct rec_death *death)
{
	if (death->trigger == DEATH_HANDLER_HUNG)
		return death->verdict_ns;
	return death_has_handler(death) ? death->verdict_ns + HUNG_AFTER_NS : UINT64_MAX;
}

uint64_t dying_advance(struct dying *dying, struct subject *subject, bool last)
{
	if (last) {
		if (!dying->composed ||
		    HASH_COUNT(subject->capture.threads) > dying->composed_threads)
			dying_compose(dying, subject);
		if (dying->report)
			dying_publish(dying, subject, REPORT_FINAL);
		return UINT64_MAX;
	}
	if (!dying->composed) {
		uint64_t wait_ns = sweep_collect(&dying->sweep, &subject->capture,
						 subject->context->kernel, subject->process.pid,
						 death_has_handler(&subject->capture.death));

		/* The exit may come meanwhile, and then one write will do. */
		if (!wait_ns)
			dying_compose(dying, subject);
		return wait_ns;
	}

	uint64_t hung_ns = death_hung_ns(&subject->capture.death);
	if (!dying->report || dying->hung)
		return UINT64_MAX;
	dying->hung = clock_now_ns() >= hung_ns;
	/* A provisional verdict is not stored before it has lasted that long. */
	if (dying->hung || (!dying->stored && !subject->capture.death.is_provisional))
		dying_publish(dying, subject, dying->hung ? REPORT_HUNG : REPORT_EARLY);
	return hung_ns;
}

void dying_withdraw(struct dying *dying, struct subject *subject)
{
	if (!dying->stored || dying->is_dropped)
		return;
	store_remove(subject->context->publisher.store, json_get_text(dying->report, "id"));
	if (subject->context->board)
		board_note_report(subject->context->board);
	log_line("process %u has recovered: its handler was only slow, and its report is withdrawn",
		 subject->process.pid);
}

void dying_deinit(struct dying *dying)
{
	json_decref(dying->report);
	*dying = (struct dying){ 0 };
}

#include "watch/dying.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "memory/live.h"
#include "report/query.h"
#include "watch/proc.h"
#include "watch/subject.h"
#include "watch/sweep.h"
#include "watch/worker.h"

#define THREAD_WAIT_NS (100 * NS_PER_MS) /* for the next thread, before a sweep and after it */
#define HUNG_AFTER_NS (1700 * NS_PER_MS)

/* Whether code of the process's own runs between the verdict and its end. */
static bool death_has_handler(const struct rec_death *death)
{
	return death->trigger == DEATH_PROBE || death->trigger == DEATH_HANDLER_HUNG;
}

/* Returns 0 once the threads are in, or else how long to wait for them. */
static uint64_t dying_collect(struct dying *dying, struct subject *subject)
{
	const struct rec_death *death = &subject->capture.death;
	size_t count = HASH_COUNT(subject->capture.threads);

	if (count > dying->thread_count || !dying->progress_ns) {
		dying->thread_count = count;
		dying->progress_ns = clock_now_ns();
	}
	if (count >= death->thread_count)
		return 0;

	bool stalled = clock_now_ns() >= dying->progress_ns + THREAD_WAIT_NS;
	if (!dying->swept && (stalled || death_has_handler(death))) {
		sweep_threads(subject->context->kernel, subject->process.pid);
		dying->swept = true;
		dying->progress_ns = clock_now_ns();
		stalled = false;
	}
	return stalled ? 0 : dying->progress_ns + THREAD_WAIT_NS;
}

/* A process that a handler ended had no address space left at its verdict. */
static mapping_list *death_mappings(struct capture *capture)
{
	struct suspect *suspect = capture_find_culprit(capture);

	return !capture->mappings.count && suspect ? &suspect->mappings : &capture->mappings;
}

static json_t *subject_compose(struct subject *subject, mapping_list *mappings)
{
	const struct attachment *attachment = &subject->attachment;
	const struct rec_death *death = &subject->capture.death;
	uint32_t lost = subject->has_exited ? subject->exit.lost_records : death->lost_records;
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct compose_input input = {
		.process = &subject->process,
		.capture = &subject->capture,
		.mappings = mappings,
		.files = { holdings_open, &subject->holdings, subject->holdings.root_fd,
			   &subject->context->search },
		.live = live_memory_init(thread_fd, &live) ? NULL : &live.memory,
		.build = attachment->file ? attachment->file->build : NULL,
		.runtime = attachment->runtime,
		.code_is_known = attachment->code_is_known &&
				 attachment->lost_when_known == death->lost_records,
		.unprobed = attachment_problem(attachment),
		/* A scan has made good what was lost before it. */
		.lost_records = lost -
				(attachment->code_is_known ? attachment->lost_when_known : 0) +
				subject->dropped_records,
	};
	fd_list descriptors = { 0 };

	vec_push(&descriptors, live.fd);
	holdings_list_descriptors(&subject->holdings, &descriptors);
	json_t *report = worker_compose(&input, &descriptors);
	vec_deinit(&descriptors);
	return report;
}

/* Others' signals to a native descendant are its parent's business, unless they are crashes. */
static bool subject_reports_kills(const struct subject *subject)
{
	return subject->attachment.file || subject->process.flags & PROCESS_NAMED;
}

static bool report_is_wanted(const struct subject *subject, const json_t *report)
{
	return subject_reports_kills(subject) || subject->capture.death.signal.sender.is_self ||
	       !member_equals(json_object_get(report, "cause"), "kind", "killed");
}

static void dying_compose(struct dying *dying, struct subject *subject)
{
	mapping_list *mappings = death_mappings(&subject->capture);

	dying->composed = true;
	dying->composed_threads = HASH_COUNT(subject->capture.threads);
	vec_foreach(mapping, mappings)
		attachment_see(&subject->attachment, holdings_add(&subject->holdings, mapping),
			       mapping);
	if (subject->capture.death.trigger == DEATH_KILLED && !subject_reports_kills(subject))
		return;

	cleanup(json_decrefp) json_t *report = subject_compose(subject, mappings);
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
		json_set_int(json_object_get(dying->report, "process"), "exit_status",
			     WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	publisher_publish(&subject->context->publisher, &subject->process, stage, dying->report);
	dying->stored = true;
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
		uint64_t wait_ns = dying_collect(dying, subject);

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
	if (!dying->stored)
		return;
	store_remove(subject->context->publisher.store, json_get_text(dying->report, "id"));
	log_line("process %u has recovered: its handler was only slow, and its report is withdrawn",
		 subject->process.pid);
}

void dying_deinit(struct dying *dying)
{
	json_decref(dying->report);
	*dying = (struct dying){ 0 };
}

#include "watch/snapshots.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/warning.h"
#include "watch/subject.h"

#define END_WAIT_NS (500 * NS_PER_MS) /* the process may be past answering */
#define LATE_NS (250 * NS_PER_MS)
#define EXIT_WAIT_NS (2 * NS_PER_S) /* a later exit is not put down to the signal */
#define KEEP_NS (30 * NS_PER_S)	    /* a large process that the signal killed takes long to end */

static void report_warn_if_late(json_t *report, const struct capture *capture)
{
	uint64_t signal_ns = capture->death.signal.time_ns, last_ns = signal_ns;

	hash_foreach(thread, capture->threads)
		last_ns = MAX(last_ns, thread->record.head.time_ns);
	if (last_ns - signal_ns >= LATE_NS)
		report_warn(report, "snapshot-late",
			    "some threads were copied as much as %ju ms after the %s, and may "
			    "have moved on",
			    (uintmax_t)((last_ns - signal_ns) / NS_PER_MS),
			    capture->death.signal.number ? "signal" : "trigger");
}

/* An end by a crash, or by another signal, has a cause of its own. */
static bool signal_ended_process(const struct snapshots *snapshots, const struct subject *subject)
{
	int status = subject->exit.wait_status;

	if (!subject->has_exited || !snapshots->signal.number)
		return false;
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == (int)snapshots->signal.number;
	return !subject->capture.has_death &&
	       subject->earlier_deaths == snapshots->earlier_deaths &&
	       subject->exit.head.time_ns < snapshots->signal.time_ns + EXIT_WAIT_NS;
}

static void snapshots_store(struct snapshots *snapshots, struct subject *subject,
			    enum report_stage stage)
{
	if (signal_ended_process(snapshots, subject))
		subject_set_exit_status(subject, snapshots->report);
	publisher_publish(&subject->context->publisher, &subject->process, stage, false,
			  snapshots->report);
}

static void snapshots_report(struct snapshots *snapshots, struct subject *subject)
{
	struct capture *capture = &snapshots->capture;
	uint32_t skips = snapshots->end.skipped_signals - snapshots->reported_skips;

	subject_hold_mappings(subject, &capture->mappings);
	if ((!subject_reports_kills(subject) && capture->death.signal.number) ||
	    conduct_excludes(&subject->conduct, subject))
		return;

	json_t *report = subject_compose(subject, capture, &capture->mappings,
					 snapshots->is_ended ? snapshots->end.lost_records : 0);
	if (!report) {
		log_line("no snapshot could be made of process %u; is memory short?",
			 subject->process.pid);
		return;
	}
	if (skips)
		json_set_int(json_ensure_object(report, "capture"), "skipped_snapshots", skips);
	report_warn_if_late(report, capture);
	publisher_seal(&subject->context->publisher, &subject->process,
		       capture->death.signal.time_ns, report);

	snapshots->reported_skips += skips;
	snapshots->has_reported = true;
	snapshots->report = report;
	snapshots->signal = capture->death.signal;
	snapshots_store(snapshots, subject, REPORT_SNAPSHOT);
	if (subject->has_exited)
		json_decref(take_ptr(snapshots->report));
}

void snapshots_flush(struct snapshots *snapshots, struct subject *subject)
{
	if (snapshots->capture.has_death)
		snapshots_report(snapshots, subject);
	capture_deinit(&snapshots->capture);
}

static void snapshots_begin(struct snapshots *snapshots, struct subject *subject)
{
	snapshots_flush(snapshots, subject);
	json_decref(take_ptr(snapshots->report));
	snapshots->sweep = (struct sweep){ 0 };
	snapshots->earlier_deaths = subject->earlier_deaths;
	snapshots->is_ended = false;
	snapshots->end_due_ns = 0;
}

void snapshots_add_record(struct snapshots *snapshots, struct subject *subject,
			  const struct rec_head *record, size_t size)
{
	struct capture *capture = &snapshots->capture;

	if (record->kind == REC_SNAPSHOT_END) {
		snapshots->end = *(const struct rec_snapshot_end *)record;
		snapshots->is_ended = true;
		snapshots->end_due_ns = 0;
	} else if (record->kind == REC_DEATH) {
		snapshots_begin(snapshots, subject);
		capture_add(capture, record, size);
	} else if (capture->has_death && record->snapshot == capture->death.head.snapshot) {
		capture_add(capture, record, size);
	}
}

static void snapshots_ask_end(struct snapshots *snapshots, const struct subject *subject,
			      enum sweep_mode mode)
{
	subject_sweep(subject, mode);
	snapshots->end_due_ns = clock_now_ns() + END_WAIT_NS;
}

/* Returns 0 once all that will come of the open snapshot is in, and else when to call again. */
static uint64_t snapshots_collect(struct snapshots *snapshots, struct subject *subject)
{
	/* Threads that end at once are not in order, so some may follow the process's last. */
	if (subject->has_exited || (!snapshots->is_ended && !snapshots->end_due_ns)) {
		uint64_t due_ns = sweep_collect(
			&snapshots->sweep, &snapshots->capture, subject->context->kernel,
			subject->has_exited ? 0 : subject->process.pid, true);

		if (due_ns || subject->has_exited)
			return due_ns;
		snapshots_ask_end(snapshots, subject, SWEEP_END_SNAPSHOT);
	}
	return clock_now_ns() < snapshots->end_due_ns ? snapshots->end_due_ns : 0;
}

uint64_t snapshots_advance(struct snapshots *snapshots, struct subject *subject, bool stopping)
{
	if (snapshots->capture.has_death) {
		uint64_t due_ns = snapshots_collect(snapshots, subject);

		if (due_ns)
			return due_ns;
		snapshots_flush(snapshots, subject);
		/* The exit may have come meanwhile. */
		return 0;
	}
	if (subject->has_exited) {
		if (snapshots->report && signal_ended_process(snapshots, subject))
			snapshots_store(snapshots, subject, REPORT_EARLY);
		json_decref(take_ptr(snapshots->report));
		return UINT64_MAX;
	}

	uint64_t now_ns = clock_now_ns(), forget_ns = snapshots->signal.time_ns + KEEP_NS;
	if (now_ns >= forget_ns)
		json_decref(take_ptr(snapshots->report));
	if (!stopping)
		return snapshots->report ? forget_ns : UINT64_MAX;

	/* The last count of skipped signals has to be asked for. */
	if (snapshots->has_reported && !snapshots->is_stopping)
		snapshots_ask_end(snapshots, subject, SWEEP_COUNT_SNAPSHOTS);
	snapshots->is_stopping = true;
	return now_ns < snapshots->end_due_ns ? snapshots->end_due_ns : UINT64_MAX;
}

void snapshots_deinit(struct snapshots *snapshots, const struct subject *subject)
{
	uint32_t skips = snapshots->end.skipped_signals - snapshots->reported_skips;
	bool is_trigger = snapshots->has_reported && !snapshots->signal.number;

	if (skips && subject_reports_kills(subject))
		log_line("%u more %s%s %s process %u came too soon for a snapshot", skips,
			 is_trigger ? "trigger" : "signal", skips == 1 ? "" : "s",
			 is_trigger ? "in" : "to", subject->process.pid);
	capture_deinit(&snapshots->capture);
	json_decref(snapshots->report);
}

/* What a subject's deaths and snapshots have in common on their way to a report. */
#include <sys/wait.h>

#include "base/json.h"
#include "base/sandbox.h"
#include "kernel/proc.h"
#include "memory/live.h"
#include "watch/subject.h"

void subject_hold_mappings(struct subject *subject, const mapping_list *mappings)
{
	vec_foreach(mapping, mappings)
		subject_hold(subject, mapping);
}

/* The groups of one that was never seen alive are unknown. */
static struct side_files subject_side_files(const struct subject *subject, uid_t uid)
{
	struct side_files files = { subject->holdings.root.fd, subject->metering.identity,
				    .search = &subject->context->search };
	struct proc_status status;

	if (proc_read_status(subject->proc_fd, &status) == 0)
		files.identity = status.identity;
	else if (!subject->metering.trend.count || files.identity.uid != uid)
		files.identity = (struct proc_identity){ .uid = uid, .gid = SANDBOX_ID };
	return files;
}

static json_t *subject_run_worker(struct subject *subject, struct capture *capture,
				  mapping_list *mappings, uint64_t lost_records,
				  worker_composer *compose, void *context)
{
	const struct attachment *attachment = &subject->attachment;
	const struct rec_death *death = &capture->death;
	const struct side_files side_files = subject_side_files(subject, death->uid);
	const struct oom_kill *oom = death->trigger == DEATH_KILLED ? subject->oom : NULL;
	/* A read would keep a victim's memory from being freed, and may find it zeroed. */
	cleanup(closep) int thread_fd = oom ? -1 : proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct compose_input input = {
		.process = &subject->process,
		.capture = capture,
		.mappings = mappings,
		.files = { holdings_open, &subject->holdings, -1, &subject->context->search },
		.live = live_memory_init(thread_fd, &live) ? NULL : &live.memory,
		.build = attachment->file ? attachment->file->build : NULL,
		.runtime = attachment->runtime,
		.code_is_known = attachment->code_is_known &&
				 attachment->lost_when_known == death->lost_records,
		.unprobed =
			death->trigger == DEATH_SNAPSHOT ? NULL : attachment_problem(attachment),
		.lost_records = lost_records,
		.trail = &subject->metering.trail,
		.home = subject->home,
		.oom = oom,
		.trend = &subject->metering.trend,
	};
	fd_list descriptors = { 0 };

	vec_push(&descriptors, live.fd);
	holdings_list_descriptors(&subject->holdings, &descriptors);
	json_t *report = worker_compose((struct worker_job){
		&input, &descriptors, &side_files, .compose = compose, .context = context });
	vec_deinit(&descriptors);
	return report;
}

json_t *subject_compose(struct subject *subject, struct capture *capture, mapping_list *mappings,
			uint64_t lost_records)
{
	cleanup(recorded_list_deinit) recorded_list events = { 0 };

	/* The buffers of a process that runs on do not wait for the worker. */
	recorder_read(subject->context->kernel, subject->process.head.process_key, &events);

	json_t *report = subject_run_worker(subject, capture, mappings, lost_records, NULL, NULL);
	if (json_object_size(report))
		tracing_finish_report(&subject->tracing, subject, &capture->death, &events, report);
	return report;
}

json_t *subject_compose_with(struct subject *subject, struct capture *capture,
			     worker_composer *compose, void *context)
{
	return subject_run_worker(subject, capture, &capture->mappings, 0, compose, context);
}

bool subject_reports_kills(const struct subject *subject)
{
	return subject->attachment.file || subject->process.flags & PROCESS_NAMED || subject->oom;
}

void subject_set_exit_status(const struct subject *subject, json_t *report)
{
	int status = subject->exit.wait_status;

	json_set_int(json_object_get(report, "process"), "exit_status",
		     WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	if (subject->exit.interrupts_off_ns)
		json_set_int(json_object_get(report, "capture"), "interrupts_off_ns",
			     subject->exit.interrupts_off_ns);
}

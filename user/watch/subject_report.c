/* What a subject's deaths and snapshots have in common on their way to a report. */
#include <sys/wait.h>

#include "base/json.h"
#include "memory/live.h"
#include "watch/proc.h"
#include "watch/subject.h"
#include "watch/worker.h"

void subject_hold_mappings(struct subject *subject, const mapping_list *mappings)
{
	vec_foreach(mapping, mappings)
		attachment_see(&subject->attachment, holdings_add(&subject->holdings, mapping),
			       mapping);
}

json_t *subject_compose(struct subject *subject, struct capture *capture, mapping_list *mappings,
			uint64_t lost_records)
{
	const struct attachment *attachment = &subject->attachment;
	const struct rec_death *death = &capture->death;
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct compose_input input = {
		.process = &subject->process,
		.capture = capture,
		.mappings = mappings,
		.files = { holdings_open, &subject->holdings, subject->holdings.root_fd,
			   &subject->context->search },
		.live = live_memory_init(thread_fd, &live) ? NULL : &live.memory,
		.build = attachment->file ? attachment->file->build : NULL,
		.runtime = attachment->runtime,
		.code_is_known = attachment->code_is_known &&
				 attachment->lost_when_known == death->lost_records,
		.unprobed =
			death->trigger == DEATH_SNAPSHOT ? NULL : attachment_problem(attachment),
		.lost_records = lost_records,
		.trail = &subject->metering.trail,
	};
	fd_list descriptors = { 0 };

	vec_push(&descriptors, live.fd);
	holdings_list_descriptors(&subject->holdings, &descriptors);
	json_t *report = worker_compose(&input, &descriptors);
	vec_deinit(&descriptors);
	return report;
}

bool subject_reports_kills(const struct subject *subject)
{
	return subject->attachment.file || subject->process.flags & PROCESS_NAMED;
}

void subject_set_exit_status(const struct subject *subject, json_t *report)
{
	int status = subject->exit.wait_status;

	json_set_int(json_object_get(report, "process"), "exit_status",
		     WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

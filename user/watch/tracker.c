#include "watch/tracker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "watch/dying.h"
#include "watch/mailbox.h"
#include "watch/proc.h"

/* BPF may skip a suspect that comes within 0.1 s of another, so the check allows for that. */
#define HANG_CHECK_NS (HANDLER_HUNG_NS + 150 * NS_PER_MS)
#define LIST_WAIT_NS NS_PER_S /* for the end of the mappings, which a full ring may have lost */
#define LAST_MOMENTS_NS (3 * NS_PER_MS) /* from a fatal path to the exit */

struct tracker {
	struct subject subject;
	struct dying dying;
	struct mailbox mailbox;
	pthread_t thread;
	char *next_program;
	const struct mapped_file *prepared; /* held until the exec */
	uint64_t listed_ns;		    /* when the first list of mappings counts as whole */
	uint64_t hang_check_ns;		    /* 0 if none is due */
	uint64_t last_suspect_ns;
	bool stopping;
	atomic_bool ready, done;
};

static void tracker_announce(struct tracker *tracker, atomic_bool *flag)
{
	int changed_fd = tracker->subject.context->changed_fd;

	atomic_store(flag, true);
	eventfd_write(changed_fd, 1);
}

static const struct mapped_file *tracker_open_program(struct tracker *tracker, const char *program)
{
	cleanup(freep) char *path = file_find_program(program);
	int fd = path ? file_open_regular(AT_FDCWD, path) : -1;

	return fd < 0 ? NULL : files_adopt(tracker->subject.context->files, fd);
}

/* A runtime can crash within 20 ms of its exec, so what can be done before that is done now. */
static void tracker_prepare(struct tracker *tracker)
{
	struct subject *subject = &tracker->subject;

	if (tracker->next_program) {
		tracker->prepared = tracker_open_program(tracker, tracker->next_program);
		attachment_prepare(&subject->attachment, tracker->prepared);
	}
	if (subject->process.event != PROCESS_ENROLLED || subject->attachment.probes.tid ||
	    !(subject->process.flags & PROCESS_CHILDREN))
		return;
	for (const struct runtime_ops *const *ops = runtimes; *ops; ops++)
		files_release(subject->context->files,
			      tracker_open_program(tracker, (*ops)->launcher));
}

/* Reports the death, if there was one, and forgets the program that ran. */
static void tracker_end_program(struct tracker *tracker)
{
	struct subject *subject = &tracker->subject;

	if (subject->capture.has_death) {
		dying_advance(&tracker->dying, subject, true);
		subject->earlier_deaths++;
	}
	dying_deinit(&tracker->dying);
	capture_deinit(&subject->capture);
}

static void tracker_on_exec(struct tracker *tracker, const struct rec_process *process)
{
	struct subject *subject = &tracker->subject;

	tracker_end_program(tracker);
	if (subject->attachment.file)
		attachment_reset(&subject->attachment);
	subject->process = *process;
	holdings_deinit(&subject->holdings);
	holdings_init(subject->context->files, subject->proc_fd, &subject->holdings);
}

static void tracker_on_mapping(struct tracker *tracker, const struct rec_mapping *record,
			       size_t size)
{
	cleanup(mapping_list_deinit) mapping_list one = { 0 };
	struct subject *subject = &tracker->subject;

	if (!record->flags) {
		tracker->listed_ns = 0;
		return;
	}
	mapping_list_add(&one, record, size);
	attachment_see(&subject->attachment, holdings_add(&subject->holdings, one.items),
		       one.items);
}

static void tracker_on_record(struct tracker *tracker, const struct rec_head *record, size_t size)
{
	struct subject *subject = &tracker->subject;

	if (record->kind == REC_PROCESS) {
		tracker_on_exec(tracker, (const struct rec_process *)record);
	} else if (record->kind == REC_EXIT) {
		subject->exit = *(const struct rec_exit *)record;
		subject->has_exited = true;
	} else if (record->kind == REC_THREAD_EXIT) {
		if (!subject->capture.has_death)
			attachment_thread_ended(&subject->attachment, record->tid);
	} else if (record->kind == REC_MAPPING && record->lane == LANE_LIVE) {
		tracker_on_mapping(tracker, (const struct rec_mapping *)record, size);
	} else if (record->kind == REC_PROBE) {
		attachment_probe_hit(&subject->attachment, (const struct rec_probe *)record,
				     capture_take_copied(&subject->capture, record));
	} else {
		capture_add(&subject->capture, record, size);
	}

	if (record->kind == REC_SUSPECT) {
		tracker->last_suspect_ns = record->time_ns;
		tracker->hang_check_ns = tracker->hang_check_ns ?: record->time_ns + HANG_CHECK_NS;
	}
}

static void tracker_check_handler(struct tracker *tracker)
{
	const struct sweep_request request = { .mode = SWEEP_CHECK_HANDLER };
	uint64_t now_ns = clock_now_ns(), latest_ns = tracker->last_suspect_ns + HANG_CHECK_NS;

	if (!tracker->hang_check_ns || now_ns < tracker->hang_check_ns)
		return;
	kernel_sweep(tracker->subject.context->kernel, tracker->subject.process.pid, request, NULL,
		     0);
	tracker->hang_check_ns = latest_ns > now_ns ? latest_ns : 0;
}

/* Says at the attach, and not only at a death, that reports will lack managed frames. */
static void tracker_attach(struct tracker *tracker)
{
	struct attachment *attachment = &tracker->subject.attachment;
	const struct runtime_build *build = attachment->file ? attachment->file->build : NULL;
	int old_error = attachment->probe_error;
	uint32_t pid = tracker->subject.process.pid;

	attachment_update(attachment);
	if (build && build->refusal && !old_error) {
		attachment->probe_error = -EOPNOTSUPP;
		log_line("process %u runs %s %s, which gets native frames only: %s", pid,
			 build->ops->name,
			 *build->version ? build->version : "of an unknown version",
			 build->refusal);
	} else if (!old_error && attachment->probe_error && attachment->probe_error != -ESRCH) {
		log_errno(attachment->probe_error,
			  "deaths with no signal will go unseen in process %u, which cannot be "
			  "probed",
			  pid);
	}
}

/* Returns when it is next due. */
static uint64_t tracker_tend_living(struct tracker *tracker)
{
	tracker_attach(tracker);
	tracker_check_handler(tracker);
	if (atomic_load(&tracker->ready))
		return tracker->hang_check_ns ?: UINT64_MAX;
	if (clock_now_ns() < tracker->listed_ns)
		return tracker->listed_ns;
	tracker_announce(tracker, &tracker->ready);
	return 0;
}

static void tracker_receive(struct tracker *tracker, uint64_t deadline_ns)
{
	cleanup(batch_deinit) struct batch batch = mailbox_take(&tracker->mailbox, deadline_ns);
	const struct rec_head *record;
	size_t size;

	while ((record = batch_next(&batch, &size)))
		tracker_on_record(tracker, record, size);
	if (batch.dropped) {
		tracker->subject.dropped_records += batch.dropped;
		tracker->subject.attachment.code_is_known = false;
	}
	tracker->stopping |= batch.closed;
}

/* Some deaths show only at a probe, and else look like any failure. */
static void tracker_warn_if_late(const struct subject *subject)
{
	const struct attachment *attachment = &subject->attachment;
	int status = subject->exit.wait_status;

	if (!subject->capture.has_death && attachment->runtime && WIFEXITED(status) &&
	    WEXITSTATUS(status) &&
	    (!attachment->probes.tid ||
	     subject->exit.head.time_ns < attachment->probes.attached_ns + LAST_MOMENTS_NS))
		log_line("process %u ended with status %d before its runtime could be probed; if "
			 "that "
			 "was an unhandled exception, there is no report of it",
			 subject->process.pid, WEXITSTATUS(status));
}

static void tracker_finish(struct tracker *tracker)
{
	struct subject *subject = &tracker->subject;
	const struct probes *probes = &subject->attachment.probes;
	uint64_t due_ns;

	tracker_warn_if_late(subject);
	tracker_end_program(tracker);
	while (!tracker->stopping && (due_ns = probes_release_due_ns(
					      probes, subject->exit.head.time_ns)) > clock_now_ns())
		tracker_receive(tracker, due_ns);
	capture_deinit(&subject->capture);
	attachment_reset(&subject->attachment);
	holdings_deinit(&subject->holdings);
	files_release(subject->context->files, tracker->prepared);
	closep(&subject->proc_fd);
}

static void *tracker_run(void *argument)
{
	struct tracker *tracker = argument;
	struct subject *subject = &tracker->subject;
	uint64_t due_ns = 0;

	subject->proc_fd = proc_open(subject->process.pid, subject->process.start_ns);
	subject->attachment = (struct attachment){ .kernel = subject->context->kernel,
						   .process = &subject->process,
						   .proc_fd = subject->proc_fd };
	holdings_init(subject->context->files, subject->proc_fd, &subject->holdings);
	tracker_prepare(tracker);
	for (;;) {
		tracker_receive(tracker, due_ns);
		bool is_collecting = subject->capture.has_death && !tracker->dying.composed;

		if (subject->has_exited || (tracker->stopping && !is_collecting))
			break;
		due_ns = subject->capture.has_death ? dying_advance(&tracker->dying, subject, false)
						    : tracker_tend_living(tracker);
	}

	tracker_finish(tracker);
	tracker_announce(tracker, &tracker->done);
	return NULL;
}

static void tracker_delete(struct tracker *tracker)
{
	mailbox_deinit(&tracker->mailbox);
	free(tracker->next_program);
	free(tracker);
}

struct tracker *tracker_start(struct tracker_context *context, const struct rec_process *process,
			      const char *next_program)
{
	struct tracker *tracker = xzalloc(sizeof(*tracker));

	tracker->subject.context = context;
	tracker->subject.process = *process;
	tracker->next_program = next_program ? xstrdup(next_program) : NULL;
	tracker->listed_ns = process->event == PROCESS_FORKED ? 0 : clock_now_ns() + LIST_WAIT_NS;
	mailbox_init(&tracker->mailbox);
	if (pthread_create(&tracker->thread, NULL, tracker_run, tracker) == 0)
		return tracker;
	tracker_delete(tracker);
	return NULL;
}

void tracker_free(struct tracker *tracker)
{
	pthread_join(tracker->thread, NULL);
	tracker_delete(tracker);
}

void tracker_post(struct tracker *tracker, const struct rec_head *record, size_t size)
{
	mailbox_post(&tracker->mailbox, record, size);
}

void tracker_stop(struct tracker *tracker)
{
	mailbox_close(&tracker->mailbox);
}

bool tracker_is_ready(const struct tracker *tracker)
{
	return atomic_load(&tracker->ready);
}

bool tracker_is_done(const struct tracker *tracker)
{
	return atomic_load(&tracker->done);
}

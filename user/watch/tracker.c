#include "watch/tracker.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "watch/mailbox.h"

#define IDLE_NS (20 * NS_PER_MS) /* after which the thread ends */

struct tracker {
	struct subject_context *context;
	int changed_fd;
	struct rec_process process;
	char *next_program;
	struct mailbox mailbox;
	struct subject subject; /* its context is NULL before the first thread */
	bool stopping;
	_Atomic uint64_t due_ns;
	atomic_bool ready, done;
};

/* Once it is done, the tracker may be freed at any moment. */
static void tracker_announce(struct tracker *tracker, atomic_bool *flag)
{
	int changed_fd = tracker->changed_fd;

	if (!atomic_exchange(flag, true))
		eventfd_write(changed_fd, 1);
}

/* Returns false if nothing came. */
static bool tracker_receive(struct tracker *tracker, uint64_t deadline_ns)
{
	cleanup(batch_deinit) struct batch batch = mailbox_take(&tracker->mailbox, deadline_ns);
	const struct rec_head *record;
	size_t size;

	while ((record = batch_next(&batch, &size)))
		subject_add_record(&tracker->subject, record, size);
	subject_count_dropped(&tracker->subject, &batch);
	tracker->stopping |= batch.closed;
	return batch.size;
}

static void *tracker_run(void *argument)
{
	struct tracker *tracker = argument;
	struct subject *subject = &tracker->subject;
	uint64_t due_ns = 0;

	if (!subject->context)
		subject_init(tracker->context, &tracker->process, tracker->next_program, subject);
	for (;;) {
		uint64_t now_ns = clock_now_ns();
		bool due_soon = due_ns < now_ns + 2 * TRACKER_TICK_NS;

		tracker->due_ns = due_ns;
		if (!tracker_receive(tracker, due_soon ? due_ns : now_ns + IDLE_NS) && !due_soon &&
		    !tracker->stopping && mailbox_leave(&tracker->mailbox, false))
			return NULL;
		if (!subject_tend(subject, tracker->stopping, &due_ns))
			break;
		if (subject->is_listed)
			tracker_announce(tracker, &tracker->ready);
	}
	subject_deinit(subject);
	tracker_announce(tracker, &tracker->done);
	return NULL;
}

/* If no thread can be had now, the next tick tries again. */
static void tracker_wake(struct tracker *tracker)
{
	pthread_t thread;

	if (!mailbox_claim(&tracker->mailbox))
		return;
	if (pthread_create(&thread, NULL, tracker_run, tracker) == 0) {
		pthread_detach(thread);
		return;
	}
	tracker->due_ns = 0;
	mailbox_leave(&tracker->mailbox, true);
}

struct tracker *tracker_new(struct subject_context *context, int changed_fd,
			    const struct rec_process *process, const char *next_program)
{
	struct tracker *tracker = xzalloc(sizeof(*tracker));

	tracker->context = context;
	tracker->changed_fd = changed_fd;
	tracker->process = *process;
	tracker->next_program = next_program ? xstrdup(next_program) : NULL;
	mailbox_init(&tracker->mailbox);
	if (context->engine->options.settings && !context->engine->options.settings->is_dynamic)
		tracker->mailbox.trace_bytes_max = MAILBOX_TRACE_BYTES_FIXED;
	tracker_wake(tracker);
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	mailbox_deinit(&tracker->mailbox);
	free(tracker->next_program);
	free(tracker);
}

void tracker_post(struct tracker *tracker, const struct rec_head *record, size_t size)
{
	mailbox_post(&tracker->mailbox, record, size);
	tracker_wake(tracker);
}

void tracker_count_dropped(struct tracker *tracker)
{
	mailbox_count_dropped(&tracker->mailbox);
}

void tracker_tick(struct tracker *tracker)
{
	if (tracker->due_ns < clock_now_ns() + TRACKER_TICK_NS)
		tracker_wake(tracker);
}

void tracker_stop(struct tracker *tracker)
{
	mailbox_close(&tracker->mailbox);
	tracker_wake(tracker);
}

bool tracker_is_ready(const struct tracker *tracker)
{
	return atomic_load(&tracker->ready);
}

bool tracker_is_done(const struct tracker *tracker)
{
	return atomic_load(&tracker->done);
}

/*
 * Stacks are compared by their frames as the report has them. Registers would not do, since an
 * interpreter runs every method at the same addresses; nor bytes, which hold locals too.
 */
#include "live/motion.h"

#include <errno.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/warning.h"

#define LATE_PERCENT 10

struct thread_motion {
	uint32_t tid;
	uint32_t same_count; /* of the samples so far, how many had its first stack */
	uint64_t stack;
	uint64_t cpu_ns;
	UT_hash_handle hh;
};

/* What a worker tells of each thread. */
struct stack_digest {
	uint64_t tid;
	uint64_t stack;
};

void motion_deinit(struct motion *motion)
{
	hash_drain(thread, motion->threads)
		free(thread);
}

static struct stack_digest thread_digest(const json_t *thread)
{
	cleanup(freep) char *frames =
		must_alloc(json_dumps(json_object_get(thread, "frames"), JSON_COMPACT));

	return (struct stack_digest){ json_integer_value(json_object_get(thread, "tid")),
				      XXH3_64bits(frames, strlen(frames)) };
}

static void write_digests(const void *context, json_t *report, FILE *out)
{
	json_t *thread;
	size_t i;

	(void)context;
	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		struct stack_digest digest = thread_digest(thread);

		fwrite(&digest, sizeof(digest), 1, out);
	}
}

static struct thread_motion *motion_find(const struct motion *motion, uint32_t tid)
{
	struct thread_motion *thread;

	HASH_FIND(hh, motion->threads, &tid, sizeof(tid), thread);
	return thread;
}

static void motion_start(struct motion *motion, const struct capture *first)
{
	motion->first_ns = first->death.verdict_ns;
	motion->first_was_whole = HASH_COUNT(first->threads) == first->death.thread_count;
	hash_foreach(captured, first->threads) {
		struct thread_motion *thread = xzalloc(sizeof(*thread));

		thread->tid = captured->record.head.tid;
		thread->cpu_ns = captured->record.cpu_ns;
		HASH_ADD(hh, motion->threads, tid, sizeof(thread->tid), thread);
	}
}

int motion_add(struct motion *motion, const struct summary_source *sample)
{
	cleanup(file_view_deinit) struct file_view written = { 0 };
	int err = summary_make(sample, write_digests, NULL, &written);
	const struct stack_digest *digests = (const void *)written.data;

	if (err)
		return err;
	if (!motion->count)
		motion_start(motion, sample->input.capture);
	for (size_t i = 0; i < written.size / sizeof(*digests); i++) {
		struct thread_motion *thread = motion_find(motion, digests[i].tid);

		if (thread && !motion->count)
			thread->stack = digests[i].stack;
		if (thread && thread->stack == digests[i].stack)
			thread->same_count++;
	}
	motion->count++;

	struct timespec due =
		clock_monotonic_at(motion->first_ns + motion->count * motion->interval_ns);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR)
		;
	return 0;
}

static void motion_describe_thread(const struct motion *motion, json_t *json)
{
	struct stack_digest digest = thread_digest(json);
	const struct thread_motion *first = motion_find(motion, digest.tid);
	uint64_t cpu_ns = json_integer_value(json_object_get(json, "cpu_ns"));

	/* It has the id of a thread that has ended. */
	if (first && cpu_ns < first->cpu_ns)
		first = NULL;
	json_object_set_new(json, "unmoved",
			    json_boolean(first && first->same_count == motion->count &&
					 first->stack == digest.stack));
	if (first || motion->first_was_whole)
		json_set_int(json, "cpu_delta_ns", cpu_ns - (first ? first->cpu_ns : 0));
}

void motion_describe(const struct motion *motion, const struct capture *last, json_t *report)
{
	json_t *thread;
	size_t i;

	if (!motion->count)
		return;

	json_t *samples = json_ensure_object(report, "samples");
	uint64_t mean_ns = (last->death.verdict_ns - motion->first_ns) / motion->count;
	bool late = mean_ns > motion->interval_ns + motion->interval_ns * LATE_PERCENT / 100;

	json_set_int(samples, "count", motion->count + 1);
	json_set_int(samples, "interval_ns", late ? mean_ns : motion->interval_ns);
	if (late)
		report_warn(report, "samples-late",
			    "the samples could not be taken as often as asked; the interval shown "
			    "is their mean");
	json_array_foreach(json_object_get(report, "threads"), i, thread)
		motion_describe_thread(motion, thread);
}

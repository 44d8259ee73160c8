#include "watch/metering.h"

#include <sys/param.h>

#include "base/clock.h"
#include "kernel/proc.h"
#include "memory/live.h"
#include "watch/subject.h"

/* The pause between tries grows with the time since the runtime was met. */
#define PLAN_PAUSE_MIN_NS (10 * NS_PER_MS)
#define PLAN_PAUSE_SHARE 4
#define TREND_PAUSE_MIN_NS (3 * NS_PER_S)
#define TREND_PAUSE_MAX_NS (60 * NS_PER_S)

void metering_init(struct metering *metering, const struct subject *subject)
{
	*metering = (struct metering){ 0 };
	kernel_add_tally(subject->context->kernel, subject->process.head.process_key);
}

void metering_deinit(struct metering *metering, const struct subject *subject)
{
	metering_reset(metering);
	if (metering->is_on_board && (subject->has_left || subject->conduct.is_excluded))
		board_end(subject->context->board, subject->process.head.process_key);
	kernel_remove_tally(subject->context->kernel, subject->process.head.process_key);
}

void metering_reset(struct metering *metering)
{
	vec_deinit(&metering->trail);
	metering->has_plan = false;
	metering->plan_ns = 0;
	vec_deinit(&metering->trend);
	metering->trend_ns = 0;
}

/* False while the runtime is starting. */
static bool subject_make_plan(struct subject *subject)
{
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();
	struct runtime *runtime = subject->attachment.runtime;
	struct counter_plan plan = { .exec_count = subject->process.exec_count,
				     .from_start = subject->process.event == PROCESS_EXECUTED };

	if (live_memory_init(thread_fd, &live))
		return false;
	runtime->ops->list_counters(runtime, &live.memory, set);
	if (!set->is_started)
		return false;
	counter_set_write_plan(set, &plan);
	return !kernel_set_plan(subject->context->kernel, subject->process.head.process_key, &plan);
}

static bool subject_belongs_on_board(const struct subject *subject)
{
	return subject->attachment.file ||
	       (subject->process.flags & PROCESS_NAMED && !subject_is_held(subject));
}

static void metering_tell_board(struct metering *metering, const struct subject *subject,
				unsigned roles)
{
	const struct rec_process *process = &subject->process;
	struct board *board = subject->context->board;

	if (!board || !subject_belongs_on_board(subject))
		return;
	if (!metering->is_on_board)
		board_add(board, process->head.process_key, process->pid, process->start_ns,
			  subject->proc_fd, roles);
	else if (roles != metering->roles)
		board_set_roles(board, process->head.process_key, roles);
	metering->is_on_board = true;
	metering->roles = roles;
}

/* The heap's figures are those of the last collection. */
static void metering_sample_trend(struct metering *metering, const struct subject *subject)
{
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	const vitals_list *trail = &metering->trail;
	struct vitals sample = trail->count ? trail->items[trail->count - 1] : (struct vitals){ 0 };
	struct proc_status status;

	sample.time_ns = clock_now_ns();
	sample.known &= 1U << VITAL_HEAP_USED | 1U << VITAL_HEAP_COMMITTED;
	metering->trend_ns =
		sample.time_ns +
		MIN(MAX((sample.time_ns - subject->process.head.time_ns) / PLAN_PAUSE_SHARE,
			TREND_PAUSE_MIN_NS),
		    TREND_PAUSE_MAX_NS);
	if (proc_read_status(thread_fd, &status) || !status.virtual_bytes)
		return;
	vitals_set(&sample, VITAL_RESIDENT,
		   (int64_t)(status.anonymous_bytes + status.file_bytes + status.shared_bytes));
	vitals_set(&sample, VITAL_THREADS, (int64_t)status.thread_count);
	vitals_trend_add(&metering->trend, &sample);
	metering->identity = status.identity;
}

uint64_t metering_tend(struct metering *metering, struct subject *subject)
{
	const struct attachment *attachment = &subject->attachment;
	const struct runtime *runtime = attachment->runtime;
	unsigned roles =
		runtime && attachment->probes.tid ? runtime_build_roles(runtime->build) : 0;

	if (attachment->shed & NEED_PAUSES)
		roles &= 1U << ROLE_COMPILED;
	if (clock_now_ns() >= metering->trend_ns)
		metering_sample_trend(metering, subject);

	bool wants_plan = roles >> ROLE_PAUSE_END & 1 && runtime->base && !metering->has_plan;

	/* Until its code is known, a runtime is starting and has no counters. */
	if (wants_plan && attachment->code_is_known && clock_now_ns() >= metering->plan_ns) {
		metering->has_plan = subject_make_plan(subject);

		uint64_t now_ns = clock_now_ns();
		metering->plan_ns = now_ns + MAX((now_ns - attachment->met_ns) / PLAN_PAUSE_SHARE,
						 PLAN_PAUSE_MIN_NS);
	}
	metering_tell_board(metering, subject, roles);
	return wants_plan && attachment->code_is_known && !metering->has_plan
		       ? MIN(metering->plan_ns, metering->trend_ns)
		       : metering->trend_ns;
}

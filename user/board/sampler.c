/* The threads that read a process: one for the board, and one for its agent. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/thread.h"
#include "board/agent.h"
#include "board/gauge.h"
#include "live/meter.h"

#define REFRESH_PAUSE_NS (20 * NS_PER_MS) /* so that a flood of requests costs a target little */

/* Call it with the lock held. */
static void gauge_note_begun(struct gauge *gauge, bool *has_begun)
{
	struct board *board = gauge->board;

	if (*has_begun)
		return;
	*has_begun = true;
	gauge->unbegun--;
	if (!board->is_closed && board->options.ready_fd >= 0)
		eventfd_write(board->options.ready_fd, 1);
}

/* Hands over a read that began at `begun_ns`, and waits for the next. False if there is none. */
static bool sampler_report(struct gauge *gauge, struct reading *reading, int err, uint64_t begun_ns,
			   bool *has_begun)
{
	struct board *board = gauge->board;
	uint64_t now_ns = clock_now_ns();
	uint64_t due_ns = reading ? (now_ns / NS_PER_S + 1) * NS_PER_S : now_ns + METER_RETRY_NS;

	lock_scope(&board->lock);
	if (err == -ESRCH)
		gauge_end(gauge);
	if (reading && !board->is_closed && !gauge->ended_ns)
		gauge_publish(gauge, reading);
	if (!err)
		gauge->tried_ns = begun_ns;
	gauge_note_begun(gauge, has_begun);
	pthread_cond_broadcast(&board->sampled);
	while (!board->is_closed && !gauge->ended_ns) {
		if (board->wanted_ns > begun_ns)
			due_ns = MIN(due_ns, begun_ns + REFRESH_PAUSE_NS);
		if (clock_now_ns() >= due_ns)
			return true;
		board_wait(board, &board->wanted, due_ns);
	}
	return false;
}

static void *sampler_run(void *context)
{
	struct gauge *gauge = context;
	struct meter *meter = meter_new(gauge->entry.pid, gauge->proc_fd);
	bool has_begun = false, goes_on = true;

	while (goes_on) {
		cleanup(reading_unrefp) struct reading *reading = NULL;
		uint64_t begun_ns = clock_now_ns();
		int err = meter_read(meter, &reading);

		goes_on = sampler_report(gauge, meter_is_starting(meter) ? NULL : reading, err,
					 begun_ns, &has_begun);
	}
	meter_free(meter);
	gauge_release(gauge);
	return NULL;
}

/* False if there is no more to send. */
static bool agent_thread_wait(struct gauge *gauge, uint64_t due_ns, bool *has_begun)
{
	struct board *board = gauge->board;

	lock_scope(&board->lock);
	gauge_note_begun(gauge, has_begun);
	while (!board->is_closed && !gauge->ended_ns && clock_now_ns() < due_ns)
		board_wait(board, &board->wanted, due_ns);
	return !board->is_closed && !gauge->ended_ns;
}

static void agent_thread_loop(struct gauge *gauge, struct agent *agent)
{
	cleanup(meter_freep) struct meter *meter = meter_new(gauge->entry.pid, gauge->proc_fd);
	bool has_begun = false;

	for (;;) {
		cleanup(reading_unrefp) struct reading *reading = NULL;
		int err = meter_read(meter, &reading);
		bool is_starting = meter_is_starting(meter);
		uint64_t due_ns = clock_now_ns() + (is_starting ? METER_RETRY_NS : NS_PER_S);

		if (!err && !is_starting && reading->set->ops) {
			agent_check_choices(agent, reading);
			if (!agent_thread_wait(gauge, 0, &has_begun))
				return;
			if (!agent_send(agent, reading))
				board_count_loss(gauge->board, LOSS_AGENT, 1);
			due_ns = agent_due_ns(agent);
		}
		if (!agent_thread_wait(gauge, err == -ESRCH ? 0 : due_ns, &has_begun) ||
		    err == -ESRCH)
			return;
	}
}

static struct agent *board_new_agent(struct board *board)
{
	lock_scope(&board->lock);
	return board->is_closed ? NULL : agent_new(board->options.agent);
}

static void *agent_thread_run(void *context)
{
	struct gauge *gauge = context;
	struct agent *agent = board_new_agent(gauge->board);

	if (agent)
		agent_thread_loop(gauge, agent);
	agent_free(agent);
	gauge_release(gauge);
	return NULL;
}

static void gauge_start_thread(struct gauge *gauge, void *(*run)(void *))
{
	if (thread_start(run, gauge)) {
		gauge->board->ledger.losses[LOSS_UNMETERED]++;
		return;
	}
	gauge->users++;
	gauge->unbegun++;
}

void gauge_start_threads(struct gauge *gauge)
{
	if (gauge->board->options.samples)
		gauge_start_thread(gauge, sampler_run);
	if (gauge->board->options.agent)
		gauge_start_thread(gauge, agent_thread_run);
}

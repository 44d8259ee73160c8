#include "watch/actions.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/units.h"
#include "event/wording.h"
#include "kernel/proc.h"
#include "watch/dumps.h"
#include "watch/subject.h"

#define SNAPSHOT_ACTIONS (ACTION_JAVADUMP | ACTION_LONG_PAUSE)
#define SNAPSHOT_WAIT_NS (10 * NS_PER_S)
#define LATE_NS (2 * NS_PER_S)
#define SIGNAL_PAUSE_NS (500 * NS_PER_MS)
#define ABORT_TRIES 5
#define FATAL_FRESH_NS (5 * NS_PER_S) /* after its last signal, a death has a cause of its own */

static struct rec_event *hit_dup(const struct rec_event *hit)
{
	return xmemdup(hit, sizeof(*hit) + hit->event.text_size);
}

static char *hit_place(const struct rec_event *hit)
{
	struct event event;

	return event_decode(&hit->event, event_size(&hit->event), &event) ? event_place(&event)
									  : xstrdup("a trigger");
}

static int hit_signal(const struct rec_event *hit)
{
	return hit->actions & ACTION_SEGV ? SIGSEGV : SIGABRT;
}

static void actions_signal(struct actions *actions, const struct subject *subject)
{
	cleanup(closep) int fd = proc_open_for_signals(subject->proc_fd);

	pidfd_send_signal(fd, hit_signal(actions->fatal), NULL, 0);
}

/* What comes after the hit's dumps. */
static void actions_finish_hit(struct actions *actions, struct subject *subject,
			       const struct rec_event *hit)
{
	if (hit->actions & ACTIONS_THAT_KILL && !subject->has_exited) {
		cleanup(freep) char *place = hit_place(hit);

		free(actions->fatal);
		actions->fatal = hit_dup(hit);
		actions->signals_sent = 1;
		actions->signal_ns = clock_now_ns() + SIGNAL_PAUSE_NS;
		log_line("%sprocess %u gets %s, by the trigger action %s at %s",
			 hit->actions & ACTION_ASSERT ? "** ASSERTION FAILED ** " : "",
			 subject->process.pid, signal_name(hit_signal(hit)).text,
			 action_name(hit->actions & ACTIONS_THAT_KILL), place);
		if (hit->undone & ACTIONS_THAT_KILL)
			actions_signal(actions, subject);
	}
	hook_folder_return_ticket(subject->context->engine->options.hook, hit->ticket);
}

/* Hits can come faster than dumps are written, and one that is long past says nothing new. */
static void actions_dump(struct actions *actions, struct subject *subject,
			 const struct rec_event *hit)
{
	static const struct {
		unsigned actions;
		void (*dump)(struct subject *subject, const struct dump_order *order);
	} kinds[DUMP_KINDS] = {
		[DUMP_SNAP] = { ACTION_SNAP | ACTION_ASSERT, dump_snap },
		[DUMP_CORE] = { ACTION_COREDUMP, dump_core },
		[DUMP_HEAP] = { ACTION_HEAPDUMP, dump_heap },
	};
	cleanup(freep) char *place = hit_place(hit);

	for (enum dump_kind kind = 0; kind < DUMP_KINDS; kind++) {
		if (!(hit->actions & kinds[kind].actions))
			continue;
		if (hit->head.time_ns + LATE_NS < actions->dump_end_ns[kind]) {
			actions->skipped++;
			continue;
		}
		kinds[kind].dump(subject, &(struct dump_order){ ++actions->dump_counts[kind],
								hit->head.tid, place });
		actions->dump_end_ns[kind] = clock_now_ns();
	}
}

void actions_perform(struct actions *actions, struct subject *subject, const struct rec_event *hit)
{
	actions_dump(actions, subject, hit);
	if (hit->actions & ~hit->undone & SNAPSHOT_ACTIONS)
		vec_push(&actions->awaiting, hit_dup(hit));
	else
		actions_finish_hit(actions, subject, hit);
}

static void actions_stop_awaiting(struct actions *actions, struct subject *subject, size_t index)
{
	cleanup(freep) struct rec_event *hit = actions->awaiting.items[index];

	actions->awaiting.items[index] = actions->awaiting.items[--actions->awaiting.count];
	actions_finish_hit(actions, subject, hit);
}

/* Mono ignores SIGABRT in managed code, and a thread may have it blocked. */
static uint64_t actions_insist(struct actions *actions, const struct subject *subject)
{
	if (!actions->fatal || hit_signal(actions->fatal) != SIGABRT || subject->has_exited ||
	    subject->capture.has_death || actions->signals_sent > ABORT_TRIES)
		return UINT64_MAX;
	if (clock_now_ns() < actions->signal_ns)
		return actions->signal_ns;
	if (actions->signals_sent++ == ABORT_TRIES)
		log_line("process %u ignores SIGABRT, and runs on", subject->process.pid);
	else
		actions_signal(actions, subject);
	return actions->signal_ns = clock_now_ns() + SIGNAL_PAUSE_NS;
}

uint64_t actions_tend(struct actions *actions, struct subject *subject)
{
	uint64_t due_ns = UINT64_MAX;

	for (size_t i = actions->awaiting.count; i-- > 0;) {
		uint64_t end_ns = actions->awaiting.items[i]->head.time_ns + SNAPSHOT_WAIT_NS;

		if (clock_now_ns() >= end_ns && !subject->snapshots.capture.has_death)
			actions_stop_awaiting(actions, subject, i);
		else
			due_ns = MIN(due_ns, MAX(end_ns, clock_now_ns() + SIGNAL_PAUSE_NS));
	}

	uint64_t signal_ns = actions_insist(actions, subject);
	return MIN(due_ns, signal_ns);
}

static void cause_set_trigger(json_t *cause, const char *action, const struct rec_event *hit)
{
	struct event event;

	if (event_decode(&hit->event, event_size(&hit->event), &event))
		json_object_set_new(cause, "trigger",
				    json_pack("{ss so}", "action", action, "event",
					      event_to_json(&event, clock_boot_wall_ns() +
									    event.head.time_ns)));
}

static void cause_explain_death(json_t *cause, const struct rec_event *hit)
{
	const char *action = action_name(hit->actions & ACTIONS_THAT_KILL);
	cleanup(freep) char *place = hit_place(hit);
	cleanup(freep) char *message = xasprintf("the trigger action %s, at %s", action, place);

	cause_set_trigger(cause, action, hit);
	json_set_text(cause, "message", message);
	if (hit->actions & ACTION_ASSERT)
		json_set_text(cause, "kind", "assertion");
}

void actions_explain(struct actions *actions, struct subject *subject,
		     const struct rec_death *death, json_t *cause)
{
	const struct rec_event *fatal = actions->fatal;

	if (death->trigger != DEATH_SNAPSHOT) {
		if (fatal && death->verdict_ns < actions->signal_ns + FATAL_FRESH_NS &&
		    !strcmp(json_get_text(cause, "signal") ?: "",
			    signal_name(hit_signal(fatal)).text))
			cause_explain_death(cause, fatal);
		return;
	}
	for (size_t i = actions->awaiting.count; i-- > 0;) {
		const struct rec_event *hit = actions->awaiting.items[i];

		if (hit->head.time_ns != death->verdict_ns)
			continue;
		cause_set_trigger(cause, hit->actions & ACTION_JAVADUMP ? "javadump" : "long-pause",
				  hit);
		actions_stop_awaiting(actions, subject, i);
	}
}

void actions_end_program(struct actions *actions, struct subject *subject)
{
	vec_foreach(hit, &actions->awaiting) {
		hook_folder_return_ticket(subject->context->engine->options.hook, (*hit)->ticket);
		free(*hit);
	}
	vec_deinit(&actions->awaiting);
	free(take_ptr(actions->fatal));
}

void actions_deinit(struct actions *actions, uint32_t pid, uint64_t lost)
{
	uint64_t count = actions->skipped + lost;

	if (count)
		log_line("%ju trigger action%s of process %u came faster than they could be done, "
			 "and "
			 "got skipped; a match count limits them",
			 (uintmax_t)count, plural(count), pid);
}

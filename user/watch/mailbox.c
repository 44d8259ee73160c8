#include "watch/mailbox.h"

#include <string.h>

#include "base/clock.h"
#include "base/lock.h"

/* A reader that is held up loses routine events first, and then stacks. */
#define ROUTINE_BYTES_MAX (32U << 20)
#define STACK_BYTES_MAX (1U << 30)

/* A record is stored after its size, and padded so that the next is aligned. */
static size_t stored_size(size_t size)
{
	return sizeof(size_t) + (size + sizeof(size_t) - 1) / sizeof(size_t) * sizeof(size_t);
}

void mailbox_init(struct mailbox *ret)
{
	*ret = (struct mailbox){ PTHREAD_MUTEX_INITIALIZER,
				 PTHREAD_COND_INITIALIZER,
				 { 0 },
				 false,
				 MAILBOX_TRACE_BYTES };
}

void mailbox_deinit(struct mailbox *mailbox)
{
	batch_deinit(&mailbox->waiting);
}

static size_t record_limit(const struct rec_head *record)
{
	if (record->kind == REC_PROCESS || record->kind == REC_EXIT || record->kind == REC_DEATH ||
	    record->kind == REC_WITHDRAWN || record->kind == REC_LEFT || record->kind == REC_OOM)
		return SIZE_MAX;
	return record->lane == LANE_LIVE || record->lane == LANE_SUSPECT ? ROUTINE_BYTES_MAX
									 : STACK_BYTES_MAX;
}

static bool record_is_of_trace(const struct rec_head *record)
{
	return record->kind == REC_EVENT || record->snapshot == SNAPSHOT_OF_STACK;
}

/* Returns false, and counts it, if the record has to go. */
static bool mailbox_admit(struct mailbox *mailbox, const struct rec_head *record)
{
	const struct rec_event *event = record->kind == REC_EVENT ? (const void *)record : NULL;
	struct batch *batch = &mailbox->waiting;

	if (!record_is_of_trace(record)) {
		batch->dropped += batch->size - batch->trace_bytes > record_limit(record);
		return batch->size - batch->trace_bytes <= record_limit(record);
	}
	if (batch->trace_bytes <= mailbox->trace_bytes_max ||
	    (event && event->actions & ~ACTION_JSTACKTRACE &&
	     batch->trace_bytes <= 2 * mailbox->trace_bytes_max))
		return true;
	for (int i = 0; event && i < STREAM_COUNT; i++)
		batch->dropped_events[i] += event->destinations >> i & 1;
	batch->dropped_actions += event && event->actions;
	return false;
}

void mailbox_post(struct mailbox *mailbox, const struct rec_head *record, size_t size)
{
	struct batch *batch = &mailbox->waiting;

	lock_scope(&mailbox->lock);
	if (!mailbox_admit(mailbox, record))
		return;
	batch->trace_bytes += record_is_of_trace(record) ? stored_size(size) : 0;
	if (batch->size + stored_size(size) > batch->capacity) {
		batch->capacity = 2 * batch->size + stored_size(size);
		batch->bytes = must_alloc(realloc(batch->bytes, batch->capacity));
	}
	memcpy(batch->bytes + batch->size, &size, sizeof(size));
	memcpy(batch->bytes + batch->size + sizeof(size), record, size);
	batch->size += stored_size(size);
	pthread_cond_signal(&mailbox->changed);
}

void mailbox_count_dropped(struct mailbox *mailbox)
{
	lock_scope(&mailbox->lock);
	mailbox->waiting.dropped++;
}

void mailbox_close(struct mailbox *mailbox)
{
	lock_scope(&mailbox->lock);
	mailbox->waiting.closed = true;
	pthread_cond_signal(&mailbox->changed);
}

struct batch mailbox_take(struct mailbox *mailbox, uint64_t deadline_ns)
{
	struct batch *waiting = &mailbox->waiting;

	lock_scope(&mailbox->lock);
	while (!waiting->size && !waiting->closed && clock_now_ns() < deadline_ns) {
		struct timespec until =
			clock_monotonic_at(deadline_ns == UINT64_MAX ? 0 : deadline_ns);

		if (deadline_ns == UINT64_MAX)
			pthread_cond_wait(&mailbox->changed, &mailbox->lock);
		else
			pthread_cond_clockwait(&mailbox->changed, &mailbox->lock, CLOCK_MONOTONIC,
					       &until);
	}

	struct batch batch = *waiting;
	*waiting = (struct batch){ 0 };
	return batch;
}

bool mailbox_claim(struct mailbox *mailbox)
{
	lock_scope(&mailbox->lock);
	if (mailbox->has_reader)
		return false;
	mailbox->has_reader = true;
	return true;
}

bool mailbox_leave(struct mailbox *mailbox, bool even_if_full)
{
	lock_scope(&mailbox->lock);
	mailbox->has_reader = !even_if_full && (mailbox->waiting.size || mailbox->waiting.closed);
	return !mailbox->has_reader;
}

const struct rec_head *batch_next(struct batch *batch, size_t *ret_size)
{
	if (batch->at >= batch->size)
		return NULL;

	const uint8_t *stored = batch->bytes + batch->at;
	memcpy(ret_size, stored, sizeof(size_t));
	batch->at += stored_size(*ret_size);
	return (const struct rec_head *)(stored + sizeof(size_t));
}

void batch_deinit(struct batch *batch)
{
	free(batch->bytes);
	*batch = (struct batch){ 0 };
}

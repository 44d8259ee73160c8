/* Hands records from the thread that drains the ring to one other thread. Posting never waits. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/shared.h"

/* How much of a trace may wait for its reader, with `buffers=dynamic` and without. */
#define MAILBOX_TRACE_BYTES (256U << 20)
#define MAILBOX_TRACE_BYTES_FIXED (1U << 20)

struct batch {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	size_t at;
	size_t trace_bytes; /* of its size */
	uint64_t dropped;   /* records that found the mailbox full, but for those of the trace */
	uint64_t dropped_events[STREAM_COUNT], dropped_actions;
	bool closed; /* the reader is asked to stop */
};

struct mailbox {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch waiting;
	bool has_reader;
	size_t trace_bytes_max;
};

void mailbox_init(struct mailbox *ret);
void mailbox_deinit(struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, const struct rec_head *record, size_t size);

/* For a record that was not even posted. */
void mailbox_count_dropped(struct mailbox *mailbox);
void mailbox_close(struct mailbox *mailbox);

/* Waits until there is something, or until `deadline_ns` unless that is UINT64_MAX. */
struct batch mailbox_take(struct mailbox *mailbox, uint64_t deadline_ns);

/* Returns true if there was no reader, and then the caller has to start one. */
bool mailbox_claim(struct mailbox *mailbox);

/* Ends a reader's turn. False if there is mail after all, and it has to stay. */
bool mailbox_leave(struct mailbox *mailbox, bool even_if_full);

/* The next record, or NULL. */
const struct rec_head *batch_next(struct batch *batch, size_t *ret_size);
void batch_deinit(struct batch *batch);

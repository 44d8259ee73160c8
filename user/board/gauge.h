/* What board.c and sampler.c share. The board's lock covers all that changes. */
#pragma once

#include <pthread.h>

#include "board/board.h"

/* One process on the board. */
struct gauge {
	struct board *board;
	unsigned users; /* the board and the threads */
	int proc_fd, pid_fd;
	uint64_t added_ns, ended_ns;
	unsigned unbegun;  /* threads that have yet to read it once */
	bool has_sample;   /* else the entry's reading is an empty one */
	bool has_replica;  /* from when it is first listed */
	uint64_t tried_ns; /* when the last read that is over began */
	struct board_entry entry;
	vitals_list history; /* a ring, once it is full */
	size_t oldest;
};

struct board {
	struct board_options options;
	pthread_mutex_t lock;
	pthread_cond_t wanted;	/* the samplers wait on this, */
	pthread_cond_t sampled; /* those who asked for a sample on this, */
	pthread_cond_t news;	/* and the event streams on this */
	unsigned users;		/* the owner and the gauges */
	bool is_closed;
	uint64_t wanted_ns;
	uint64_t report_serial;
	VEC(struct gauge *) gauges;
	struct ledger ledger;
};

/* These are called with the lock held. */
void gauge_publish(struct gauge *gauge, struct reading *reading);
void gauge_end(struct gauge *gauge);
void board_wait(struct board *board, pthread_cond_t *condition, uint64_t deadline_ns);
void gauge_start_threads(struct gauge *gauge);

/* For a thread's end. It takes the lock. */
void gauge_release(struct gauge *gauge);

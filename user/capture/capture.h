/* Puts together what BPF sends about one process's death or snapshot. It interprets nothing. */
#pragma once

#include "base/hash.h"
#include "memory/pieces.h"
#include "target/mapping.h"

#define SUSPECTS_KEPT 8

struct captured_thread {
	struct rec_thread record;
	struct pieces *stack;
	UT_hash_handle hh;
};

/* A thread as it was at a fault that had a handler. */
struct suspect {
	struct rec_death fault;		/* its time is 0 in an unused slot */
	struct captured_thread *thread; /* NULL if the ring was full */
	mapping_list mappings;
};

struct stream;

/* A zeroed one is empty. */
struct capture {
	struct stream *streams; /* records that still wait for the one that closes them */
	struct suspect suspects[SUSPECTS_KEPT];
	size_t suspect_count; /* of all time */

	bool has_death;
	struct rec_death death;
	mapping_list mappings;
	struct pieces *memory; /* what the recipes copied; never NULL once there is a `death` */
	struct captured_thread *threads;
};

void capture_deinit(struct capture *capture);

/* Takes a REC_MEMORY, REC_THREAD, REC_SUSPECT or REC_DEATH, or the mappings that go with them. */
void capture_add(struct capture *capture, const struct rec_head *record, size_t size);

/* The memory that came before a REC_PROBE; the caller frees it. */
struct pieces *capture_take_copied(struct capture *capture, const struct rec_head *probe);

struct captured_thread *capture_find_thread(const struct capture *capture, uint32_t tid);

/* The thread's suspect of that time, or its last if `fault_ns` is 0; or NULL. */
struct suspect *capture_find_suspect(struct capture *capture, uint32_t tid, uint64_t fault_ns);

/* The suspect that the death began with, or NULL. */
struct suspect *capture_find_culprit(struct capture *capture);

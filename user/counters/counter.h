/* The counters that one process has: what each is, and where its value lies. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/shared.h"
#include "base/vec.h"
#include "memory/memory.h"

#define COUNTERS_MAX 8192
#define COUNTER_NAME_MAX 256
#define COUNTER_TEXT_MAX 4096
#define COUNTER_TEXTS_MAX (256 << 10) /* of one set, together */

enum counter_type {
	TYPE_INT,
	TYPE_UINT,
	TYPE_WORD,
	TYPE_LONG,
	TYPE_ULONG,
	TYPE_DOUBLE,
	TYPE_STRING,
};

enum counter_unit {
	UNIT_NONE,
	UNIT_COUNT,
	UNIT_BYTES,
	UNIT_PERCENT,
	UNIT_HERTZ,
	UNIT_TEXT,
	UNIT_NS,
	UNIT_100NS,
	UNIT_US,
};

enum counter_variance {
	VARIANCE_VARIABLE,
	VARIANCE_MONOTONIC,
	VARIANCE_CONSTANT,
};

/* What a counter is about, in the terms and with the numbers of Mono's agent protocol. */
enum counter_topic {
	TOPIC_JIT,
	TOPIC_GC,
	TOPIC_METADATA,
	TOPIC_GENERICS,
	TOPIC_SECURITY,
	TOPIC_REMOTING,
	TOPIC_EXCEPTIONS,
	TOPIC_THREADS,
	TOPIC_THREAD_POOL,
	TOPIC_IO,
	TOPIC_COUNT,
};

/* What procfs tells. Times are in 100 ns, and loads in hundredths. */
enum system_figure {
	FIGURE_NONE,
	FIGURE_USER_TIME,
	FIGURE_SYSTEM_TIME,
	FIGURE_TOTAL_TIME,
	FIGURE_PAGE_FAULTS,
	FIGURE_THREADS,
	FIGURE_VIRTUAL_BYTES,
	FIGURE_RESIDENT_BYTES,
	FIGURE_DATA_BYTES,
	FIGURE_SWAP_BYTES,
	FIGURE_LOAD_1,
	FIGURE_LOAD_5,
	FIGURE_LOAD_15,
	FIGURE_COUNT,
};

/* It has one of an address, a figure and a lack. */
struct counter {
	char *name; /* valid UTF-8, and no other in the set has it */
	char *section;
	enum counter_type type;
	enum counter_unit unit;
	enum counter_variance variance;
	enum counter_topic topic;
	bool is_secret; /* it holds the program's arguments */
	bool moves; /* its address holds only as long as the guards do, so BPF is not told of it */

	uint64_t address;
	uint32_t size;
	enum system_figure figure;
	const char *lack; /* why it cannot be read */

	enum vital vital; /* which it adds to, times `factor` */
	int32_t factor;
};

/* A kind of collection, by the counters of their number and their time. */
struct counter_collector {
	const struct counter *count, *time;
	char name[COLLECTOR_NAME_SIZE];
};

/* A word of the runtime's that changes when it adds a counter. */
struct counter_guard {
	uint64_t address, value;
};

struct counter_entry;
struct runtime_ops;

/* It is filled by one thread, and then never changes. */
struct counter_set {
	unsigned users;
	VEC(struct counter *) all; /* in the runtime's order */
	struct counter_entry *by_name;
	VEC(struct counter_guard) guards;
	bool is_started;  /* the runtime has made the counters that it starts with */
	const char *lack; /* why there are none, or not all */
	const char *vital_lacks[VITAL_COUNT];
	struct counter_collector collectors[COLLECTORS_MAX];
	size_t collector_count;
	uint64_t cause_address; /* of the text that says why it collects, or 0 */
	const char *no_cause;	/* what that is while it does not */
	size_t text_bytes;
	bool needs_loads;

	uint64_t program;	       /* which changes at an exec */
	const struct runtime_ops *ops; /* NULL for a native program, */
	bool is_unseen;		       /* or if its memory has never answered */
	char version[32];
	char *service;
	json_t *home; /* as in scope/home.h; or NULL */
};

struct counter_set *counter_set_new(void);
struct counter_set *counter_set_ref(struct counter_set *set);
void counter_set_unref(struct counter_set *set);
DEFINE_CLEANUP(struct counter_set *, counter_set_unref)

/* Copies `counter` with its name and section, which may be any bytes. NULL if the set is full. */
struct counter *counter_set_add(struct counter_set *set, const struct counter *counter);

/* The counter of that name, or NULL. */
struct counter *counter_set_find(const struct counter_set *set, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The counter of a later set that goes on from `counter`, or NULL. */
const struct counter *counter_set_find_same(const struct counter_set *set,
					    const struct counter *counter);

/* Its place in `all`. */
size_t counter_index(const struct counter *counter);

/* Returns the word at `address`, and makes it a guard. */
uint64_t counter_set_guard(struct counter_set *set, struct peek *peek, uint64_t address);

/* These ignore a counter that is NULL, or no integer in memory. A time is added as ns. */
void counter_add_to_vital(struct counter *counter, enum vital vital, int sign);
void counter_set_add_collector(struct counter_set *set, const char *name, struct counter *count,
			       struct counter *time);

/* The ns in one unit; 0 if that is no time. */
uint32_t counter_unit_ns(enum counter_unit unit);

/* Why the set gives no such vital. */
const char *counter_set_vital_lack(const struct counter_set *set, enum vital vital);

/* Tells BPF where the collectors and the terms of the vitals are. */
void counter_set_write_plan(const struct counter_set *set, struct counter_plan *plan);

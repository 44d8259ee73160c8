/* The values of a set of counters at one moment. It never changes, and threads may share it. */
#pragma once

#include "counters/system.h"

struct counter_value {
	const char *lack; /* why there is none; else NULL */
	union {
		int64_t integer; /* the bits of a TYPE_ULONG */
		double real;
		char *text; /* valid UTF-8 */
	};
};

struct reading {
	unsigned users;
	struct counter_set *set;
	uint32_t pid;
	struct vitals vitals; /* with the time */
	char *texts;	      /* which the values point into */
	struct counter_value values[];
};

/* Where a set's values lie, as few ranges of memory. */
struct reader;

struct reader *reader_new(struct counter_set *set);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)

struct counter_set *reader_set(const struct reader *reader);

/* Copies the ranges. False if the runtime has added counters since the set was listed. */
bool reader_copy(struct reader *reader, struct memory *memory);

/* Of what was last copied. */
struct reading *reader_decode(const struct reader *reader, const struct system_figures *figures,
			      uint32_t pid, uint64_t time_ns);

struct reading *reading_ref(struct reading *reading);
void reading_unref(struct reading *reading);
DEFINE_CLEANUP(struct reading *, reading_unref)

/* NULL unless the counter, which may be NULL too, has a value. */
const struct counter_value *reading_value(const struct reading *reading,
					  const struct counter *counter);

/* False unless it has a value that is an integer. */
bool reading_integer(const struct reading *reading, const struct counter *counter, int64_t *ret);

/* NULL unless it has a value that is text. */
const char *reading_text(const struct reading *reading, const struct counter *counter);

/* Any value but text. */
double counter_number(const struct counter *counter, const struct counter_value *value);

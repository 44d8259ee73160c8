/* Metrics in the text forms of Prometheus and OpenMetrics. */
#pragma once

#include "base/bytes.h"
#include "counters/reading.h"

enum family_type {
	FAMILY_GAUGE,
	FAMILY_COUNTER,
	FAMILY_HISTOGRAM,
	FAMILY_INFO,
};

/* A static description; its address is its identity. */
struct family {
	const char *name; /* without _total or _info */
	enum family_type type;
	const char *help;
};

struct family_lines {
	const struct family *family;
	struct bytes text;
};

/* Collects samples in any order, and keeps each family's together. A zeroed one is empty. */
struct series {
	VEC(struct family_lines) families;
	const char *const *labels; /* which each sample gets before its own */
};

/* Names and values in turn. A label whose value is NULL or empty is left out. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

void series_deinit(struct series *series);

/* `labels` may be NULL. */
void series_add(struct series *series, const struct family *family, const char *const *labels,
		double value);
void series_add_histogram(struct series *series, const struct family *family,
			  const char *const *labels, const struct histogram *histogram);

/* These add nothing for what has no value. A time is given in seconds. */
void series_add_counter(struct series *series, const struct family *family,
			const char *const *labels, const struct reading *reading,
			const struct counter *counter);
void series_add_vital(struct series *series, const struct family *family,
		      const struct vitals *vitals, enum vital vital);

void series_print(const struct series *series, bool is_openmetrics, FILE *out);

/* All that is known of a process at one moment. What is NULL is not counted for it. */
struct measures {
	const struct reading *reading;
	const struct histogram *pauses;
	const struct histogram *collections; /* one for each of the set's collectors */
};

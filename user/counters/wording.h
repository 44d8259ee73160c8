/* A counter's description, value and rate, as text. Results are malloc'ed and safe for a terminal.
 */
#pragma once

#include "counters/reading.h"

const char *counter_type_name(enum counter_type type);
const char *counter_unit_name(enum counter_unit unit);
const char *counter_variance_name(enum counter_variance variance);

/* As the runtime has it: "1048576". */
char *counter_value_exact(const struct counter *counter, const struct counter_value *value);

/* "1.0 MiB" or "18 ms"; NULL if its unit makes it no easier to read. */
char *counter_value_readable(const struct counter *counter, const struct counter_value *value);

/* "12.5/s", "3.1 MiB/s", or for a time "4.2%"; NULL if it has none. `earlier` may be NULL. */
char *counter_rate(const struct counter *counter, const struct reading *reading,
		   const struct reading *earlier);

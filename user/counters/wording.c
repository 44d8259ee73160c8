#include "counters/wording.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define READABLE_MAX 1e18

const char *counter_type_name(enum counter_type type)
{
	static const char *const names[] = { "int",   "uint",	"word",	 "long",
					     "ulong", "double", "string" };

	return names[type];
}

const char *counter_unit_name(enum counter_unit unit)
{
	static const char *const names[] = { "none", "count", "bytes", "percent", "hertz",
					     "text", "ns",    "100ns", "us" };

	return names[unit];
}

const char *counter_variance_name(enum counter_variance variance)
{
	static const char *const names[] = { "variable", "monotonic", "constant" };

	return names[variance];
}

char *counter_value_exact(const struct counter *counter, const struct counter_value *value)
{
	if (counter->type == TYPE_STRING)
		return text_for_terminal(value->text);
	if (counter->type == TYPE_DOUBLE)
		return xasprintf("%.15g", value->real);
	return xasprintf(counter->type == TYPE_ULONG ? "%" PRIu64 : "%" PRId64, value->integer);
}

char *counter_value_readable(const struct counter *counter, const struct counter_value *value)
{
	uint32_t unit_ns = counter_unit_ns(counter->unit);
	double number = counter->type == TYPE_STRING ? -1 : counter_number(counter, value);

	if (number < 0 || number > READABLE_MAX)
		return NULL;
	if (counter->unit == UNIT_BYTES)
		return xstrdup(units_bytes((uint64_t)number).text);
	return unit_ns ? xstrdup(units_duration((uint64_t)(number * unit_ns / NS_PER_US)).text)
		       : NULL;
}

char *counter_rate(const struct counter *counter, const struct reading *reading,
		   const struct reading *earlier)
{
	const struct counter *same = earlier && earlier->set->program == reading->set->program
					     ? counter_set_find_same(earlier->set, counter)
					     : NULL;
	const struct counter_value *now = reading_value(reading, counter);
	const struct counter_value *then = same ? reading_value(earlier, same) : NULL;

	if (!now || !then || counter->type == TYPE_STRING ||
	    counter->variance == VARIANCE_CONSTANT ||
	    reading->vitals.time_ns <= earlier->vitals.time_ns)
		return NULL;

	double rate = (counter_number(counter, now) - counter_number(same, then)) * NS_PER_S /
		      (double)(reading->vitals.time_ns - earlier->vitals.time_ns);
	uint32_t unit_ns = counter_unit_ns(counter->unit);

	if (unit_ns && counter->variance == VARIANCE_MONOTONIC)
		return xasprintf("%.1f%%", rate * unit_ns * 100 / NS_PER_S);
	if (unit_ns || fabs(rate) > READABLE_MAX)
		return NULL;
	if (counter->unit == UNIT_BYTES)
		return xasprintf("%s%s/s", rate < 0 ? "-" : "",
				 units_bytes((uint64_t)fabs(rate)).text);
	return xasprintf("%.*f/s", fabs(rate) < 100 && rate != 0, rate);
}

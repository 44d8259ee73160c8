#include "counters/series.h"

#include <string.h>

#include "base/clock.h"
#include "counters/vitals.h"

#define NUMBER_MAX 32

void series_deinit(struct series *series)
{
	vec_foreach(lines, &series->families)
		bytes_deinit(&lines->text);
	vec_deinit(&series->families);
}

static struct bytes *series_text(struct series *series, const struct family *family)
{
	vec_foreach(lines, &series->families)
		if (lines->family == family)
			return &lines->text;
	vec_push(&series->families, (struct family_lines){ .family = family });
	return &series->families.items[series->families.count - 1].text;
}

static void text_add(struct bytes *text, const char *part)
{
	bytes_add(text, part, strlen(part));
}

static void text_add_labels(struct bytes *text, const char *const *labels, bool *is_open)
{
	for (; labels && labels[0]; labels += 2) {
		if (!labels[1] || !*labels[1])
			continue;
		text_add(text, *is_open ? "," : "{");
		*is_open = true;
		text_add(text, labels[0]);
		text_add(text, "=\"");
		for (const char *at = labels[1]; *at; at++) {
			if (strchr("\\\"\n", *at))
				text_add(text, "\\");
			bytes_add(text, *at == '\n' ? "n" : at, 1);
		}
		text_add(text, "\"");
	}
}

/* `bound` is a bucket's, or NULL. */
static void series_add_line(struct series *series, const struct family *family, const char *suffix,
			    const char *const *labels, const char *bound, double value)
{
	struct bytes *text = series_text(series, family);
	char number[NUMBER_MAX];
	bool is_open = false;

	text_add(text, family->name);
	text_add(text, suffix);
	text_add_labels(text, series->labels, &is_open);
	text_add_labels(text, labels, &is_open);
	text_add_labels(text, LABELS("le", bound), &is_open);
	snprintf(number, sizeof(number), "%s %.15g\n", is_open ? "}" : "", value);
	text_add(text, number);
}

static const char *family_suffix(const struct family *family)
{
	return family->type == FAMILY_COUNTER ? "_total"
	       : family->type == FAMILY_INFO  ? "_info"
					      : "";
}

void series_add(struct series *series, const struct family *family, const char *const *labels,
		double value)
{
	/* OpenMetrics readers refuse a whole page with a negative counter, as one that wrapped. */
	if (family->type != FAMILY_COUNTER || value >= 0)
		series_add_line(series, family, family_suffix(family), labels, NULL, value);
}

void series_add_histogram(struct series *series, const struct family *family,
			  const char *const *labels, const struct histogram *histogram)
{
	double count = 0;

	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint64_t bound_ns = histogram_bound_ns(i);
		char bound[NUMBER_MAX] = "+Inf";

		/* OpenMetrics wants 1.0 for 1. */
		if (i < HISTOGRAM_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g%s", (double)bound_ns / NS_PER_S,
				 bound_ns % NS_PER_S ? "" : ".0");
		count += (double)histogram->buckets[i];
		series_add_line(series, family, "_bucket", labels, bound, count);
	}
	series_add_line(series, family, "_count", labels, NULL, count);
	series_add_line(series, family, "_sum", labels, NULL, (double)histogram->sum_ns / NS_PER_S);
}

void series_add_counter(struct series *series, const struct family *family,
			const char *const *labels, const struct reading *reading,
			const struct counter *counter)
{
	const struct counter_value *value = reading_value(reading, counter);

	if (!value || counter->type == TYPE_STRING)
		return;

	double number = counter_number(counter, value);
	uint32_t unit_ns = counter_unit_ns(counter->unit);
	series_add(series, family, labels, unit_ns ? number * unit_ns / NS_PER_S : number);
}

void series_add_vital(struct series *series, const struct family *family,
		      const struct vitals *vitals, enum vital vital)
{
	bool is_time = strstr(family->name, "_seconds");

	if (vitals_have(vitals, vital))
		series_add(series, family, NULL,
			   (double)vitals->value[vital] / (is_time ? NS_PER_S : 1));
}

static void family_print_head(const struct family *family, bool is_openmetrics, FILE *out)
{
	static const char *const types[] = { "gauge", "counter", "histogram", "info" };
	const char *suffix = is_openmetrics ? "" : family_suffix(family);
	const char *unit = strrchr(family->name, '_') + 1;

	fprintf(out, "# HELP %s%s %s\n", family->name, suffix, family->help);
	fprintf(out, "# TYPE %s%s %s\n", family->name, suffix,
		types[family->type == FAMILY_INFO && !is_openmetrics ? FAMILY_GAUGE
								     : family->type]);
	if (is_openmetrics && (strcmp(unit, "seconds") == 0 || strcmp(unit, "bytes") == 0))
		fprintf(out, "# UNIT %s %s\n", family->name, unit);
}

void series_print(const struct series *series, bool is_openmetrics, FILE *out)
{
	vec_foreach(lines, &series->families) {
		family_print_head(lines->family, is_openmetrics, out);
		fwrite(lines->text.data, 1, lines->text.size, out);
	}
	if (is_openmetrics)
		fputs("# EOF\n", out);
}

/* Filters and groups for the summaries of a listing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What is NULL or 0 takes all. */
struct report_filter {
	const char *fingerprint; /* its start, with or without the version */
	const char *service;	 /* as service_matches() takes it */
	const char *cause;	 /* a kind, a signal or an exception's type */
	uint64_t since_ns, until_ns;
};

void summaries_filter(json_t *summaries, const struct report_filter *filter);

enum grouping {
	GROUP_NONE,
	GROUP_FINGERPRINT,
	GROUP_SERVICE,
	GROUP_CAUSE,
	GROUP_HOUR,
	GROUP_DAY,
};

/* GROUP_NONE if that is no grouping's name. */
enum grouping grouping_parse(const char *word);

/*
 * An array of {key, count, dropped, first, newest}, in the order of their newest reports. `drops`
 * are those of drops_load(), or NULL.
 */
json_t *summaries_group(const json_t *summaries, enum grouping grouping, const json_t *drops);

void groups_print_text(FILE *out, const json_t *groups, enum grouping grouping, bool colour);

/* What --service means, for a process with that service and those members of scope/home.h. */
bool service_matches(const char *pattern, const char *service, const json_t *home);

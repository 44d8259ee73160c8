#include "report/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/query.h"
#include "report/summary.h"
#include "report/text_cause.h"
#include "report/text_table.h"
#include "report/throttle.h"

#define ID_START_MIN 4 /* so that a service such as "db" is taken for no container's id */

static const char *const titles[] = { "", "FINGERPRINT", "SERVICE", "CAUSE", "HOUR", "DAY" };

static bool fingerprint_starts_with(const json_t *summary, const char *start)
{
	const char *whole = member_text(summary, "fingerprint", "");

	return text_starts_with(whole, start) ||
	       (strchr(whole, ':') && text_starts_with(strchr(whole, ':') + 1, start));
}

static bool name_matches(const char *pattern, const char *name)
{
	return name && !fnmatch(pattern, name, 0);
}

bool service_matches(const char *pattern, const char *service, const json_t *home)
{
	const char *space = member_text(home, "namespace", ""),
		   *pod = member_text(home, "pod", NULL);
	cleanup(freep) char *full_service = xasprintf("%s/%s", space, service ?: "");
	cleanup(freep) char *full_pod = xasprintf("%s/%s", space, pod ?: "");

	return name_matches(pattern, service) || name_matches(pattern, pod) ||
	       name_matches(pattern, member_text(home, "unit", NULL)) ||
	       name_matches(pattern, member_text(home, "image", NULL)) ||
	       (*space &&
		(name_matches(pattern, full_service) || name_matches(pattern, full_pod))) ||
	       (strlen(pattern) >= ID_START_MIN &&
		text_starts_with(member_text(home, "container_id", ""), pattern));
}

static bool cause_matches(const json_t *cause, const char *word)
{
	return !strcasecmp(word, member_text(cause, "kind", "")) ||
	       !strcasecmp(word, member_text(cause, "signal", "")) ||
	       !strcasecmp(word, member_text(cause, "exception_type", "")) ||
	       !strcasecmp(word, cause_brief(cause));
}

static bool filter_takes(const struct report_filter *filter, const json_t *summary)
{
	int64_t time_us = 0;

	member_time(summary, "time", &time_us);
	return (!filter->fingerprint || fingerprint_starts_with(summary, filter->fingerprint)) &&
	       (!filter->service || service_matches(filter->service, report_service(summary),
						    json_object_get(summary, "process"))) &&
	       (!filter->cause ||
		cause_matches(json_object_get(summary, "cause"), filter->cause)) &&
	       (!filter->since_ns || time_us >= (int64_t)(filter->since_ns / NS_PER_US)) &&
	       (!filter->until_ns || time_us < (int64_t)(filter->until_ns / NS_PER_US));
}

void summaries_filter(json_t *summaries, const struct report_filter *filter)
{
	for (size_t i = json_array_size(summaries); i-- > 0;)
		if (!filter_takes(filter, json_array_get(summaries, i)))
			json_array_remove(summaries, i);
}

enum grouping grouping_parse(const char *word)
{
	for (enum grouping grouping = GROUP_FINGERPRINT; grouping <= GROUP_DAY; grouping++)
		if (!strcasecmp(word, titles[grouping]))
			return grouping;
	return GROUP_NONE;
}

static char *summary_key(const json_t *summary, enum grouping grouping)
{
	if (grouping == GROUP_FINGERPRINT)
		return xstrdup(member_text(summary, "fingerprint", "-"));
	if (grouping == GROUP_SERVICE)
		return xstrdup(report_service(summary) ?: "-");
	if (grouping == GROUP_CAUSE)
		return xstrdup(member_text(json_object_get(summary, "cause"), "kind", "-"));
	return member_time_text(summary, "time", grouping == GROUP_HOUR ? "%F %H:00" : "%F");
}

static void member_add(json_t *object, const char *key, uint64_t more)
{
	uint64_t count = 0;

	member_count(object, key, &count);
	json_set_int(object, key, (int64_t)(count + more));
}

json_t *summaries_group(const json_t *summaries, enum grouping grouping, const json_t *drops)
{
	cleanup(json_decrefp) json_t *by_key = json_object();
	cleanup(json_decrefp) json_t *uncounted = json_deep_copy(drops);
	json_t *groups = json_array(), *summary, *group;
	const char *name;
	size_t i;

	json_array_foreach(summaries, i, summary) {
		cleanup(freep) char *key = summary_key(summary, grouping);

		group = json_incref(json_object_get(by_key, key)) ?: json_pack("{ss}", "key", key);
		member_add(group, "count", 1);
		if (uncounted && grouping < GROUP_HOUR)
			member_add(group, "dropped", drops_take(uncounted, summary));
		if (!json_object_get(group, "first"))
			json_set_text(group, "first", member_text(summary, "time", NULL));
		json_object_set(group, "newest", summary);
		json_object_del(by_key, key);
		json_object_set_new(by_key, key, group);
	}
	json_object_foreach(by_key, name, group)
		json_array_append(groups, group);
	return groups;
}

static char *group_cell(const json_t *group, size_t column)
{
	const json_t *newest = json_object_get(group, "newest");
	uint64_t count;

	switch (column) {
	case 0:
		return xstrdup(member_text(group, "key", "-"));
	case 1:
	case 2:
		return xstrdup(member_count(group, column == 1 ? "count" : "dropped", &count)
				       ? units_count(count).text
				       : "-");
	case 3:
		return member_time_text(group, "first", "%F %T");
	case 4:
		return member_time_text(newest, "time", "%F %T");
	default:
		return xasprintf("%s  %s: %s %s", member_text(newest, "id", "-"),
				 report_service(newest) ?: "-",
				 cause_brief(json_object_get(newest, "cause")),
				 member_text(newest, "where", ""));
	}
}

void groups_print_text(FILE *out, const json_t *groups, enum grouping grouping, bool colour)
{
	const struct table_column columns[] = {
		{ titles[grouping], 32 },
		{ "COUNT", 16 },
		{ "DROPPED", 16 },
		{ "FIRST (UTC)", 19 },
		{ "LAST (UTC)", 19 },
		{ "NEWEST", 100 },
		{ 0 },
	};

	page_add_table(&(struct page){ .out = out, .colour = colour }, columns, groups, group_cell);
}

#include "compose/oom.h"

#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/json.h"
#include "base/warning.h"
#include "report/query.h"

static void json_set_pages(json_t *object, const char *key, int64_t pages)
{
	json_set_int(object, key, MAX(pages, 0) * sysconf(_SC_PAGESIZE));
}

/* The compiler may have added a suffix to the name. */
static bool oom_has_caller(const struct rec_oom *oom, const char *name)
{
	cleanup(freep) char *callers = xasprintf("%.*s", (int)sizeof(oom->callers), oom->callers);
	char *rest = callers, *word;

	while ((word = strsep(&rest, " .")) && strcmp(word, name) != 0)
		;
	return word;
}

static void describe_limit(const struct rec_oom *oom, json_t *json, json_t *report)
{
	struct sysinfo host;

	if (oom_has_caller(oom, "mem_cgroup_out_of_memory")) {
		json_set_text(json, "limit", "cgroup");
		if (oom->has_cgroup && oom->limit_pages)
			json_set_pages(json, "limit_bytes", (int64_t)oom->limit_pages);
	} else if (oom_has_caller(oom, "out_of_memory")) {
		json_set_text(json, "limit", "host");
		if (sysinfo(&host) == 0)
			json_set_int(json, "limit_bytes", (int64_t)(host.totalram * host.mem_unit));
	} else {
		report_warn(report, "oom-unexplained",
			    "the kernel's stack does not tell which limit was hit");
	}
}

static void describe_cgroup(const struct oom_kill *kill, json_t *json, json_t *report)
{
	const struct rec_oom *oom = &kill->record;

	if (!oom->has_cgroup)
		return;

	json_t *cgroup = json_ensure_object(json, "cgroup");
	json_set_text(cgroup, "path", kill->cgroup);
	if (oom->limit_pages)
		json_set_pages(cgroup, "limit_bytes", (int64_t)oom->limit_pages);
	json_set_pages(cgroup, "usage_bytes", (int64_t)oom->usage_pages);
	if (!oom->has_parts)
		return report_warn(report, "oom-unexplained",
				   "the cgroup's kinds of memory are missing, since this kernel "
				   "hides its symbols");
	json_set_pages(cgroup, "anonymous_bytes", oom->anonymous_pages);
	json_set_pages(cgroup, "file_bytes", oom->cache_pages - oom->shared_pages);
	json_set_pages(cgroup, "shared_bytes", oom->shared_pages);
}

static uint64_t mappings_generated_bytes(const mapping_list *mappings)
{
	uint64_t bytes = 0;

	vec_foreach(mapping, mappings)
		if (mapping->flags == MAPPING_EXECUTABLE)
			bytes += mapping->end - mapping->start;
	return bytes;
}

static uint64_t members_sum(const json_t *object, const char *const *keys)
{
	uint64_t sum = 0, count;

	for (; *keys; keys++)
		if (member_count(object, *keys, &count))
			sum += MIN(count, INT64_MAX / 64);
	return sum;
}

/* What a runtime has committed need not all be resident, so the rest is at least this much. */
static void describe_runtime(const struct scene *scene, json_t *json, const json_t *report)
{
	static const char *const own_memory[] = { "anonymous_bytes", "shared_bytes", "swap_bytes",
						  NULL };
	static const char *const parts[] = { "heap_bytes", "metadata_bytes", "code_bytes", NULL };
	uint64_t total = members_sum(json_object_get(report, "memory"), own_memory), heap;
	uint64_t metadata = members_sum(json_object_get(report, "counters"),
					scene->runtime->ops->metadata_counters);
	json_t *runtime = json_ensure_object(json, "runtime");

	if (metadata)
		json_set_int(runtime, "metadata_bytes", (int64_t)metadata);
	json_set_int(runtime, "code_bytes",
		     (int64_t)mappings_generated_bytes(scene->input->mappings));
	if (!member_count(json_object_get(report, "vitals"), "heap_committed_bytes", &heap))
		return;
	json_set_int(runtime, "heap_bytes", (int64_t)heap);
	json_set_int(json, "unexplained_bytes",
		     (int64_t)(total - MIN(total, members_sum(runtime, parts))));
}

void compose_oom(const struct scene *scene, json_t *report)
{
	const struct oom_kill *kill = scene->input->oom;

	if (!kill)
		return;

	json_t *json = json_ensure_object(report, "oom");
	json_set_text(json_object_get(report, "cause"), "kind", "oom-kill");
	describe_limit(&kill->record, json, report);
	describe_cgroup(kill, json, report);
	if (scene->runtime)
		describe_runtime(scene, json, report);
	vec_foreach(sample, scene->input->trend)
		json_array_append_new(json_ensure_array(json, "trend"), vitals_to_json(sample));
}

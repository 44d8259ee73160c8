#include "top/abilities.h"

#include "base/json.h"
#include "event/points.h"
#include "kernel/proc.h"
#include "live/builds.h"
#include "live/maps.h"
#include "runtime/inspection.h"
#include "scope/home.h"

#define NO_SITE "no place to probe was found in this build, which may be stripped"

void abilities_deinit(struct abilities *abilities)
{
	vec_foreach(build, &abilities->builds)
		runtime_build_free(build->probed);
	vec_deinit(&abilities->builds);
}

static const struct runtime_build *abilities_find_build(struct abilities *abilities, int thread_fd,
							const mapping_list *mappings)
{
	const struct runtime_build *found;
	const struct mapping *mapping = builds_find(thread_fd, mappings, &found);
	struct inspection inspection;

	if (!mapping)
		return NULL;
	vec_foreach(build, &abilities->builds)
		if (build->found == found)
			return build->probed ?: found;

	cleanup(closep) int fd = maps_open_file(thread_fd, mapping);
	inspection_run(fd, (struct probe_needs){ .deaths = true, .events = true }, &inspection);
	free(inspection.book);
	vec_push(&abilities->builds, (struct probed_build){ found, inspection.build });
	return inspection.build ?: found;
}

static void ability_add(json_t *json, const char *name, const char *lack)
{
	if (lack)
		json_set_text(json_ensure_object(json, "lacks"), name, lack);
	else
		json_array_append_new(json_ensure_array(json, "works"), json_string(name));
}

static bool build_sees_deaths(const struct runtime_build *build)
{
	vec_foreach(site, &build->sites)
		if (site->verdict >= SITE_PROVISIONAL)
			return true;
	return false;
}

static void describe_runtime(const struct runtime_build *build, const struct counter_set *set,
			     bool may_probe, json_t *json)
{
	const char *unprobed = build->refusal
				       ?: may_probe ? NULL
						    : "--no-uprobes forbids its probes";
	uint32_t traced = runtime_build_points(build);
	uint32_t others = POINT_BIT(POINT_CODE_LOAD) | POINT_BIT(POINT_THROW);

	ability_add(json, "frames", build->refusal);
	ability_add(json, "deaths", unprobed ?: build_sees_deaths(build) ? NULL : NO_SITE);
	ability_add(json, "counters", build->refusal ?: set->lack);
	ability_add(json, "jitdump", build->refusal);
	ability_add(json, "pauses", unprobed ?: traced & POINT_BIT(POINT_GC) ? NULL : NO_SITE);
	ability_add(json, "trace", unprobed ?: (traced & others) == others ? NULL : NO_SITE);
}

/* Those of a watcher with the default trace. */
static size_t build_count_probes(const struct runtime_build *build)
{
	size_t count = 0;

	vec_foreach(site, &build->sites)
		count += !site->wanted_by || site->wanted_by & NEED_PAUSES;
	return count;
}

static void describe_plan(const struct policy *policy, const struct applicant *applicant,
			  const struct runtime_build *build, json_t *json)
{
	cleanup(freep) char *exclusion = policy_find_exclusion(policy, applicant);

	json_set_text(json, "excluded_by", exclusion);
	json_set_int(json, "probes",
		     build && !exclusion && !policy->forbids_probes ? build_count_probes(build)
								    : 0);
}

json_t *abilities_describe(struct abilities *abilities, const struct board_entry *entry,
			   const struct policy *policy)
{
	cleanup(closep) int proc_fd = proc_open(entry->pid, entry->start_ns);
	cleanup(closep) int thread_fd = proc_open_thread(proc_fd);
	cleanup(json_decrefp) json_t *home = home_of_process(proc_fd);
	cleanup(maps_deinit) struct maps maps = { 0 };
	const struct counter_set *set = entry->reading->set;
	const struct runtime_build *build = NULL;
	const char *exe = NULL;
	struct proc_status status;

	if (proc_read_status(thread_fd, &status))
		return NULL;
	if (!set->is_unseen && entry->state == STATE_RUNNING && maps_load(thread_fd, &maps))
		build = abilities_find_build(abilities, thread_fd, &maps.mappings);
	vec_foreach(mapping, &maps.mappings)
		exe = mapping->flags & MAPPING_MAIN ? mapping->path : exe;

	json_t *json = json_object();
	json_set_int(json, "pid", entry->pid);
	if (status.ns_pid && status.ns_pid != status.pid)
		json_set_int(json, "ns_pid", (int64_t)status.ns_pid);
	json_set_int(json, "uid", (int64_t)status.uid);
	json_set_text(json, "service", set->service);
	json_set_text(json, "exe", exe);
	json_set_text(json_ensure_object(json, "runtime"), "name", counter_set_runtime_name(set));
	json_set_text(json_ensure_object(json, "runtime"), "version", set->version);
	json_object_update(json, home);
	json_ensure_array(json, "works");
	json_ensure_object(json, "lacks");
	if (build)
		describe_runtime(build, set, !policy || !policy->forbids_probes, json);
	else
		ability_add(json, "frames",
			    maps.mappings.count ? NULL : "its memory does not answer");
	if (policy)
		describe_plan(policy,
			      &(struct applicant){ set->ops, exe, json_get_text(home, "cgroup"),
						   proc_fd },
			      build, json);
	return json;
}

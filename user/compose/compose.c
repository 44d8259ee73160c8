#include "compose/compose.h"

#include <errno.h>
#include <limits.h>

#include "base/host_name.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "base/warning.h"
#include "compose/counters.h"
#include "compose/frames.h"
#include "compose/locks.h"
#include "compose/oom.h"
#include "compose/threads.h"

/* A verdict at an exit or an exec comes too late to say what the process was like. */
static const struct rec_death *death_figures(struct capture *capture)
{
	const struct suspect *suspect = capture_find_culprit(capture);

	return suspect && !capture->mappings.count ? &suspect->fault : &capture->death;
}

static json_t *describe_process(const struct scene *scene)
{
	const struct compose_input *input = scene->input;
	const struct rec_death *death = death_figures(input->capture);
	json_t *process = json_object();

	json_set_int(process, "pid", input->process->pid);
	if (input->process->ns_pid != input->process->pid)
		json_set_int(process, "ns_pid", input->process->ns_pid);
	if (!input->core)
		json_set_boot_time(process, "start_time", input->process->start_ns);
	json_set_comm(process, "name", death->comm);
	json_set_comm(process, "service", death->comm);
	vec_foreach(mapping, input->mappings) {
		if (mapping->flags & MAPPING_MAIN && mapping->path) {
			json_set_text(process, "exe", mapping->path);
			json_set_text(process, "service", text_basename(mapping->path));
			break;
		}
	}
	json_set_int(process, "uid", death->uid);

	json_t *runtime = json_ensure_object(process, "runtime");
	json_set_text(runtime, "name", input->build ? input->build->ops->name : "native");
	json_set_text(runtime, "version", input->build ? input->build->version : NULL);
	return process;
}

static json_t *describe_memory(const struct rec_death *death)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	json_t *memory = json_object();

	if (!death->virtual_pages)
		return memory;
	json_set_int(memory, "resident_bytes",
		     (death->anonymous_pages + death->file_pages + death->shared_pages) * page);
	json_set_int(memory, "virtual_bytes", death->virtual_pages * page);
	json_set_int(memory, "anonymous_bytes", death->anonymous_pages * page);
	json_set_int(memory, "file_bytes", death->file_pages * page);
	json_set_int(memory, "shared_bytes", death->shared_pages * page);
	json_set_int(memory, "swap_bytes", death->swap_pages * page);
	return memory;
}

static const char *module_problem(int err)
{
	if (err == -ENOENT || err == -ESTALE)
		return "it was deleted or replaced before it could be opened";
	if (err == -ETXTBSY)
		return "it was overwritten in place while it was mapped";
	return err == -ECANCELED ? "reading it failed or took too long" : strerror(-err);
}

/* Code, and the data files that mean something to the runtime. */
static json_t *describe_modules(const struct scene *scene, json_t *report)
{
	struct runtime *runtime = scene->runtime;
	json_t *modules = json_array();

	vec_foreach(entry, &scene->target->modules) {
		const struct module *module = *entry;
		cleanup(json_decrefp) json_t *json = json_object();

		json_set_text(json, "path", module->path);
		json_set_text(json, "name", module->path ? text_basename(module->path) : NULL);
		json_set_text(json, "build_id",
			      module->image ? image_build_id(module->image) : NULL);
		json_set_hex(json, "base", module->base);
		if (module->error == -ETXTBSY)
			report_warn(report, "module-overwritten",
				    "%s was overwritten while the process had it mapped, which may "
				    "well "
				    "be the cause",
				    module->path ?: "a file");
		if (module->is_refused)
			report_warn(report, "module-mismatch",
				    "%s is not used: it does not match the runtime's record of it",
				    module->path ?: "a file");
		if (module->error)
			json_set_text(json, "unavailable", module_problem(module->error));
		if ((runtime && runtime->ops->describe_module(runtime, module, json)) ||
		    module->code)
			json_array_append(modules, json);
	}
	return modules;
}

/* Returns true if no thread and no record is missing. */
static bool describe_capture(const struct compose_input *input, size_t captured, json_t *report)
{
	json_t *capture = json_ensure_object(report, "capture");
	size_t expected = death_figures(input->capture)->thread_count;

	/* A thread that was being born or was ending may or may not have been counted. */
	expected = expected > captured ? expected : captured;
	json_set_int(capture, "threads_expected", expected);
	json_set_int(capture, "threads_captured", captured);
	if (input->lost_records) {
		json_set_int(capture, "lost_records", input->lost_records);
		report_warn(report, "buffer-full",
			    "some records found the capture buffer full; raise --capture-buffer");
	} else if (captured < expected) {
		report_warn(
			report, "threads-missing",
			"some threads ended, or stayed in the kernel, before they could be copied");
	}
	return captured == expected && !input->lost_records;
}

static void warn_of_runtime(const struct scene *scene, bool code_is_known, json_t *report)
{
	const struct compose_input *input = scene->input;

	if (input->build && input->build->refusal)
		report_warn(report, "runtime-unsupported",
			    "managed frames are missing, since this runtime cannot be read: %s",
			    input->build->refusal);
	else if (input->unprobed)
		report_warn(report, "runtime-unprobed",
			    "the runtime was not probed, so its own account of the death is "
			    "missing: %s",
			    input->unprobed);
	if (scene->runtime && !code_is_known && scene->has_unknown_code)
		report_warn(report, "code-unknown",
			    "the runtime's list of compiled code could not be read whole, so some "
			    "frames have no name");
}

static void describe_origin(uint64_t time_ns, json_t *report)
{
	json_set_boot_time(report, "time", time_ns);
	host_describe(report);
}

static json_t *scene_report(struct scene *scene)
{
	cleanup(crash_deinit) struct crash crash = { 0 };
	bool code_is_known = scene_prepare_runtime(scene), whole;
	json_t *report = json_object();

	crash_init(scene, &crash);
	if (crash.has_recovered)
		return report;

	json_t *threads = compose_threads(scene, &crash, &whole);

	if (!scene->input->core)
		describe_origin(crash.time_ns, report);
	json_object_set_new(report, "tool",
			    json_pack("{ss ss}", "name", "jitscope", "version", JITSCOPE_VERSION));
	json_object_set_new(report, "process", describe_process(scene));
	json_object_set(report, "cause", crash.cause);
	json_object_set_new(report, "memory",
			    describe_memory(death_figures(scene->input->capture)));
	whole &= describe_capture(scene->input, json_array_size(threads), report);
	json_object_set_new(report, "complete", json_boolean(whole));
	warn_of_runtime(scene, code_is_known, report);
	if (scene->runtime)
		scene->runtime->ops->describe_process(scene->runtime, report);
	json_object_update(json_object_get(report, "process"), scene->input->home);
	compose_locks(scene, threads, report);
	compose_counters(scene, death_figures(scene->input->capture), crash.time_ns, report);
	compose_oom(scene, report);
	json_object_set_new(report, "modules", describe_modules(scene, report));
	json_object_set_new(report, "threads", threads);
	return report;
}

json_t *compose_report(const struct compose_input *input)
{
	cleanup(target_freep) struct target *target = target_new(input->mappings, &input->files);
	struct memory_layers captured = memory_layers_make(
		input->core ? &input->core->memory : &input->capture->memory->memory,
		&target->memory);
	struct memory_layers with_live = memory_layers_make(&captured.memory, input->live);
	cleanup(compose_frames_forget) struct scene scene = {
		.input = input,
		.target = target,
		.memory = input->live && !input->core ? &with_live.memory : &captured.memory,
		.runtime = input->runtime,
	};

	return scene_report(&scene);
}

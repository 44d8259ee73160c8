#include "runtime/coreclr/coreclr.h"

#include "base/json.h"
#include "base/warning.h"
#include "runtime/coreclr/compiled.h"
#include "runtime/coreclr/counters.h"
#include "runtime/coreclr/death.h"
#include "runtime/coreclr/export.h"
#include "runtime/coreclr/frames.h"
#include "runtime/coreclr/heaps.h"
#include "runtime/coreclr/metrics.h"
#include "runtime/coreclr/sites.h"
#include "runtime/coreclr/tables.h"

struct coreclr {
	struct runtime common;
	struct clr_heaps heaps;
	struct fatal_error error;
	struct clr_export export;
	struct clr_view view; /* for a report */
};

static struct coreclr *coreclr_of(struct runtime *runtime)
{
	return (struct coreclr *)runtime;
}

static struct clr_view *view_of(struct runtime *runtime)
{
	return &coreclr_of(runtime)->view;
}

static struct runtime *coreclr_create(const struct runtime_build *build)
{
	struct coreclr *coreclr = xzalloc(sizeof(*coreclr));

	coreclr->common = (struct runtime){ .ops = &coreclr_ops, .build = build };
	clr_export_init(&coreclr->export);
	return &coreclr->common;
}

static void coreclr_destroy(struct runtime *runtime)
{
	struct coreclr *coreclr = coreclr_of(runtime);

	clr_view_deinit(&coreclr->view);
	clr_export_deinit(&coreclr->export);
	clr_heaps_deinit(&coreclr->heaps);
	free(coreclr->error.message);
	free(coreclr);
}

static bool coreclr_scan(struct runtime *runtime, struct memory *memory)
{
	const struct clr clr = clr_make(runtime, memory);
	struct clr_heaps *heaps = &coreclr_of(runtime)->heaps;

	if (!view_of(runtime)->target && clr_heaps_update(heaps, &clr)) {
		runtime->book = &heaps->book;
		runtime->book_is_new = true;
	}
	return true;
}

static void coreclr_probe_hit(struct runtime *runtime, const struct rec_probe *hit,
			      struct pieces *copied)
{
	struct coreclr *coreclr = coreclr_of(runtime);

	if (hit->purpose == CLR_SITE_FATAL_ERROR)
		fatal_error_hear(&coreclr->error, hit, &copied->memory);
	else if (hit->purpose == CLR_SITE_CODE_ADDED && runtime->sink)
		clr_export_hit(&coreclr->export, runtime, hit, &copied->memory);
	pieces_free(copied);
}

static bool coreclr_export(struct runtime *runtime, bool is_last)
{
	clr_export_look(&coreclr_of(runtime)->export, runtime, is_last);
	return true;
}

static char *coreclr_find_service(struct runtime *runtime, struct memory *memory,
				  bool is_main __attribute__((unused)))
{
	const struct clr clr = clr_make(runtime, memory);

	return clr_entry_name(&clr);
}

static void coreclr_begin_report(struct runtime *runtime, struct target *target,
				 struct memory *memory)
{
	clr_view_deinit(view_of(runtime));
	clr_view_init(clr_make(runtime, memory), target, view_of(runtime));
}

static bool coreclr_owns(struct runtime *runtime, uint64_t address)
{
	struct found_code found;

	return clr_view_find_code(view_of(runtime), address, &found) == LOOKUP_FOUND;
}

static enum step_result coreclr_step(struct runtime *runtime, struct step *step)
{
	return clr_step(view_of(runtime), step);
}

static bool coreclr_dispatches(struct runtime *runtime, uint64_t address)
{
	return clr_dispatches(view_of(runtime), address);
}

static bool coreclr_resume(struct runtime *runtime, const struct rec_thread *thread, uint64_t sp,
			   struct step *step)
{
	return clr_resume(view_of(runtime), thread, sp, step);
}

static bool coreclr_describe_frame(struct runtime *runtime, const struct frame *frame,
				   const json_t *common, json_t *frames)
{
	return clr_describe_frame(view_of(runtime), frame, common, frames);
}

static void coreclr_describe_thread(struct runtime *runtime, const struct rec_thread *thread,
				    json_t *json)
{
	const struct clr_view *view = view_of(runtime);
	uint64_t record = clr_threads_find(&view->threads, thread);

	if (record)
		clr_thread_describe(&view->clr, record, json);
}

/* An assembly with code is mapped twice, and is listed where its code is. */
static bool coreclr_describe_module(struct runtime *runtime, const struct module *module,
				    json_t *json)
{
	const struct clr_view *view = view_of(runtime);
	const struct assembly *assembly = assemblies_of_module(view->assemblies, module);

	if (!assembly)
		return false;
	json_set_text(json, "mvid", assembly_mvid(assembly));
	vec_foreach(other, &view->target->modules)
		if ((*other)->code && file_id_equal(&(*other)->first->file, &module->first->file))
			return false;
	return true;
}

static void coreclr_describe_process(struct runtime *runtime, json_t *report)
{
	struct clr_view *view = view_of(runtime);
	cleanup(freep) char *service = clr_entry_name(&view->clr);
	uint32_t lacks = view->clr.build->lacks;

	json_set_text(json_object_get(report, "process"), "service", service);
	if (lacks & CLR_LACKS_DEATHS)
		report_warn(
			report, "probe-missing",
			"the runtime's fatal paths were not found in this build, so a death counts "
			"only at its signal, and has no message");
	if (lacks & CLR_LACKS_PAUSES)
		report_warn(
			report, "probe-missing",
			"the runtime's pauses were not found in this build, so no collection is "
			"among the events");
	clr_view_warn(view, report);
}

static void coreclr_explain(struct runtime *runtime, const struct rec_death *death,
			    struct runtime_verdict *verdict)
{
	clr_explain(view_of(runtime), &coreclr_of(runtime)->error, death, verdict);
}

static const char *const libraries[] = { "libcoreclr.so",
					 "shared/Microsoft.NETCore.App/*/libcoreclr.so", NULL };

const struct runtime_ops coreclr_ops = {
	.name = "coreclr",
	.launcher = "dotnet",
	.libraries = libraries,
	.breakpoint_misses = "calls that were inlined or are precompiled, and those just after a "
			     "recompilation",
	.build_size = sizeof(struct clr_build),
	.metadata_counters = (const char *const[]){ NULL },
	.is_polled = true,
	.diverts_faults = true,
	.inspect = clr_inspect,
	.find_sites = clr_find_sites,
	.follow_code = clr_follow_code,
	.follow_events = clr_follow_events,
	.follow_compilations = clr_follow_compilations,
	.needs_file = assembly_may_start_with,
	.create = coreclr_create,
	.destroy = coreclr_destroy,
	.scan = coreclr_scan,
	.probe_hit = coreclr_probe_hit,
	.export_code = coreclr_export,
	.list_counters = clr_list_counters,
	.find_service = coreclr_find_service,
	.list_methods = clr_list_methods,
	.add_metrics = clr_add_metrics,
	.raw_family = &clr_raw_family,
	.begin_report = coreclr_begin_report,
	.owns = coreclr_owns,
	.step = coreclr_step,
	.dispatches = coreclr_dispatches,
	.resume = coreclr_resume,
	.describe_frame = coreclr_describe_frame,
	.describe_thread = coreclr_describe_thread,
	.describe_module = coreclr_describe_module,
	.describe_process = coreclr_describe_process,
	.explain = coreclr_explain,
};

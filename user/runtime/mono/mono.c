#include "runtime/mono/mono.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/warning.h"
#include "runtime/mono/aot_modules.h"
#include "runtime/mono/counters.h"
#include "runtime/mono/exception.h"
#include "runtime/mono/jit_table.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/metrics.h"
#include "runtime/mono/stale.h"
#include "runtime/mono/threads.h"
#include "runtime/mono/unwind.h"

#define LOG_LEVEL_ERROR 4
#define FAIL_FAST_TEXT "CLR: Managed code called FailFast"
#define MESSAGE_FRESH_NS (5 * NS_PER_S)
#define GC_TICK_NS 100

struct mono {
	struct runtime common;
	struct jit_table jit;

	/* The first message that ends in abort(), and the exception that nobody caught. */
	struct rec_head message_origin;
	char *message;
	uint64_t exception;
	uint64_t exception_ns;
	struct pieces *exception_memory;

	/* For a report. */
	struct target *target;
	struct memory *memory;
	struct assemblies *assemblies;
	struct aot_modules *aot;
	struct mono_threads threads;
};

static struct mono *mono_of(struct runtime *runtime)
{
	return (struct mono *)runtime;
}

static struct runtime *mono_create(const struct runtime_build *build)
{
	struct mono *mono = xzalloc(sizeof(*mono));

	mono->common = (struct runtime){ .ops = &mono_ops, .build = build };
	jit_table_init(&mono->common, &mono->jit);
	return &mono->common;
}

static void mono_destroy(struct runtime *runtime)
{
	struct mono *mono = mono_of(runtime);

	mono_threads_deinit(&mono->threads);
	aot_modules_free(mono->aot);
	assemblies_free(mono->assemblies);
	jit_table_deinit(&mono->jit);
	pieces_free(mono->exception_memory);
	free(mono->message);
	free(mono);
}

static bool mono_scan(struct runtime *runtime, struct memory *memory)
{
	return jit_table_scan(&mono_of(runtime)->jit, memory);
}

static void mono_note_message(struct mono *mono, const struct rec_probe *hit, struct memory *memory)
{
	cleanup(freep) char *text = memory_string(memory, hit->args[2], RECIPE_STRING_MAX - 1);

	/* Mono's crash handler may fail an assertion of its own. */
	if (mono->message && hit->head.time_ns - mono->message_origin.time_ns < MESSAGE_FRESH_NS)
		return;
	if (!text || !(hit->args[1] & LOG_LEVEL_ERROR || text_starts_with(text, FAIL_FAST_TEXT)))
		return;
	text_trim_end(text);
	free(mono->message);
	mono->message = take_ptr(text);
	mono->message_origin = hit->head;
}

static void mono_probe_hit(struct runtime *runtime, const struct rec_probe *hit,
			   struct pieces *copied)
{
	struct mono *mono = mono_of(runtime);

	if (hit->purpose == MONO_SITE_UNHANDLED_EXCEPTION ||
	    hit->purpose == MONO_SITE_LAST_CHANCE) {
		pieces_free(mono->exception_memory);
		mono->exception = hit->args[0];
		mono->exception_ns = hit->head.time_ns;
		mono->exception_memory = copied;
	} else if (hit->purpose == MONO_SITE_LOG) {
		mono_note_message(mono, hit, &copied->memory);
		pieces_free(copied);
	} else {
		jit_table_update(&mono->jit, hit, copied);
	}
}

/* A Mono that cannot be probed gets no other scan. */
static bool mono_export(struct runtime *runtime, bool is_last)
{
	struct jit_table *jit = &mono_of(runtime)->jit;

	jit->export.is_waiting = false;
	if (is_last)
		jit->export.patience_ns = clock_now_ns();
	if (runtime->sink->is_doubtful || is_last)
		jit_table_scan(jit, runtime->sink->memory);
	mono_export_images(&jit->export, runtime->sink);
	if (is_last)
		librarian_tell_missing(runtime->sink, ".pdb or .mdb");
	return !jit->export.is_waiting;
}

static void mono_list_methods(struct runtime *runtime, struct memory *memory,
			      struct method_visitor *visitor)
{
	jit_table_list_methods(&mono_of(runtime)->jit, memory, visitor);
}

static void mono_begin_report(struct runtime *runtime, struct target *target, struct memory *memory)
{
	struct mono *mono = mono_of(runtime);

	mono->target = target;
	mono->memory = memory;
	mono_refuse_stale_assemblies(runtime, target, memory);
	mono->assemblies = assemblies_of_target(target);
	mono->aot = aot_modules_new(target, mono->assemblies);
	mono_threads_init(runtime, memory, &mono->threads);
}

static const struct mono_code *mono_find_code(struct mono *mono, uint64_t address)
{
	return jit_table_find(&mono->jit, address, &mono->target->memory)
		       ?: aot_modules_find(mono->aot, address);
}

static bool mono_owns(struct runtime *runtime, uint64_t address)
{
	return mono_find_code(mono_of(runtime), address);
}

static enum step_result mono_step(struct runtime *runtime, struct step *step)
{
	uint64_t address = step_address(step);
	const struct mono_code *code = mono_find_code(mono_of(runtime), address);

	if (code && code->unwind_ops)
		return mono_unwind_step(code, address - code->start, step);
	if (code && code->kind == MONO_CODE_TRAMPOLINE)
		return STEP_BARE;
	/* An AOT image's .debug_frame is wrong after the prologue, so it is no fallback. */
	return code || aot_modules_contain(mono_of(runtime)->aot, address) ? STEP_BAD_RULES
									   : STEP_NO_RULES;
}

static bool mono_resume(struct runtime *runtime, const struct rec_thread *thread, uint64_t sp,
			struct step *step)
{
	struct mono *mono = mono_of(runtime);
	struct regs regs;

	if (!mono_threads_find_call_out(&mono->threads, thread, step->memory, sp, &regs) ||
	    !target_is_code(mono->target, regs.value[DWARF_IP] - 1) ||
	    !mono_owns(runtime, regs.value[DWARF_IP] - 1))
		return false;
	step->regs = regs;
	step->interrupted = false;
	return true;
}

static void describe_method(struct mono *mono, const struct mono_code *code, uint64_t address,
			    json_t *json)
{
	uint32_t il_offset;

	json_set_text(json, "compiled", aot_modules_contain(mono->aot, address) ? "aot" : "jit");
	json_set_text(json, "assembly", code->assembly);
	json_set_text(json, "mvid", code->mvid);
	if (code->kind == MONO_CODE_WRAPPER) {
		json_object_set_new(json, "wrapper", json_true());
		return;
	}
	if (code->token)
		json_set_hex(json, "token", code->token);
	if (!mono_code_il_offset(code, address - code->start, &il_offset))
		return;
	json_set_hex(json, "il_offset", il_offset);
	if (code->mvid && code->token)
		assemblies_describe_line(mono->assemblies, code->mvid, code->token, il_offset,
					 json);
}

static bool mono_describe_frame(struct runtime *runtime, const struct frame *frame,
				const json_t *common, json_t *frames)
{
	uint64_t address = frame_address(frame);
	const struct mono_code *code = mono_find_code(mono_of(runtime), address);

	if (!code)
		return false;

	json_t *json = json_copy((json_t *)common);
	json_set_text(json, "kind", code->kind == MONO_CODE_TRAMPOLINE ? "stub" : "managed");
	json_set_text(json, "name", code->name);
	json_set_hex(json, "offset", frame->ip - code->start);
	if (code->kind != MONO_CODE_TRAMPOLINE)
		describe_method(mono_of(runtime), code, address, json);
	json_array_append_new(frames, json);
	return true;
}

static void mono_describe_thread(struct runtime *runtime, const struct rec_thread *thread,
				 json_t *json)
{
	mono_threads_describe(&mono_of(runtime)->threads, thread, json);
}

static bool mono_describe_module(struct runtime *runtime, const struct module *module, json_t *json)
{
	const struct assembly *assembly =
		assemblies_of_module(mono_of(runtime)->assemblies, module);

	if (assembly)
		json_set_text(json, "mvid", assembly_mvid(assembly));
	return assembly;
}

static void describe_gc(struct mono *mono, const struct mono_build *build, json_t *memory)
{
	struct peek peek = { mono->memory, !build->gc_stats };
	uint64_t stats = mono->common.base + build->gc_stats;
	cleanup(json_decrefp) json_t *gc = json_object();

	json_set_int(gc, "minor_count", peek_u32(&peek, stats + GC_STATS_MINOR_COUNT));
	json_set_int(gc, "major_count", peek_u32(&peek, stats + GC_STATS_MAJOR_COUNT));
	json_set_int(gc, "minor_time_ns",
		     peek_u64(&peek, stats + GC_STATS_MINOR_TIME) * GC_TICK_NS);
	json_set_int(gc, "major_time_ns",
		     peek_u64(&peek, stats + GC_STATS_MAJOR_TIME) * GC_TICK_NS);
	json_set_int(gc, "major_concurrent_time_ns",
		     peek_u64(&peek, stats + GC_STATS_CONCURRENT_TIME) * GC_TICK_NS);
	if (peek.failed)
		return;

	uint64_t heap =
		build->heap_bytes ? peek_u64(&peek, mono->common.base + build->heap_bytes) : 0;
	if (heap)
		json_set_int(gc, "heap_bytes", heap);
	json_object_set(memory, "gc", gc);
}

/* The `mono` program names its first domain after the entry assembly; an embedder may not. */
static char *mono_find_service(struct runtime *runtime, struct memory *memory, bool is_main)
{
	uint64_t list = runtime->base + ((const struct mono_build *)runtime->build)->domain_list;
	struct peek peek = { memory, !is_main };
	uint64_t domain = peek_u64(&peek, peek_u64(&peek, list));
	cleanup(freep) char *name = peek_string(&peek, domain + DOMAIN_FRIENDLY_NAME);

	return name ? xstrdup(text_basename(name)) : NULL;
}

static void describe_service(struct mono *mono, const struct mono_build *build, json_t *process)
{
	const struct module *module =
		target_module(mono->target, mono->common.base + build->site[0]);
	cleanup(freep) char *name = mono_find_service(
		&mono->common, mono->memory, module && module->first->flags & MAPPING_MAIN);

	json_set_text(process, "service", name);
}

static bool mono_is_interpreting(struct mono *mono, const struct mono_build *build)
{
	struct peek peek = { mono->memory, !build->uses_interpreter };

	return peek_u32(&peek, mono->common.base + build->uses_interpreter);
}

static void mono_describe_process(struct runtime *runtime, json_t *report)
{
	const struct mono_build *build = (const struct mono_build *)runtime->build;
	struct mono *mono = mono_of(runtime);
	json_t *process = json_object_get(report, "process");
	json_t *settings = json_ensure_object(json_object_get(process, "runtime"), "configuration");

	json_set_text(settings, "version", build->full_version);
	json_set_text(settings, "architecture", "amd64");
	describe_service(mono, build, process);
	describe_gc(mono, build, json_ensure_object(report, "memory"));
	if (mono_is_interpreting(mono, build)) {
		report_warn(report, "interpreter",
			    "Mono runs with --interp, and interpreted methods have no frames");
		json_object_set_new(report, "complete", json_false());
	}
	if (mono->threads.incomplete)
		report_warn(report, "runtime-threads",
			    "Mono's list of threads could not be read whole, so some threads have "
			    "only the kernel's short name");
	if (mono->jit.map.refused)
		report_warn(report, "code-map-full", "%zu compiled methods were too many to keep",
			    mono->jit.map.refused);
	aot_modules_warn(mono->aot, report);
	assemblies_warn(mono->assemblies, report);
}

static void mono_explain(struct runtime *runtime, const struct rec_death *death,
			 struct runtime_verdict *verdict)
{
	struct mono *mono = mono_of(runtime);
	const struct rec_head *origin = &mono->message_origin;

	/* An embedder, or the legacy policy, lets a process outlive an unhandled exception. */
	if (mono->exception_memory && mono->exception_ns == death->verdict_ns) {
		struct memory_layers both =
			memory_layers_make(&mono->exception_memory->memory, mono->memory);

		mono_exception_explain(&both.memory, mono->exception, verdict);
	} else if (mono->message && origin->tid == death->crashed_tid &&
		   death->verdict_ns - origin->time_ns < MESSAGE_FRESH_NS &&
		   strcmp(json_get_text(verdict->cause, "kind"), "abort") == 0) {
		json_set_text(verdict->cause, "kind", "assertion");
		json_set_text(verdict->cause, "message", mono->message);
	}
}

static const char *const metadata_counters[] = {
	"MonoClass size",
	"MonoMethod size",
	"MonoMethodSignature size",
	"Inflated classes size",
	"Inflated methods size",
	"Inflated signatures size",
	NULL,
};

const struct runtime_ops mono_ops = {
	.name = "mono",
	.launcher = "mono",
	.breakpoint_misses =
		"calls that were inlined, and methods that were compiled ahead of time",
	.build_size = sizeof(struct mono_build),
	.metadata_counters = metadata_counters,
	.unwinds_overflows = true,
	.takes_hook = true,
	.inspect = mono_inspect,
	.follow_code = mono_follow_code,
	.follow_events = mono_follow_events,
	.follow_compilations = mono_follow_compilations,
	.needs_file = assembly_may_start_with,
	.counter_file = "/dev/shm/mono.",
	.create = mono_create,
	.destroy = mono_destroy,
	.scan = mono_scan,
	.probe_hit = mono_probe_hit,
	.export_code = mono_export,
	.list_counters = mono_list_counters,
	.find_service = mono_find_service,
	.list_methods = mono_list_methods,
	.add_metrics = mono_add_metrics,
	.raw_family = &mono_raw_family,
	.begin_report = mono_begin_report,
	.owns = mono_owns,
	.step = mono_step,
	.repair = mono_unwind_repair,
	.resume = mono_resume,
	.describe_frame = mono_describe_frame,
	.describe_thread = mono_describe_thread,
	.describe_module = mono_describe_module,
	.describe_process = mono_describe_process,
	.explain = mono_explain,
};

#include "runtime/hotspot/hotspot.h"

#include "base/json.h"
#include "base/log.h"
#include "base/warning.h"
#include "memory/cached.h"
#include "runtime/hotspot/archive.h"
#include "runtime/hotspot/compiled.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/death.h"
#include "runtime/hotspot/export.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/heap_dump.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/metrics.h"
#include "runtime/hotspot/recipes.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/unwind.h"

#define STARTED_THREADS 2 /* by the second Java thread, a JVM has built all that is read here */
#define OBJECT_TRIES 8
#define COLLECTION_WAIT_MS 200

struct hotspot {
	struct runtime common;
	struct jvm jvm;
	const char *lack; /* what its tables lacked when they were last read */
	bool has_layout;
	unsigned object_tries;
	struct thread_list threads;
	struct pieces *interpreter; /* a watcher's copy of its code */
	struct recipe_book book;
	bool has_book; /* with all its recipes, and not just the early ones */
	struct last_words words;
	struct cache_export export;

	/* For a report. */
	struct memory *uncached;
	struct cached_memory cached;
	struct archive_memory archive;
	struct memory_layers with_interpreter, with_archive;
	struct jvm_view view;
	struct unwinder unwinder;
	bool lacks_names;
	address_list java_threads;
};

static struct hotspot *hotspot_of(struct runtime *runtime)
{
	return (struct hotspot *)runtime;
}

static struct runtime *hotspot_create(const struct runtime_build *build)
{
	struct hotspot *hotspot = xzalloc(sizeof(*hotspot));

	hotspot->common = (struct runtime){ .ops = &hotspot_ops, .build = build };
	hotspot->jvm.build = (const struct hotspot_build *)build;
	hotspot->interpreter = pieces_new();
	cache_export_init(&hotspot->export);
	return &hotspot->common;
}

static void hotspot_destroy(struct runtime *runtime)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	vec_deinit(&hotspot->java_threads);
	unwinder_deinit(&hotspot->unwinder);
	cached_memory_deinit(&hotspot->cached);
	cache_export_deinit(&hotspot->export);
	last_words_deinit(&hotspot->words);
	pieces_free(hotspot->interpreter);
	thread_list_deinit(&hotspot->threads);
	free(hotspot);
}

static bool hotspot_read_layout(struct hotspot *hotspot, struct memory *memory)
{
	struct jvm *jvm = &hotspot->jvm;

	jvm->base = hotspot->common.base;
	hotspot->lack = layout_read(jvm->build, jvm->base, memory, &jvm->layout);
	hotspot->has_layout = !hotspot->lack;
	return hotspot->has_layout;
}

/* The library fills parts of its tables as it is loaded, so they are read again once it runs. */
static bool hotspot_has_started(struct hotspot *hotspot, struct memory *memory)
{
	bool had_layout = hotspot->has_layout;
	struct peek peek = { memory, !had_layout && !hotspot_read_layout(hotspot, memory) };

	return peek_field(&peek, 0, hotspot->jvm.layout.thread.count) >= STARTED_THREADS &&
	       (!had_layout || hotspot_read_layout(hotspot, memory));
}

static void hotspot_learn(struct hotspot *hotspot, struct memory *memory)
{
	struct jvm *jvm = &hotspot->jvm;

	if (!jvm->knows_code)
		jvm->knows_code = jvm_learn_code(jvm, memory);
	if (jvm->knows_code && !jvm->knows_objects)
		jvm->knows_objects = jvm_learn_objects(jvm, memory);
	if (jvm->knows_code)
		thread_list_update(&hotspot->threads, jvm, memory);
}

static void hotspot_write_book(struct hotspot *hotspot)
{
	hotspot_write_recipes(&hotspot->jvm, hotspot->threads.key, &hotspot->book);
	hotspot->common.book = &hotspot->book;
	hotspot->common.book_is_new = hotspot->has_book = true;
}

/* A JVM loads hundreds of classes while it starts, and their events need names. */
static void hotspot_write_early_book(struct hotspot *hotspot)
{
	if (!hotspot->has_layout || hotspot->common.book)
		return;
	hotspot_write_early_recipes(&hotspot->jvm, &hotspot->book);
	hotspot->common.book = &hotspot->book;
	hotspot->common.book_is_new = true;
}

/* Keeps what a report will need once the process is gone, and has BPF copy the rest. */
static void hotspot_prepare_for_death(struct hotspot *hotspot, struct memory *memory)
{
	struct jvm *jvm = &hotspot->jvm;
	cleanup(freep) void *code = memory_dup(memory, jvm->interpreter, jvm->interpreter_size);

	if (!code || (!jvm->knows_objects && ++hotspot->object_tries < OBJECT_TRIES))
		return;
	pieces_add(hotspot->interpreter, jvm->interpreter, code, jvm->interpreter_size);
	hotspot_write_book(hotspot);
}

/* Returns true once BPF can be given its recipes. */
static bool hotspot_scan_for_watcher(struct hotspot *hotspot, struct memory *memory)
{
	cleanup(cached_memory_deinit) struct cached_memory cached = cached_memory_make(memory);
	struct jvm *jvm = &hotspot->jvm;

	if (!jvm->knows_code && !hotspot_has_started(hotspot, &cached.memory)) {
		hotspot_write_early_book(hotspot);
		return false;
	}
	hotspot_learn(hotspot, &cached.memory);
	if (jvm->knows_code && !hotspot->has_book) {
		jvm_learn_service(jvm, &cached.memory);
		hotspot_prepare_for_death(hotspot, &cached.memory);
	}
	return hotspot->has_book;
}

/* A report makes do with a JVM that is still starting, and with what a watcher has learnt. */
static void hotspot_scan_for_report(struct hotspot *hotspot)
{
	if (hotspot->has_book ||
	    !(hotspot->has_layout || hotspot_read_layout(hotspot, hotspot->view.memory)))
		return;
	hotspot_learn(hotspot, hotspot->view.metadata);
	if (!heap_is_collecting(&hotspot->jvm, hotspot->view.memory))
		return;

	/* No names are cached, and most collections are soon over. */
	for (int i = 0;
	     i < COLLECTION_WAIT_MS && heap_is_collecting(&hotspot->jvm, hotspot->uncached); i++)
		usleep(1000);
	cached_memory_deinit(&hotspot->cached);
	hotspot_learn(hotspot, hotspot->view.metadata);
}

static bool hotspot_scan(struct runtime *runtime, struct memory *memory)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	if (!hotspot->view.jvm)
		return hotspot_scan_for_watcher(hotspot, memory);
	hotspot_scan_for_report(hotspot);
	return hotspot->jvm.knows_code;
}

static void hotspot_probe_hit(struct runtime *runtime, const struct rec_probe *hit,
			      struct pieces *copied)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	if (hit->purpose != HOTSPOT_SITE_CODE_ADDED)
		last_words_hear(&hotspot->words, hotspot->jvm.build, hit, &copied->memory);
	else if (runtime->sink && hotspot->has_book)
		cache_export_hit(&hotspot->export, &hotspot->jvm, hit, &copied->memory,
				 runtime->sink);
	pieces_free(copied);
}

static bool hotspot_export(struct runtime *runtime, bool is_last)
{
	struct hotspot *hotspot = hotspot_of(runtime);
	struct jvm *jvm = &hotspot->jvm;

	if (!hotspot->has_book)
		return false;
	if (!hotspot->export.has_scanned && !jvm->build->code_added)
		log_line("process %u: its libjvm.so is stripped, so new code is found by looking "
			 "several times a second, and its times are that rough",
			 runtime->sink->pid);
	if (!hotspot->export.has_scanned && runtime->sink->wants_detail && !jvm->has_fine_lines)
		log_line("process %u: each Java line is that of the next call or safepoint; "
			 "for exact ones, start it with "
			 "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
			 runtime->sink->pid);
	/* A JVM makes its compilers' counters late in its start. */
	if (!jvm->compile_count) {
		jvm->compile_count =
			counter_find(jvm, runtime->sink->memory, "sun.ci.totalCompiles");
		if (jvm->compile_count)
			hotspot_write_book(hotspot);
	}
	cache_export_scan(&hotspot->export, jvm, is_last, runtime->sink);
	return true;
}

static void hotspot_list_counters(struct runtime *runtime, struct memory *memory,
				  struct counter_set *set)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	if (hotspot->jvm.knows_code || hotspot_has_started(hotspot, memory))
		jvm_list_counters(&hotspot->jvm, memory, set);
	else
		set->lack = "the JVM had not started, or its tables cannot be read";
}

static char *hotspot_find_service(struct runtime *runtime, struct memory *memory,
				  bool is_main __attribute__((unused)))
{
	struct hotspot *hotspot = hotspot_of(runtime);
	struct jvm *jvm = &hotspot->jvm;

	if (!*jvm->service && hotspot->has_layout)
		jvm_learn_service(jvm, memory);
	return *jvm->service ? xstrdup(jvm->service) : NULL;
}

static void hotspot_list_methods(struct runtime *runtime, struct memory *memory,
				 struct method_visitor *visitor)
{
	if (hotspot_of(runtime)->jvm.knows_code)
		jvm_list_methods(&hotspot_of(runtime)->jvm, memory, visitor);
}

static int hotspot_dump_heap(struct runtime *runtime, struct memory *memory,
			     const struct heap_request *request)
{
	return jvm_dump_heap(&hotspot_of(runtime)->jvm, memory, request);
}

static void hotspot_begin_report(struct runtime *runtime, struct target *target,
				 struct memory *memory)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	hotspot->uncached = memory;
	hotspot->cached = cached_memory_make(memory);
	hotspot->archive = archive_memory_make(target);
	hotspot->with_interpreter =
		memory_layers_make(&hotspot->interpreter->memory, &hotspot->cached.memory);
	hotspot->with_archive =
		memory_layers_make(&hotspot->with_interpreter.memory, &hotspot->archive.memory);
	hotspot->view = (struct jvm_view){ .jvm = &hotspot->jvm,
					   .threads = &hotspot->threads,
					   .target = target,
					   .memory = &hotspot->cached.memory,
					   .metadata = &hotspot->with_archive.memory };
	hotspot->unwinder.view = &hotspot->view;
}

static bool hotspot_owns(struct runtime *runtime, uint64_t address)
{
	return code_is_generated(&hotspot_of(runtime)->jvm, address);
}

static enum step_result hotspot_step(struct runtime *runtime, struct step *step)
{
	return unwinder_step(&hotspot_of(runtime)->unwinder, step);
}

static bool hotspot_resume(struct runtime *runtime, const struct rec_thread *thread, uint64_t sp,
			   struct step *step)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	return hotspot->jvm.knows_code && unwinder_resume(&hotspot->unwinder, thread, sp, step);
}

static bool hotspot_describe_frame(struct runtime *runtime, const struct frame *frame,
				   const json_t *common, json_t *frames)
{
	struct hotspot *hotspot = hotspot_of(runtime);

	if (!hotspot_owns(runtime, frame->ip))
		return false;
	hotspot->lacks_names |= !frames_describe(&hotspot->view, frame, common, frames);
	return true;
}

static void hotspot_describe_thread(struct runtime *runtime, const struct rec_thread *thread,
				    json_t *json)
{
	struct hotspot *hotspot = hotspot_of(runtime);
	uint64_t record =
		hotspot->jvm.knows_code ? thread_describe(&hotspot->view, thread, json) : 0;

	if (record)
		vec_push(&hotspot->java_threads, record);
}

static bool hotspot_find_wait(struct runtime *runtime, const struct rec_thread *thread,
			      struct memory *memory, struct runtime_wait *ret)
{
	struct hotspot *hotspot = hotspot_of(runtime);
	uint64_t record = thread_find_record(&hotspot->view, thread);
	struct jvm_view fresh = hotspot->view;

	*ret = (struct runtime_wait){ 0 };
	if (!hotspot->jvm.knows_objects)
		return false;
	fresh.memory = memory;
	return !thread_is_java(&hotspot->view, record) ||
	       locks_find_wait(&fresh, &hotspot->java_threads, record, ret);
}

static bool hotspot_describe_module(struct runtime *runtime __attribute__((unused)),
				    const struct module *module,
				    json_t *json __attribute__((unused)))
{
	return archive_has_magic(module->view.data, module->view.size);
}

static void hotspot_describe_process(struct runtime *runtime, json_t *report)
{
	struct hotspot *hotspot = hotspot_of(runtime);
	cleanup(freep) char *service = hotspot_find_service(runtime, hotspot->view.memory, false);
	struct jvm *jvm = &hotspot->jvm;

	json_set_text(json_object_get(report, "process"), "service", service);
	if (!jvm->knows_code)
		report_warn(
			report, "runtime-unreadable",
			"Java frames are missing: the JVM had not started, or was gone before %s "
			"could be read",
			hotspot->lack ?: "its code cache");
	else if (!jvm->knows_objects)
		report_warn(report, "runtime-threads",
			    "the JVM's heap could not be read, so threads have no states and only "
			    "the kernel's short names");
	if (jvm_uses_virtual_threads(jvm, hotspot->view.memory))
		json_object_set_new(json_ensure_object(report, "locks"), "omits_virtual_threads",
				    json_true());
	if (hotspot->lacks_names) {
		report_warn(
			report, "code-unknown",
			"some Java methods have no name, since their classes could not be read");
		json_object_set_new(report, "complete", json_false());
	}
}

static void hotspot_explain(struct runtime *runtime, const struct rec_death *death,
			    struct runtime_verdict *verdict)
{
	struct last_words *words = &hotspot_of(runtime)->words;

	if (death->trigger == DEATH_PROBE)
		last_words_explain(words, death, verdict->cause);
	else
		stack_explain(runtime, verdict->frames, verdict->cause);
}

static const char *const libraries[] = { "../lib/server/libjvm.so",
					 "../jre/lib/amd64/server/libjvm.so",
					 "../lib/amd64/server/libjvm.so", NULL };

const struct runtime_ops hotspot_ops = {
	.name = "hotspot",
	.launcher = "java",
	.libraries = libraries,
	.breakpoint_misses = "calls that are interpreted or were inlined, and those just after a "
			     "recompilation",
	.build_size = sizeof(struct hotspot_build),
	.metadata_counters = (const char *const[]){ "sun.gc.metaspace.capacity", NULL },
	.is_polled = true,
	.takes_hook = true,
	.inspect = hotspot_inspect,
	.find_sites = hotspot_find_sites,
	.follow_code = hotspot_follow_code,
	.follow_events = hotspot_follow_events,
	.follow_compilations = hotspot_follow_compilations,
	.needs_file = archive_has_magic,
	.counter_file = "/hsperfdata_",
	.create = hotspot_create,
	.destroy = hotspot_destroy,
	.scan = hotspot_scan,
	.probe_hit = hotspot_probe_hit,
	.export_code = hotspot_export,
	.list_counters = hotspot_list_counters,
	.find_service = hotspot_find_service,
	.list_methods = hotspot_list_methods,
	.dump_heap = hotspot_dump_heap,
	.add_metrics = jvm_add_metrics,
	.raw_family = &jvm_raw_family,
	.begin_report = hotspot_begin_report,
	.owns = hotspot_owns,
	.step = hotspot_step,
	.resume = hotspot_resume,
	.describe_frame = hotspot_describe_frame,
	.describe_thread = hotspot_describe_thread,
	.find_wait = hotspot_find_wait,
	.describe_module = hotspot_describe_module,
	.describe_process = hotspot_describe_process,
	.explain = hotspot_explain,
};

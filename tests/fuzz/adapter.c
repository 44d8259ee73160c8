#include "adapter.h"

#include <errno.h>

#include "../unit/heap.h"
#include "arch/regs.h"
#include "base/json.h"
#include "counters/sheet.h"
#include "harness.h"

#define STEPS_MAX 12

static struct adapter_reach reach;

static struct pieces *memory_of(const uint8_t *data, size_t size)
{
	struct pieces *pieces = pieces_new();

	pieces_add(pieces, HEAP_BASE, data, size);
	return pieces;
}

static void take_code(struct code_sink *sink, const struct code_record *code)
{
	(void)sink;
	if (code->bytes)
		free(xmemdup(code->bytes, code->size));
	free(xmemdup(code->rules, code->rules_size));
	fputs(code->name ?: "", harness_sink());
	for (size_t i = 1; i < code->lines.count; i++)
		require(code->lines.items[i - 1].offset <= code->lines.items[i].offset);
	reach.exported++;
}

static void take_method(struct method_visitor *visitor, const struct compiled_method *method)
{
	(void)visitor;
	fprintf(harness_sink(), "%s %s %s", method->class_name, method->method, method->name);
	reach.methods++;
}

static int open_nothing(void *context, const struct mapping *mapping)
{
	(void)context;
	(void)mapping;
	return -ENOENT;
}

static void read_counters(struct runtime *runtime, struct memory *memory)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();
	cleanup(series_deinit) struct series series = { 0 };

	set->ops = runtime->ops;
	runtime->ops->list_counters(runtime, memory, set);
	reach.counters = set->all.count;

	cleanup(reader_freep) struct reader *reader = reader_new(set);
	reader_copy(reader, memory);

	cleanup(reading_unrefp) struct reading *reading =
		reader_decode(reader, &(struct system_figures){ 0 }, 1, 1);
	cleanup(sheet_freep) struct sheet *sheet = sheet_new(set, &(pattern_list){ 0 }, false);

	sheet_print_json(sheet, reading, harness_sink());
	sheet_print_table(sheet, reading, NULL, &(struct page){ .out = harness_sink() });
	runtime->ops->add_metrics(&(struct measures){ .reading = reading }, &series);
	series_print(&series, true, harness_sink());
}

static void describe_frame(struct runtime *runtime, const struct frame *frame, json_t *frames)
{
	cleanup(json_decrefp) json_t *common = json_object();

	runtime->ops->describe_frame(runtime, frame, common, frames);
}

static void walk(struct runtime *runtime, const struct rec_thread *thread, struct step *step,
		 json_t *frames)
{
	const struct runtime_ops *ops = runtime->ops;
	enum step_result result = STEP_DONE;

	for (int i = 0; i < STEPS_MAX && result == STEP_DONE; i++) {
		struct frame frame = { .ip = step->regs.value[DWARF_IP],
				       .interrupted = step->interrupted };
		uint64_t sp = step->regs.value[DWARF_SP];

		if (!ops->owns(runtime, step_address(step)))
			return;
		step->detail = (struct frame_detail){ 0 };
		result = ops->step(runtime, step);
		frame.detail = step->detail;
		describe_frame(runtime, &frame, frames);
		if (result == STEP_DONE && ops->repair)
			ops->repair(thread, sp, step);
		reach.steps += result == STEP_DONE;
	}
}

static void read_thread(struct runtime *runtime, const struct rec_thread *thread,
			struct memory *memory, json_t *json)
{
	json_t *frames = json_array();
	frame_list frozen = { 0 };
	struct step step = { .memory = memory,
			     .thread = thread,
			     .regs = regs_make(thread->regs),
			     .interrupted = true,
			     .stood_for = &frozen };

	json_object_set_new(json, "frames", frames);
	runtime->ops->describe_thread(runtime, thread, json);
	walk(runtime, thread, &step, frames);
	if (runtime->ops->resume(runtime, thread, thread->stack_start, &step)) {
		require(step.regs.value[DWARF_SP] > thread->stack_start);
		walk(runtime, thread, &step, frames);
	}
	for (size_t i = 0; i < frozen.count && i < STEPS_MAX; i++)
		describe_frame(runtime, &frozen.items[i], frames);
	vec_deinit(&frozen);
}

static void explain(struct runtime *runtime, json_t *report)
{
	const struct rec_death death = { .trigger = DEATH_PROBE };
	struct runtime_verdict verdict = { .cause = json_pack("{ss}", "kind", "abort"),
					   .frames = &(frame_list){ 0 },
					   .last_frames = &(frame_list){ 0 } };

	runtime->ops->explain(runtime, &death, &verdict);
	json_object_set_new(report, "cause", verdict.cause);
	vec_deinit(&verdict.trace);
}

static void make_report(const struct adapter_case *subject, struct runtime *runtime,
			struct target *target, struct memory *memory)
{
	const struct runtime_ops *ops = runtime->ops;
	cleanup(json_decrefp) json_t *report =
		json_pack("{s{s{}} s[]}", "process", "runtime", "threads");

	ops->begin_report(runtime, target, memory);
	ops->scan(runtime, memory);
	for (size_t i = 0; i < subject->thread_count; i++) {
		json_t *thread = json_object();

		json_array_append_new(json_object_get(report, "threads"), thread);
		read_thread(runtime, &subject->threads[i], memory, thread);
	}
	for (size_t i = 0; ops->find_wait && i < subject->thread_count; i++) {
		struct runtime_wait wait;

		ops->find_wait(runtime, &subject->threads[i], memory, &wait);
		free(wait.class_name);
		free(wait.owner_name);
	}
	explain(runtime, report);
	ops->describe_process(runtime, report);
	require(json_dumpf(report, harness_sink(), JSON_COMPACT) == 0);
}

struct adapter_reach adapter_run(const struct adapter_case *subject, const uint8_t *data,
				 size_t size)
{
	const struct runtime_ops *ops = subject->ops;
	cleanup(pieces_freep) struct pieces *pieces = memory_of(data, size);
	cleanup(mapping_list_deinit) mapping_list mappings = { 0 };
	struct memory *memory = &pieces->memory;
	const struct target_files files = { .open = open_nothing, .root_fd = -1 };
	struct code_sink sink = {
		.add = take_code, .wants_detail = true, .memory = memory, .opener = files
	};
	struct runtime *runtime = ops->create(subject->build);

	reach = (struct adapter_reach){ 0 };
	runtime->base = HEAP_BASE;
	runtime->sink = &sink;
	ops->scan(runtime, memory);
	for (size_t i = 0; i < subject->hit_count; i++)
		ops->probe_hit(runtime, &subject->hits[i], memory_of(data, size));
	ops->export_code(runtime, true);
	runtime->sink = NULL;
	ops->list_methods(runtime, memory, &(struct method_visitor){ take_method });
	read_counters(runtime, memory);
	free(ops->find_service(runtime, memory, true));

	vec_push(&mappings, (struct mapping){ .start = HEAP_BASE,
					      .end = HEAP_BASE + size,
					      .flags = MAPPING_EXECUTABLE });

	cleanup(target_freep) struct target *target = target_new(&mappings, &files);
	make_report(subject, runtime, target, memory);
	runtime_free(runtime);
	return reach;
}

/* Steps out of HotSpot's frames, and the methods that each of them stands for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/json.h"
#include "fake_jvm.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/frozen.h"
#include "runtime/hotspot/unwind.h"

#define COMPILED "leaf:12 work:22 "
#define OUTER "main:32 call_stub "

/* Appends the frame's methods to `text`, and a "!" if it is said not to be whole. */
static void frame_print(struct fake_jvm *fake, const struct frame *frame, FILE *text)
{
	cleanup(json_decrefp) json_t *common = json_object(), *frames = json_array();
	bool is_whole = frame->gap || frames_describe(&fake->view, frame, common, frames);
	json_t *json;
	size_t i;

	json_array_foreach(frames, i, json) {
		const char *name = json_get_text(json, "name") ?: "?", *dot = strrchr(name, '.');
		int line = json_integer_value(json_object_get(json, "line"));

		assert_int_equal(json_is_true(json_object_get(json, "inlined")),
				 i + 1 < json_array_size(frames));
		fputs(dot ? dot + 1 : name, text);
		fprintf(text, line ? ":%d " : " ", line);
	}
	fputs(frame->gap ? "gap " : is_whole ? "" : "! ", text);
}

/* Walks the first thread up to native code. Returns what ended the walk. */
static enum step_result check_walk(struct fake_jvm *fake, const char *expected)
{
	cleanup(unwinder_deinit) struct unwinder unwinder = { .view = &fake->view };
	const struct rec_thread *thread = &fake->threads[0].kernel;
	frame_list frames = { 0 };
	struct step step = { .memory = fake->view.memory,
			     .thread = thread,
			     .regs = regs_make(thread->regs),
			     .interrupted = true,
			     .stood_for = &frames };
	enum step_result result;
	char got[256] = "";
	FILE *text = fmemopen(got, sizeof(got), "w");

	do {
		struct frame frame = { .ip = step.regs.value[DWARF_IP],
				       .interrupted = step.interrupted };

		step.detail = (struct frame_detail){ 0 };
		result = unwinder_step(&unwinder, &step);
		frame.detail = step.detail;
		if (result != STEP_NO_RULES && !frames.count)
			frame_print(fake, &frame, text);
		vec_foreach(frozen, &frames)
			frame_print(fake, frozen, text);
		vec_deinit(&frames);
	} while (result == STEP_DONE);
	fclose(text);
	assert_string_equal(got, expected);
	assert_int_equal(step.regs.value[DWARF_IP] == fake->native_return, result == STEP_NO_RULES);
	return result;
}

static void test_a_compiled_frame_is_left_from_each_instruction(void **state)
{
	/* How far the stack pointer is above that of the whole frame. */
	static const unsigned places[][2] = { { AT_PUSH, 24 }, { AT_SUBTRACT, 16 },
					      { AT_CALL, 0 },  { AT_ADD, 0 },
					      { AT_POP, 16 },  { AT_RETURN, 24 } };

	(void)state;
	foreach_jdk(fake) {
		__u64 *regs = fake->threads[0].kernel.regs, sp = regs[DWARF_SP];

		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			regs[DWARF_IP] = fake->compiled + places[i][0];
			regs[DWARF_SP] = sp + places[i][1];
			assert_int_equal(check_walk(fake, places[i][0] == AT_ADD ? COMPILED OUTER
										 : "work " OUTER),
					 STEP_NO_RULES);
		}
	}
}

static void test_a_scope_is_found_only_at_its_own_address(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct memory *memory = fake->heap->memory;
		struct blob blob;

		for (uint64_t at = 0; at < 128; at++) {
			assert_true(blob_find(&fake->jvm, memory, fake->compiled + at, &blob));
			assert_int_equal(blob.method, fake->work);
			assert_int_equal(
				blob_find_scope(&fake->jvm, memory, &blob, blob.code + at) > 0,
				at == 3 || at == AT_ADD || at == 40);
		}
		assert_false(blob_find(&fake->jvm, memory, fake->compiled - 1, &blob));
		assert_false(blob_find(&fake->jvm, memory, blob.end, &blob));
	}
}

static void test_a_scope_that_is_its_own_caller_is_not_followed(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		uint8_t own;

		fake_compress(fake, &own, 1);
		heap_put(fake->heap, fake->scopes + 1, own, 1);
		check_walk(fake, "leaf:12 work ! " OUTER);
	}
}

static void test_a_deoptimized_frame_is_where_it_was(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		__u64 *regs = fake->threads[0].kernel.regs;

		heap_put_u64(fake->heap, regs[DWARF_SP] + 8, regs[DWARF_IP]);
		regs[DWARF_IP] = fake->compiled + AT_DEOPTIMIZE;
		check_walk(fake, COMPILED OUTER);
	}
}

static void test_a_walk_tells_a_corrupt_frame_from_a_missing_one(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		const __u64 *regs = fake->threads[0].kernel.regs;
		uint64_t slot = regs[DWARF_SP] + 24;
		cleanup(pieces_freep) struct pieces *rest = heap_without(fake->heap, slot, 8);

		heap_put_u64(fake->heap, regs[DWARF_BP] + INTERPRETED_METHOD,
			     fake->threads[0].object);
		assert_int_equal(check_walk(fake, COMPILED "Interpreter "), STEP_UNSETTLED);
		heap_put_u64(fake->heap, slot, fake->compiled + AT_POP); /* it follows no call */
		assert_int_equal(check_walk(fake, COMPILED), STEP_UNSETTLED);
		fake->view.memory = &rest->memory;
		assert_int_equal(check_walk(fake, COMPILED), STEP_NO_MEMORY);
	}
}

static void test_a_walk_resumes_at_the_anchor_of_a_blocked_thread(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		cleanup(unwinder_deinit) struct unwinder unwinder = { .view = &fake->view };
		struct rec_thread *thread = &fake->threads[0].kernel;
		struct step step = { .memory = fake->heap->memory };
		uint64_t sp = thread->regs[DWARF_SP];

		assert_false(unwinder_resume(&unwinder, thread, sp - 16, &step));
		fake_set(fake, fake->threads[0].record, "JavaThread::_anchor", sp);
		heap_put_u64(fake->heap, sp - 8, fake->compiled + AT_ADD);
		assert_true(unwinder_resume(&unwinder, thread, sp - 16, &step));
		assert_int_equal(step.regs.value[DWARF_IP], fake->compiled + AT_ADD);
		assert_int_equal(step.regs.value[DWARF_SP], sp);

		assert_false(unwinder_resume(&unwinder, thread, sp, &step));
		thread->head.lane = LANE_SAMPLE;
		assert_false(unwinder_resume(&unwinder, thread, sp - 16, &step));
	}
}

static void test_a_virtual_thread_has_its_frames_in_the_heap_or_a_gap(void **state)
{
	(void)state;
	for (struct fake_jvm *fake = fake_jvm_new(21); fake; fake = fake_jvm_next(fake)) {
		struct fake_thread *carrier = &fake->threads[0];

		fake_mount(fake, carrier);
		check_walk(fake, COMPILED COMPILED "main:32 " COMPILED "main:32 ");

		carrier->kernel.head.lane = LANE_SAMPLE;
		check_walk(fake, COMPILED "gap ");

		/* It has gone on to another since its stack was copied. */
		carrier->kernel.head.lane = LANE_SWEEP;
		fake_set_reference(fake, carrier->object + JAVA_CONTINUATION,
				   fake_mount(fake, &fake->threads[1]));
		check_walk(fake, COMPILED "gap ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_compiled_frame_is_left_from_each_instruction),
		cmocka_unit_test(test_a_scope_is_found_only_at_its_own_address),
		cmocka_unit_test(test_a_scope_that_is_its_own_caller_is_not_followed),
		cmocka_unit_test(test_a_deoptimized_frame_is_where_it_was),
		cmocka_unit_test(test_a_walk_tells_a_corrupt_frame_from_a_missing_one),
		cmocka_unit_test(test_a_walk_resumes_at_the_anchor_of_a_blocked_thread),
		cmocka_unit_test(test_a_virtual_thread_has_its_frames_in_the_heap_or_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

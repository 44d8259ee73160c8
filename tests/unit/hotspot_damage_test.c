/* All of HotSpot's readers end, within bounds, whatever the JVM's memory and tables hold. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fake_jvm.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/frozen.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/recipes.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/unwind.h"

#define ROUNDS 200 /* for each JDK */
#define STEPS_MAX 8
#define READS_MAX 5000000 /* in a round; more than this stands for a hang */

struct trial {
	struct memory memory;
	struct memory *source;
	unsigned reads;
	struct fake_jvm *fake;
	struct fuzz fuzz;
	uint64_t continuation;
	unsigned steps, failures, waits; /* of all rounds */
};

static size_t trial_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct trial *trial = (struct trial *)memory;

	assert_true(++trial->reads < READS_MAX);
	return trial->source->read(trial->source, address, buffer, size);
}

/* Gives each reader something to find. */
static struct trial trial_make(struct fake_jvm *fake)
{
	struct trial trial = { { .read = trial_read }, .fake = fake, .fuzz = { fake->major } };
	struct fake_thread *threads = fake->threads;
	uint64_t monitor = fake_monitor(fake, fake_object(fake, fake->shop_class, 16), &threads[1]);

	if (fake->major == 21)
		fake_set(fake, monitor, "::_owner", 1); /* it is in some thread's stack of locks */
	fake_set(fake, threads[0].record, "::_current_pending_monitor", monitor);
	fake_set(fake, threads[0].record, "JavaThread::_anchor", threads[0].kernel.regs[DWARF_SP]);
	fake_set_reference(fake, threads[1].object + JAVA_BLOCKER,
			   fake_synchronizer(fake, "shop/Lock", threads[0].object));
	if (fake->major >= 21)
		trial.continuation = fake_mount(fake, &threads[2]);
	return trial;
}

static void trial_describe(struct trial *trial, const struct frame *frame)
{
	cleanup(json_decrefp) json_t *common = json_object(), *frames = json_array();

	frames_describe(&trial->fake->view, frame, common, frames);
	assert_true(json_array_size(frames) > 0);
}

static void trial_walk(struct trial *trial, const struct rec_thread *thread)
{
	cleanup(unwinder_deinit) struct unwinder unwinder = { .view = &trial->fake->view };
	frame_list frozen = { 0 };
	struct step step = { .memory = &trial->memory,
			     .thread = thread,
			     .regs = regs_make(thread->regs),
			     .interrupted = fuzz_below(&trial->fuzz, 2),
			     .stood_for = &frozen };
	enum step_result result = STEP_DONE;

	for (int i = 0; i < STEPS_MAX && result == STEP_DONE; i++) {
		struct frame frame = { .ip = step.regs.value[DWARF_IP],
				       .interrupted = step.interrupted };

		step.detail = (struct frame_detail){ 0 };
		result = unwinder_step(&unwinder, &step);
		assert_ptr_equal(step.memory, &trial->memory);
		frame.detail = step.detail;
		trial_describe(trial, &frame);
		trial->steps += result == STEP_DONE;
	}
	trial->failures += result != STEP_DONE && result != STEP_NO_RULES;
	if (unwinder_resume(&unwinder, thread, thread->stack_start, &step))
		assert_true(step.regs.value[DWARF_SP] > thread->stack_start);

	frozen_read_frames(unwinder.view, trial->fake->threads[2].record, trial->continuation,
			   &frozen);
	for (size_t i = 0; i < frozen.count && i < STEPS_MAX; i++)
		trial_describe(trial, &frozen.items[i]);
	vec_deinit(&frozen);
}

static void trial_run(struct trial *trial)
{
	cleanup(address_list_deinit) address_list records = { 0 };
	struct fake_jvm *fake = trial->fake;
	struct recipe_book book = { 0 };

	fake->view.memory = fake->view.metadata = &trial->memory;
	for (int i = 0; i < FAKE_THREADS; i++)
		vec_push(&records, fake->threads[i].record);
	for (int i = 0; i < FAKE_THREADS; i++) {
		cleanup(json_decrefp) json_t *json = json_object();
		struct rec_thread thread = fake->threads[i].kernel;
		struct runtime_wait wait;

		thread_describe(&fake->view, &thread, json);
		trial->waits += locks_find_wait(&fake->view, &records, records.items[i], &wait) &&
				wait.kind;
		free(wait.class_name);
		free(wait.owner_name);

		trial_walk(trial, &thread);
		thread.regs[DWARF_IP] = (uint64_t[]){ fake->interpreter, fake->call_stub_return,
						      fake->compiled }[i] +
					fuzz_below(&trial->fuzz, 24) - 2;
		thread.regs[DWARF_SP] += 8 * fuzz_below(&trial->fuzz, 8);
		trial_walk(trial, &thread);
	}

	hotspot_write_recipes(&fake->jvm, fake->list.key, &book);
	for (const struct recipe_step *step = book.steps; step < book.steps + RECIPE_STEPS_MAX;
	     step++)
		assert_true(step->op != OP_LOAD || step->size <= WORD_SIZE);
	trial->reads = 0;
}

/* The damage must neither be harmless nor stop the readers at their first check. */
static void trial_check_reach(const struct trial *trial)
{
	assert_true(trial->steps > ROUNDS / 10);
	assert_true(trial->failures > ROUNDS / 10);
	assert_true(trial->waits > ROUNDS / 10);
}

static void test_memory_that_was_damaged_after_it_was_learnt(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct trial trial = trial_make(fake);

		for (int round = 0; round < ROUNDS; round++) {
			cleanup(pieces_freep) struct pieces *copy =
				heap_damaged(fake->heap, &trial.fuzz);

			trial.source = &copy->memory;
			thread_list_update(&fake->list, &fake->jvm, &trial.memory);
			trial_run(&trial);
		}
		trial_check_reach(&trial);
	}
}

static void test_memory_and_tables_that_were_damaged_before(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct trial trial = trial_make(fake);

		for (int round = 0; round < ROUNDS; round++) {
			cleanup(pieces_freep) struct pieces *copy =
				heap_without(fake->heap, HEAP_BASE, 0);

			fuzz_damage(&trial.fuzz, copy->bytes, copy->size, 1 + round % 16);
			trial.source = &copy->memory;
			trial.reads = 0;
			if (fake_jvm_learn(fake, &trial.memory))
				trial_run(&trial);
		}
		trial_check_reach(&trial);
	}
}

static void test_random_code_and_stacks(void **state)
{
	(void)state;
	foreach_jdk(fake) {
		struct trial trial = trial_make(fake);
		const uint64_t places[] = { fake->interpreter, fake->call_stub_return,
					    fake->compiled, fake->threads[0].stack + 64,
					    fake->threads[1].stack + 160 };

		trial.source = fake->heap->memory;
		for (int round = 0; round < ROUNDS; round++) {
			for (size_t i = 0; i < ARRAY_SIZE(places); i++)
				for (uint64_t at = 0; at < 40; at += 8)
					heap_put_u64(fake->heap, places[i] + at,
						     fuzz_next(&trial.fuzz));
			trial_run(&trial);
		}
		trial_check_reach(&trial);
	}
}

/* The tables can give any offset, and any width up to a word. */
static void test_hostile_layouts(void **state)
{
	static const uint64_t offsets[] = { 0,		1,	    200,       INT32_MAX,
					    UINT32_MAX, 1ULL << 40, INT64_MAX, UINT64_MAX };

	(void)state;
	foreach_jdk(fake) {
		struct trial trial = trial_make(fake);
		const struct jvm sound = fake->jvm;

		trial.source = fake->heap->memory;
		for (int round = 0; round < ROUNDS; round++) {
			struct field *fields = (struct field *)&fake->jvm.layout;

			fake->jvm = sound;
			for (int i = 0; i <= round % 16; i++) {
				struct field *field = &fields[fuzz_below(
					&trial.fuzz, sizeof(struct layout) / sizeof(struct field))];

				if (fuzz_below(&trial.fuzz, 2))
					field->offset = offsets[fuzz_below(&trial.fuzz,
									   ARRAY_SIZE(offsets))];
				else
					field->width = fuzz_below(&trial.fuzz, WORD_SIZE + 1);
			}
			trial_run(&trial);
			if (jvm_learn_code(&fake->jvm, &trial.memory)) {
				fake->jvm.knows_objects =
					jvm_learn_objects(&fake->jvm, &trial.memory);
				trial_run(&trial);
			}
		}
		trial_check_reach(&trial);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_memory_that_was_damaged_after_it_was_learnt),
		cmocka_unit_test(test_memory_and_tables_that_were_damaged_before),
		cmocka_unit_test(test_random_code_and_stacks),
		cmocka_unit_test(test_hostile_layouts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

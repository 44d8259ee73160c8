/* Mono's dialect of call frame instructions, and the calls that its signal handlers forge. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dwarf.h>

#include "heap.h"
#include "runtime/mono/unwind.h"

#define ADVANCE_TO_EPILOG 0x1c
#define STACK_WORDS 256
#define CODE_SIZE 100
#define EPILOG_SIZE 10
#define IP 0x401000

/* The stack's word number `slot` holds CONTENT(slot). */
#define SLOT(slot) (HEAP_BASE + 8ULL * (slot))
#define CONTENT(slot) (0x5000 + (slot))
#define BP_SLOT 10

#define AT_ENTRY DW_CFA_def_cfa, DWARF_SP, 8, DW_CFA_offset | DWARF_IP, 1

/* clang-format off */
static const uint8_t usual_ops[] = {
	AT_ENTRY,
	/* push rbp */
	DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | DWARF_BP, 2,
	/* mov rbp, rsp */
	DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, DWARF_BP,
	/* mov [rbp-8], rbx */
	DW_CFA_advance_loc1, 8, DW_CFA_offset | DWARF_BX, 3,
	ADVANCE_TO_EPILOG, DW_CFA_remember_state,
	/* mov rbx, [rbp-8] */
	DW_CFA_advance_loc | 4, DW_CFA_same_value, DWARF_BX,
	/* leave */
	DW_CFA_advance_loc | 1, DW_CFA_same_value, DWARF_BP, DW_CFA_def_cfa, DWARF_SP, 8,
	/* ret; what follows it belongs to the body */
	DW_CFA_advance_loc | 1, DW_CFA_restore_state,
};
/* clang-format on */

static struct heap *stack_new(void)
{
	struct heap *heap = heap_new();

	heap_alloc(heap, 8ULL * STACK_WORDS);
	for (uint64_t slot = 0; slot < STACK_WORDS; slot++)
		heap_put_u64(heap, SLOT(slot), CONTENT(slot));
	return heap;
}

static struct step step_make(struct memory *memory, bool interrupted)
{
	const __u64 values[DWARF_REGS] = {
		[DWARF_BX] = 0xb, [DWARF_BP] = SLOT(BP_SLOT), [DWARF_SP] = SLOT(0), [DWARF_IP] = IP
	};

	return (struct step){ .memory = memory,
			      .regs = regs_make(values),
			      .interrupted = interrupted };
}

static enum step_result run(const uint8_t *ops, size_t size, uint64_t offset, struct step *step)
{
	struct mono_code code = { .size = CODE_SIZE,
				  .unwind_ops = (uint8_t *)ops,
				  .unwind_size = size,
				  .epilog_size = EPILOG_SIZE };

	return mono_unwind_step(&code, offset, step);
}

static void test_every_offset_of_a_usual_method(void **state)
{
	static const struct {
		uint64_t end, return_slot, bp, bx;
	} rows[] = {
		{ 1, 0, SLOT(BP_SLOT), 0xb },
		{ 4, 1, CONTENT(0), 0xb },
		{ 12, BP_SLOT + 1, CONTENT(BP_SLOT), 0xb },
		{ 94, BP_SLOT + 1, CONTENT(BP_SLOT), CONTENT(BP_SLOT - 1) },
		{ 95, BP_SLOT + 1, CONTENT(BP_SLOT), 0xb },
		{ 96, 0, SLOT(BP_SLOT), 0xb },
		{ CODE_SIZE, BP_SLOT + 1, CONTENT(BP_SLOT), CONTENT(BP_SLOT - 1) },
	};
	cleanup(heap_freep) struct heap *stack = stack_new();

	(void)state;
	for (size_t offset = 0, row = 0; offset < CODE_SIZE; offset++) {
		struct step step = step_make(stack->memory, true);

		row += offset == rows[row].end;
		assert_int_equal(run(usual_ops, sizeof(usual_ops), offset, &step), STEP_DONE);
		assert_int_equal(step.regs.value[DWARF_IP], CONTENT(rows[row].return_slot));
		assert_int_equal(step.regs.value[DWARF_SP], SLOT(rows[row].return_slot + 1));
		assert_int_equal(step.regs.value[DWARF_BP], rows[row].bp);
		assert_int_equal(step.regs.value[DWARF_BX], rows[row].bx);
		assert_int_equal(step.regs.known,
				 REGS_CALLEE_SAVED | 1U << DWARF_SP | 1U << DWARF_IP);
		assert_false(step.interrupted);
	}
}

static void test_long_forms(void **state)
{
	/* clang-format off */
	static const uint8_t ops[] = {
		AT_ENTRY,
		DW_CFA_advance_loc2, 0, 1, DW_CFA_def_cfa_offset, 0x80, 1,
		DW_CFA_offset_extended, DWARF_R12, 2, DW_CFA_offset_extended_sf, DWARF_R13, 0x7f,
		DW_CFA_offset_extended, 40, 3, /* not an integer register */
		DW_CFA_advance_loc4, 0, 0, 1, 0, DW_CFA_def_cfa_offset, 8,
	};
	/* clang-format on */
	cleanup(heap_freep) struct heap *stack = stack_new();
	const uint64_t rows[][2] = { { 0xff, 0 }, { 0x10100, 0 }, { 0x100, 15 }, { 0x100ff, 15 } };
	struct step step;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		step = step_make(stack->memory, true);
		assert_int_equal(run(ops, sizeof(ops), rows[i][0], &step), STEP_DONE);
		assert_int_equal(step.regs.value[DWARF_IP], CONTENT(rows[i][1]));
	}
	assert_int_equal(step.regs.value[DWARF_R12], CONTENT(14));
	assert_int_equal(step.regs.value[DWARF_R13], CONTENT(17));
}

static void test_bad_rules_are_refused(void **state)
{
	static const uint8_t bad[][7] = {
		{ AT_ENTRY, DW_CFA_def_cfa_expression, 0 },
		{ AT_ENTRY, DW_CFA_def_cfa_offset, 0x80 },
		{ AT_ENTRY, DW_CFA_def_cfa_register, DWARF_REGS },
		{ AT_ENTRY, DW_CFA_same_value, DWARF_IP },
		{ AT_ENTRY, DW_CFA_advance_loc, DW_CFA_restore_state },
	};
	cleanup(heap_freep) struct heap *stack = stack_new();
	struct mono_code no_epilog = { .size = CODE_SIZE,
				       .unwind_ops = (uint8_t *)usual_ops,
				       .unwind_size = sizeof(usual_ops) };
	struct step step = step_make(stack->memory, true);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(run(bad[i], sizeof(bad[i]), 0, &step), STEP_BAD_RULES);
	assert_int_equal(mono_unwind_step(&no_epilog, 50, &step), STEP_BAD_RULES);
	step.regs.known &= ~(1U << DWARF_BP);
	assert_int_equal(run(usual_ops, sizeof(usual_ops), 50, &step), STEP_BAD_RULES);
}

static void test_only_a_missing_return_address_stops_the_step(void **state)
{
	cleanup(heap_freep) struct heap *stack = stack_new();
	cleanup(pieces_freep) struct pieces *no_ip = heap_without(stack, SLOT(BP_SLOT + 1), 8);
	cleanup(pieces_freep) struct pieces *no_bx = heap_without(stack, SLOT(BP_SLOT - 1), 8);
	struct step step = step_make(&no_ip->memory, true);

	(void)state;
	assert_int_equal(run(usual_ops, sizeof(usual_ops), 50, &step), STEP_NO_MEMORY);
	assert_int_equal(step.missing, SLOT(BP_SLOT + 1));
	step.memory = &no_bx->memory;
	assert_int_equal(run(usual_ops, sizeof(usual_ops), 50, &step), STEP_DONE);
	assert_false(step.regs.known & 1U << DWARF_BX);
}

static void test_damaged_rules_step_or_change_nothing(void **state)
{
	cleanup(heap_freep) struct heap *stack = stack_new();
	struct fuzz fuzz = { .state = 1 };
	unsigned results[STEP_NO_MEMORY + 1] = { 0 };

	(void)state;
	for (int round = 0; round < 50000; round++) {
		struct step before = step_make(stack->memory, true), step = before;
		size_t size;
		cleanup(freep) uint8_t *ops =
			fuzz_mutate(&fuzz, usual_ops, sizeof(usual_ops), &size);
		enum step_result result = run(ops, size, fuzz_below(&fuzz, CODE_SIZE), &step);

		results[result]++;
		assert_int_equal(step.interrupted, result != STEP_DONE);
		if (result != STEP_DONE)
			assert_memory_equal(step.regs.value, before.regs.value,
					    sizeof(step.regs.value));
	}
	assert_true(results[STEP_DONE] && results[STEP_BAD_RULES] && results[STEP_NO_MEMORY]);
	assert_int_equal(results[STEP_ROOT] + results[STEP_NO_RULES] + results[STEP_BARE], 0);
}

static void test_a_context_is_in_the_order_of_the_processor(void **state)
{
	static const unsigned slots[DWARF_REGS] = { 0, 2,  1,  3,  6,  7,  5,  4, 8,
						    9, 10, 11, 12, 13, 14, 15, 16 };
	cleanup(heap_freep) struct heap *stack = stack_new();
	struct regs regs = { 0 };

	(void)state;
	assert_false(mono_context_read(stack->memory, SLOT(0) - 1, &regs));
	assert_true(mono_context_read(stack->memory, SLOT(0), &regs));
	assert_int_equal(regs.known, REGS_ALL);
	for (unsigned i = 0; i < DWARF_REGS; i++)
		assert_int_equal(regs.value[i], CONTENT(slots[i]));
}

static void test_forged_calls_are_repaired(void **state)
{
	/* The repaired stack pointer is in slots above the forged one, and 0 if all is left alone.
	 */
	static const struct {
		uint64_t fault_ip, fault_slot, context_slot, context_ip, context_sp, repaired;
	} cases[] = {
		{ IP, 1, 200, 0, 0, 1 }, /* 6.12 aligned the stack pointer */
		{ 0, 0, 4, IP, 40, 40 }, /* 6.8 put a context above the return address */
		{ 0, 0, 100, IP, 1, 1 }, /* the callee has a copy */
		{ 0, 0, 100, IP, 0, 0 }, /* a true call, such as a throw, that saved its context */
		{ 0, 0, 4, IP, 15, 0 },	 /* inside the red zone */
		{ 0, 0, 4, IP, 129, 0 }, /* too far away */
		{ 0, 0, 4, IP + 1, 40, 0 },  /* of another place */
		{ IP + 1, 1, 200, 0, 0, 0 }, /* the fault was elsewhere */
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cleanup(heap_freep) struct heap *stack = stack_new();
		struct rec_thread thread = { .fault_ip = cases[i].fault_ip,
					     .fault_sp = SLOT(cases[i].fault_slot) };
		struct step step = step_make(stack->memory, false);
		uint64_t context = SLOT(cases[i].context_slot);

		heap_put_u64(stack, context + CONTEXT_IP, cases[i].context_ip);
		heap_put_u64(stack, context + CONTEXT_SP, SLOT(cases[i].context_sp));
		mono_unwind_repair(&thread, SLOT(100), &step);
		assert_int_equal(step.regs.value[DWARF_SP], SLOT(cases[i].repaired));
		assert_int_equal(step.regs.value[DWARF_IP], IP);
		assert_int_equal(step.interrupted, cases[i].repaired != 0);
	}
}

static void rules_for_perf_are_plain_and_mean_the_same(void **state)
{
	cleanup(heap_freep) struct heap *stack = stack_new();
	cleanup(bytes_deinit) struct bytes plain = { 0 };
	struct mono_code code = { .size = CODE_SIZE,
				  .unwind_ops = (uint8_t *)usual_ops,
				  .unwind_size = sizeof(usual_ops),
				  .epilog_size = EPILOG_SIZE };

	(void)state;
	assert_true(mono_unwind_write_rules(&code, &plain));
	assert_null(memchr(plain.data, ADVANCE_TO_EPILOG, plain.size));
	for (uint64_t offset = 0; offset < CODE_SIZE; offset++) {
		struct step ours = step_make(stack->memory, true), theirs = ours;

		assert_int_equal(run(plain.data, plain.size, offset, &ours), STEP_DONE);
		assert_int_equal(run(usual_ops, sizeof(usual_ops), offset, &theirs), STEP_DONE);
		assert_memory_equal(ours.regs.value, theirs.regs.value, sizeof(ours.regs.value));
	}
	code.epilog_size = CODE_SIZE - 1;
	assert_false(mono_unwind_write_rules(&code, &plain));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_for_perf_are_plain_and_mean_the_same),
		cmocka_unit_test(test_every_offset_of_a_usual_method),
		cmocka_unit_test(test_long_forms),
		cmocka_unit_test(test_bad_rules_are_refused),
		cmocka_unit_test(test_only_a_missing_return_address_stops_the_step),
		cmocka_unit_test(test_damaged_rules_step_or_change_nothing),
		cmocka_unit_test(test_a_context_is_in_the_order_of_the_processor),
		cmocka_unit_test(test_forged_calls_are_repaired),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

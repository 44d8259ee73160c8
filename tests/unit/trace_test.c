/* Following machine code on a model of the registers and the stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "arch/trace.h"
#include "fuzz.h"
#include "memory/pieces.h"

#define CODE 0x400000
#define CODE_SIZE 1024
#define SP 0x7000
#define BP (SP + 0x40)
#define WORD_AT(address) (0x5550000 + (address)) /* what the stack holds */
#define HALT 0xf4

/* Accepts the first `wanted` event after `skipped` others like it, and follows all else. */
struct judge {
	enum trace_stop wanted;
	unsigned skipped;
	unsigned events;
	bool accepted;
	struct trace last;
};

static size_t stack_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	(void)memory;
	if (address - (SP - 0x1000) >= 0x2000)
		return 0;
	memcpy(buffer, &(uint64_t){ WORD_AT(address) }, size);
	return size;
}

static struct memory stack = { .read = stack_read };

static enum trace_verdict judge_event(void *context, enum trace_stop event,
				      const struct trace *trace)
{
	struct judge *judge = context;

	judge->events++;
	judge->last = *trace;
	if (event != judge->wanted)
		return TRACE_GO_ON;
	return judge->skipped-- ? TRACE_ABANDON : TRACE_ACCEPT;
}

static struct judge follow(const void *code, size_t size, enum trace_stop wanted, unsigned skipped)
{
	cleanup(pieces_freep) struct pieces *pieces = pieces_new();
	const __u64 values[DWARF_REGS] = {
		[DWARF_IP] = CODE, [DWARF_SP] = SP, [DWARF_BP] = BP, [DWARF_AX] = 1, [DWARF_BX] = 2
	};
	struct judge judge = { .wanted = wanted, .skipped = skipped };
	struct regs regs = regs_make(values);
	uint8_t bytes[CODE_SIZE];
	struct trace start;

	memset(bytes, HALT, sizeof(bytes));
	memcpy(bytes, code, size);
	pieces_add(pieces, CODE, bytes, sizeof(bytes));
	trace_init(&stack, &regs, &start);
	judge.accepted = trace_run(&start, &pieces->memory, judge_event, &judge);
	return judge;
}

#define FOLLOW(code, wanted, skipped) follow(code, sizeof(code) - 1, wanted, skipped)

/* -1 if it is unknown. */
static uint64_t register_of(const struct judge *judge, unsigned number)
{
	uint64_t value;

	assert_true(judge->accepted);
	return regs_get(&judge->last.regs, number, &value) ? value : UINT64_MAX;
}

static void test_a_prologue_builds_its_frame_in_the_model(void **state)
{
	/* mov [rsp - 0x14000], eax; push rbp; mov rbp, rsp; sub rsp, 0x20; and rsp, -16; call */
	struct judge judge = FOLLOW("\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x89\xe5\x48\x83\xec\x20"
				    "\x48\x83\xe4\xf0\xe8\0\0\0\0",
				    TRACE_CALL, 0);
	uint64_t word;

	(void)state;
	assert_int_equal(register_of(&judge, DWARF_SP), SP - 0x30);
	assert_int_equal(register_of(&judge, DWARF_BP), SP - 8);
	assert_int_equal(register_of(&judge, DWARF_IP), CODE + 24);
	assert_true(trace_read(&judge.last, SP - 8, &word));
	assert_int_equal(word, BP);
	assert_true(trace_read(&judge.last, SP, &word));
	assert_int_equal(word, WORD_AT(SP));
}

static void check_return(struct judge judge, uint64_t link)
{
	assert_int_equal(register_of(&judge, DWARF_BP), WORD_AT(link));
	assert_int_equal(judge.last.target, WORD_AT(link + 8));
	assert_int_equal(register_of(&judge, DWARF_SP), link + 16);
}

static void test_each_epilogue_leads_to_the_return_address(void **state)
{
	(void)state;
	/* add rsp, 0x10; pop rbp; ret */
	check_return(FOLLOW("\x48\x83\xc4\x10\x5d\xc3", TRACE_RETURN, 0), SP + 0x10);
	/* pushf; popf; leave; ret */
	check_return(FOLLOW("\x9c\x9d\xc9\xc3", TRACE_RETURN, 0), BP);
	/* lea rsp, [rbp - 8]; pop rbx; pop rbp; pop r13; jmp r13 */
	check_return(FOLLOW("\x48\x8d\x65\xf8\x5b\x5d\x41\x5d\x41\xff\xe5", TRACE_JUMP_REGISTER, 0),
		     BP);
}

static void test_what_is_not_modelled_becomes_unknown(void **state)
{
	/* call; ret */
	struct judge call = FOLLOW("\xe8\0\0\0\0\xc3", TRACE_RETURN, 0);
	/* mov ebx, 5; xor rbp, rax; mov rax, fs:[rsp]; not qword [rsp]; ret */
	struct judge other =
		FOLLOW("\xbb\x05\0\0\0\x48\x31\xc5\x64\x48\x8b\x04\x24\x48\xf7\x14\x24\xc3",
		       TRACE_RETURN, 0);

	(void)state;
	assert_int_equal(register_of(&call, DWARF_AX), UINT64_MAX);
	assert_int_equal(register_of(&call, DWARF_BX), 2);
	assert_int_equal(register_of(&call, DWARF_SP), SP + 8);
	assert_int_equal(register_of(&other, DWARF_BX), UINT64_MAX);
	assert_int_equal(register_of(&other, DWARF_BP), UINT64_MAX);
	assert_int_equal(register_of(&other, DWARF_AX), UINT64_MAX);
	assert_int_equal(other.last.target, 0);
}

static void test_jumps_are_told_apart(void **state)
{
	(void)state;
	assert_int_equal(FOLLOW("\xeb\x10", TRACE_JUMP, 0).last.target, CODE + 0x12);
	assert_int_equal(FOLLOW("\xff\x24\x24", TRACE_JUMP_MEMORY, 0).last.target, WORD_AT(SP));
	/* jmp [rsp + 8 * rbx] */
	assert_int_equal(FOLLOW("\xff\x24\xdc", TRACE_JUMP_TABLE, 0).last.target, WORD_AT(SP + 16));
	assert_false(FOLLOW("\xff\x24\xdc", TRACE_JUMP_MEMORY, 0).accepted);
}

static void test_a_branch_is_taken_with_the_state_that_it_had(void **state)
{
	/* je out; pop rax; push rbx; ret; out: ret */
	static const char code[] = "\x74\x03\x58\x53\xc3\xc3";

	(void)state;
	assert_int_equal(FOLLOW(code, TRACE_RETURN, 0).last.target, 2);
	assert_int_equal(FOLLOW(code, TRACE_RETURN, 1).last.target, WORD_AT(SP));
	assert_false(FOLLOW(code, TRACE_RETURN, 2).accepted);
	/* je out; ud2; out: ret */
	assert_true(FOLLOW("\x74\x02\x0f\x0b\xc3", TRACE_RETURN, 0).accepted);
	/* again: pop rax; jne again; ret */
	assert_false(FOLLOW("\x58\x75\xfd\xc3", TRACE_RETURN, 1).accepted);
}

static void test_a_path_ends_at_a_loop_and_where_the_code_does(void **state)
{
	uint8_t branches[CODE_SIZE / 2];

	(void)state;
	assert_true(FOLLOW("\xeb\xfe", TRACE_END, 0).accepted);
	assert_false(FOLLOW("\xeb\xfe", TRACE_RETURN, 0).accepted);
	assert_int_equal(FOLLOW("\xe9\0\0\1\0", TRACE_END, 0).last.regs.value[DWARF_IP],
			 CODE + 0x10005);
	assert_int_equal(FOLLOW("\xcc\xc3", TRACE_RETURN, 0).events, 0);

	/* Each `je +2` doubles the paths. */
	for (size_t i = 0; i < sizeof(branches); i++)
		branches[i] = i % 2 ? 2 : 0x74;
	assert_in_range(follow(branches, sizeof(branches), TRACE_RETURN, 0).events, 2, 2000);
}

static void test_the_latest_writes_are_kept(void **state)
{
	uint8_t code[2 * TRACE_WRITES_MAX + 1];

	(void)state;
	memset(code, 0x50, TRACE_WRITES_MAX);			 /* push rax */
	memset(code + TRACE_WRITES_MAX, 0x53, TRACE_WRITES_MAX); /* push rbx */
	code[sizeof(code) - 1] = 0xc3;

	struct judge judge = follow(code, sizeof(code), TRACE_RETURN, 0);
	for (uint64_t i = 1, word; i <= TRACE_WRITES_MAX; i++) {
		assert_true(trace_read(&judge.last, SP - 8 * (TRACE_WRITES_MAX + i), &word));
		assert_int_equal(word, 2);
	}
}

static void test_random_bytes_are_followed_only_so_far(void **state)
{
	struct fuzz fuzz = { .state = 1 };
	unsigned returns = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		uint64_t code[32];

		for (size_t i = 0; i < ARRAY_SIZE(code); i++)
			code[i] = fuzz_next(&fuzz);

		struct judge judge = follow(code, sizeof(code), TRACE_RETURN, round % 2);
		assert_in_range(judge.events, 0, 2000);
		returns += judge.accepted;
	}
	assert_true(returns > 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_prologue_builds_its_frame_in_the_model),
		cmocka_unit_test(test_each_epilogue_leads_to_the_return_address),
		cmocka_unit_test(test_what_is_not_modelled_becomes_unknown),
		cmocka_unit_test(test_jumps_are_told_apart),
		cmocka_unit_test(test_a_branch_is_taken_with_the_state_that_it_had),
		cmocka_unit_test(test_a_path_ends_at_a_loop_and_where_the_code_does),
		cmocka_unit_test(test_the_latest_writes_are_kept),
		cmocka_unit_test(test_random_bytes_are_followed_only_so_far),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

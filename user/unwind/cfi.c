/*
 * libdw parses the rules, but evaluates them only inside its own unwinder, which cannot hand a
 * frame to a runtime and take the next one back. So the expressions are evaluated here.
 */
#include "unwind/cfi.h"

#include <dwarf.h>

#define EXPRESSION_DEPTH 16

struct evaluation {
	struct step *step;
	uint64_t cfa;
	uint64_t stack[EXPRESSION_DEPTH];
	size_t depth;
	bool is_value; /* the result is the value itself, not its address */
	enum step_result result;
};

static void push(struct evaluation *state, uint64_t value)
{
	if (state->depth < EXPRESSION_DEPTH)
		state->stack[state->depth++] = value;
	else
		state->result = STEP_BAD_RULES;
}

static uint64_t pop(struct evaluation *state)
{
	if (state->depth)
		return state->stack[--state->depth];
	state->result = STEP_BAD_RULES;
	return 0;
}

static void push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;

	if (!regs_get(&state->step->regs, number, &value))
		state->result = STEP_BAD_RULES;
	push(state, value + offset);
}

static void dereference(struct evaluation *state)
{
	uint64_t address = pop(state), value = 0;

	if (state->result == STEP_DONE && !step_read(state->step, address, &value))
		state->result = STEP_NO_MEMORY;
	push(state, value);
}

static uint64_t combine(struct evaluation *state, uint8_t atom)
{
	uint64_t right = pop(state), left = pop(state);

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		state->result = STEP_BAD_RULES;
		return 0;
	}
}

static void apply(struct evaluation *state, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(state, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(state, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(state, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(state, op->number, op->number2);
	case DW_OP_regx:
		state->is_value = true;
		return push_register(state, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(state, state->cfa);
	case DW_OP_plus_uconst:
		return push(state, pop(state) + op->number);
	case DW_OP_deref:
		return dereference(state);
	case DW_OP_drop:
		pop(state);
		return;
	case DW_OP_stack_value:
		state->is_value = true;
		return;
	default:
		return push(state, combine(state, op->atom));
	}
}

static enum step_result evaluate(struct evaluation state, const Dwarf_Op *ops, size_t count,
				 uint64_t *ret)
{
	for (size_t i = 0; i < count && state.result == STEP_DONE; i++)
		apply(&state, &ops[i]);
	if (!state.is_value && state.result == STEP_DONE)
		dereference(&state);
	*ret = pop(&state);
	return state.result;
}

/* STEP_ROOT stands for a register that the rules leave undefined. */
static enum step_result restore(Dwarf_Frame *rules, struct step *step, uint64_t cfa,
				unsigned number, uint64_t *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(rules, (int)number, room, &ops, &count))
		return STEP_BAD_RULES;
	if (count)
		return evaluate((struct evaluation){ .step = step, .cfa = cfa }, ops, count, ret);
	if (number == DWARF_SP) {
		*ret = cfa;
		return STEP_DONE;
	}
	/* The ABI decides, since libdw 0.188 lists rax in place of rbx as saved by the callee. */
	return (REGS_CALLEE_SAVED & 1U << number) && regs_get(&step->regs, number, ret) ? STEP_DONE
											: STEP_ROOT;
}

enum step_result cfi_step(Dwarf_Frame *rules, struct step *step)
{
	struct regs caller = {};
	uint64_t cfa, value;
	bool signal_frame;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_info(rules, NULL, NULL, &signal_frame) != DWARF_IP ||
	    dwarf_frame_cfa(rules, &ops, &count) || !count)
		return STEP_BAD_RULES;

	enum step_result result =
		evaluate((struct evaluation){ .step = step, .is_value = true }, ops, count, &cfa);
	if (result != STEP_DONE)
		return result;

	/* The IP has the last number, so `missing` is about it if it fails. */
	for (unsigned number = 0; number < DWARF_REGS; number++) {
		result = restore(rules, step, cfa, number, &value);
		if (result == STEP_DONE)
			regs_set(&caller, number, value);
		else if (number == DWARF_SP || number == DWARF_IP)
			return result;
	}
	step->regs = caller;
	step->interrupted = step->signal_frame = signal_frame;
	return STEP_DONE;
}

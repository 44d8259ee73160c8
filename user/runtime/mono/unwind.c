/*
 * Mono's rules are DWARF call frame instructions with no CIE around them and one opcode of its
 * own, so libdw cannot run them. Mono writes only the few that are handled here.
 */
#include "runtime/mono/unwind.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "runtime/mono/layout.h"

#define CFA_MONO_ADVANCE_TO_EPILOG 0x1c
#define DATA_ALIGNMENT (-8)
#define PRIMARY_OPCODE 0xc0

/* How far below the interrupted stack pointer Mono's handlers build their frames. */
#define FORGED_FRAME_MAX 1024

struct rules {
	uint64_t cfa_register;
	uint64_t cfa_offset;
	uint32_t saved;
	uint64_t saved_at[DWARF_REGS];
};

struct machine {
	struct cursor ops;
	uint64_t location;
	struct rules now, remembered;
};

static void rules_save(struct rules *rules, uint64_t number, uint64_t factored_offset)
{
	if (number >= DWARF_REGS)
		return;
	rules->saved |= 1U << number;
	rules->saved_at[number] = factored_offset * DATA_ALIGNMENT;
}

static void machine_run_one(struct machine *machine, const struct mono_code *code)
{
	struct cursor *ops = &machine->ops;
	struct rules *rules = &machine->now;
	uint8_t op = cursor_u8(ops);
	uint64_t number;

	switch (op & PRIMARY_OPCODE ?: op) {
	case DW_CFA_advance_loc:
		machine->location += op & ~PRIMARY_OPCODE;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += cursor_uint(ops, 1U << (op - DW_CFA_advance_loc1));
		break;
	case CFA_MONO_ADVANCE_TO_EPILOG:
		ops->failed |= !code->epilog_size || code->epilog_size > code->size;
		machine->location = code->size - code->epilog_size;
		break;
	case DW_CFA_def_cfa:
		rules->cfa_register = cursor_uleb128(ops);
		rules->cfa_offset = cursor_uleb128(ops);
		break;
	case DW_CFA_def_cfa_register:
		rules->cfa_register = cursor_uleb128(ops);
		break;
	case DW_CFA_def_cfa_offset:
		rules->cfa_offset = cursor_uleb128(ops);
		break;
	case DW_CFA_offset:
		rules_save(rules, op & ~PRIMARY_OPCODE, cursor_uleb128(ops));
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		number = cursor_uleb128(ops);
		rules_save(rules, number, cursor_leb128(ops, op == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_same_value:
		number = cursor_uleb128(ops);
		if (number < DWARF_REGS)
			rules->saved &= ~(1U << number);
		break;
	case DW_CFA_remember_state:
		machine->remembered = *rules;
		break;
	case DW_CFA_restore_state:
		*rules = machine->remembered;
		break;
	default:
		ops->failed = true;
	}
}

enum step_result mono_unwind_step(const struct mono_code *code, uint64_t offset, struct step *step)
{
	const struct rules none = { .cfa_register = DWARF_REGS };
	struct machine machine = { cursor_make(code->unwind_ops, code->unwind_size), 0, none,
				   none };
	const struct rules *rules = &machine.now;
	struct regs caller = step->regs;
	uint64_t cfa, value;

	while (machine.location <= offset && cursor_left(&machine.ops))
		machine_run_one(&machine, code);
	if (machine.ops.failed || !(rules->saved & 1U << DWARF_IP) ||
	    !regs_get(&step->regs, rules->cfa_register, &cfa))
		return STEP_BAD_RULES;

	cfa += rules->cfa_offset;
	caller.known &= REGS_CALLEE_SAVED;
	for (unsigned number = 0; number < DWARF_REGS; number++) {
		if (!(rules->saved & 1U << number))
			continue;
		if (step_read(step, cfa + rules->saved_at[number], &value))
			regs_set(&caller, number, value);
		else if (number == DWARF_IP)
			return STEP_NO_MEMORY;
		else
			caller.known &= ~(1U << number);
	}
	regs_set(&caller, DWARF_SP, cfa);
	step->regs = caller;
	step->interrupted = false;
	return STEP_DONE;
}

bool mono_unwind_write_rules(const struct mono_code *code, struct bytes *out)
{
	struct machine machine = { .ops = cursor_make(code->unwind_ops, code->unwind_size) };

	while (cursor_left(&machine.ops)) {
		uint64_t location = machine.location;
		size_t at = machine.ops.at;

		machine_run_one(&machine, code);
		if (machine.location < location)
			return false;
		if (code->unwind_ops[at] == CFA_MONO_ADVANCE_TO_EPILOG) {
			bytes_add_uint(out, DW_CFA_advance_loc4, 1);
			bytes_add_uint(out, machine.location - location, 4);
		} else {
			bytes_add(out, code->unwind_ops + at, machine.ops.at - at);
		}
	}
	return !machine.ops.failed;
}

bool mono_context_read(struct memory *memory, uint64_t context, struct regs *ret)
{
	uint64_t values[DWARF_REGS];

	if (!memory_read(memory, context, values, sizeof(values)))
		return false;
	for (unsigned i = 0; i < DWARF_REGS; i++)
		regs_set(ret, regs_from_encoding(i), values[i]);
	return true;
}

static bool context_take(uint64_t context, uint64_t distance_min, struct step *step)
{
	struct peek peek = { step->memory, false };

	if (peek_u64(&peek, context + CONTEXT_IP) != step->regs.value[DWARF_IP])
		return false;

	uint64_t distance = peek_u64(&peek, context + CONTEXT_SP) - step->regs.value[DWARF_SP];
	return distance >= distance_min && distance <= FORGED_FRAME_MAX &&
	       mono_context_read(step->memory, context, &step->regs);
}

/*
 * To handle a fault, Mono makes the faulting instruction seem to have called a function, with a
 * stack pointer that it has aligned or moved past the red zone. For SIGSEGV, 6.8 moves it further
 * and puts a MonoContext above the return address. If it has not moved, only the copy of that
 * context at the bottom of the function's frame tells the fault from a call.
 */
void mono_unwind_repair(const struct rec_thread *thread, uint64_t callee_sp, struct step *step)
{
	uint64_t ip = step->regs.value[DWARF_IP], sp = step->regs.value[DWARF_SP];
	uint64_t moved = thread->fault_sp - sp;
	bool at_fault = ip == thread->fault_ip;

	if (at_fault &&
	    (moved == WORD_SIZE || moved == RED_ZONE || moved == RED_ZONE - WORD_SIZE)) {
		regs_set(&step->regs, DWARF_SP, thread->fault_sp);
		step->interrupted = true;
	} else {
		step->interrupted = context_take(sp + 4ULL * WORD_SIZE, RED_ZONE, step) ||
				    context_take(callee_sp, at_fault ? 0 : WORD_SIZE, step);
	}
}

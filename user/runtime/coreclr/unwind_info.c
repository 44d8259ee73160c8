#include "runtime/coreclr/unwind_info.h"

#include <dwarf.h>

#define SLOTS_MAX 255
#define SLOT_SIZE 2
#define VERSION_MASK 7
#define FLAG_CHAINED 0x20 /* only in cold code that was split off, which is no default */
#define FRAME_OFFSET_UNIT 16

enum {
	UWOP_PUSH_NONVOL,
	UWOP_ALLOC_LARGE,
	UWOP_ALLOC_SMALL,
	UWOP_SET_FPREG,
	UWOP_SAVE_NONVOL,
	UWOP_SAVE_NONVOL_FAR,
	UWOP_SAVE_XMM128 = 8,
	UWOP_SAVE_XMM128_FAR,
	UWOP_SET_FPREG_LARGE = 11,
};

enum action_kind {
	ACTION_OTHER,
	ACTION_PUSH,
	ACTION_ALLOCATE,
	ACTION_SET_FRAME, /* the register is the stack pointer plus `bytes` */
	ACTION_SAVE,	  /* at the frame's base plus `bytes` */
};

/* One instruction of a prolog. */
struct action {
	enum action_kind kind;
	uint8_t end; /* its offset plus its length */
	uint8_t reg;
	uint64_t bytes;
};

struct function {
	uint64_t start, end;
	size_t action_count;
	struct action actions[SLOTS_MAX]; /* the last first */
};

static struct action action_read(struct cursor *slots, uint8_t frame)
{
	struct action action = { .end = cursor_u8(slots) };
	uint8_t operation = cursor_u8(slots), info = operation >> 4;

	action.reg = regs_from_encoding(info);
	switch (operation &= 15) {
	case UWOP_PUSH_NONVOL:
		action.kind = ACTION_PUSH;
		break;
	case UWOP_ALLOC_LARGE:
		action.kind = ACTION_ALLOCATE;
		action.bytes = info ? cursor_u32(slots) : (uint64_t)WORD_SIZE * cursor_u16(slots);
		break;
	case UWOP_ALLOC_SMALL:
		action.kind = ACTION_ALLOCATE;
		action.bytes = WORD_SIZE * (info + 1ULL);
		break;
	case UWOP_SET_FPREG:
	case UWOP_SET_FPREG_LARGE:
		action.kind = ACTION_SET_FRAME;
		action.reg = regs_from_encoding(frame & 15);
		action.bytes =
			operation == UWOP_SET_FPREG ? (uint32_t)frame >> 4 : cursor_u32(slots);
		action.bytes *= FRAME_OFFSET_UNIT;
		break;
	case UWOP_SAVE_NONVOL:
	case UWOP_SAVE_NONVOL_FAR:
		action.kind = ACTION_SAVE;
		action.bytes = operation == UWOP_SAVE_NONVOL
				       ? (uint64_t)WORD_SIZE * cursor_u16(slots)
				       : cursor_u32(slots);
		break;
	case UWOP_SAVE_XMM128:
	case UWOP_SAVE_XMM128_FAR:
		cursor_bytes(slots, operation == UWOP_SAVE_XMM128 ? SLOT_SIZE : 2 * SLOT_SIZE);
		break;
	default:
		slots->failed = true;
	}
	return action;
}

static enum step_result function_read(const struct clr_code *code, uint32_t index,
				      struct function *ret)
{
	struct peek peek = { code->memory, false };
	uint64_t entry = code->functions + (uint64_t)FUNCTION_SIZE * index;
	uint64_t info = code->base + peek_u32(&peek, entry + FUNCTION_UNWIND);
	uint8_t head[4], bytes[SLOTS_MAX * SLOT_SIZE];

	ret->start = code->base + peek_u32(&peek, entry + FUNCTION_BEGIN);
	ret->end = code->base + peek_u32(&peek, entry + FUNCTION_END);
	ret->action_count = 0;
	if (peek.failed || !memory_read(code->memory, info, head, sizeof(head)) ||
	    !memory_read(code->memory, info + sizeof(head), bytes, (size_t)head[2] * SLOT_SIZE))
		return STEP_NO_RECORD;

	struct cursor slots = cursor_make(bytes, (size_t)head[2] * SLOT_SIZE);
	while (cursor_left(&slots))
		ret->actions[ret->action_count++] = action_read(&slots, head[3]);
	return slots.failed || (head[0] & VERSION_MASK) != 1 || head[0] & FLAG_CHAINED
		       ? STEP_BAD_RULES
		       : STEP_DONE;
}

/* The last that does not start above the address. */
static uint32_t code_find_function(const struct clr_code *code, uint64_t address)
{
	struct peek peek = { code->memory, false };
	uint32_t index = 0;

	while (index + 1 < code->function_count &&
	       code->base + peek_u32(&peek, code->functions + FUNCTION_SIZE * (index + 1ULL) +
						    FUNCTION_BEGIN) <=
		       address)
		index++;
	return index;
}

static bool step_pop(struct step *step, unsigned reg)
{
	uint64_t value, sp = step->regs.value[DWARF_SP];

	if (!step_read(step, sp, &value))
		return false;
	regs_set(&step->regs, reg, value);
	regs_set(&step->regs, DWARF_SP, sp + WORD_SIZE);
	return true;
}

/*
 * An epilog has no rules. Once it has given up the frame's room, it is pops and then a return or a
 * tail call, and nothing else looks like that. STEP_NO_RULES: the thread is in none.
 */
static enum step_result step_epilog(const struct clr_code *code, const struct function *function,
				    struct step *step)
{
	uint64_t ip = step->regs.value[DWARF_IP];
	uint8_t bytes[EPILOG_BYTES_MAX], popped[EPILOG_BYTES_MAX];
	size_t size = function->end - ip < sizeof(bytes) ? function->end - ip : sizeof(bytes);
	struct instruction insn = { 0 };
	size_t at = 0, count = 0;

	if (!memory_read(code->memory, ip, bytes, size))
		return STEP_NO_RECORD;
	while (instruction_decode(bytes + at, size - at, ip + at, &insn) && insn.form == INSN_POP) {
		popped[count++] = insn.target;
		at += insn.length;
	}
	if (insn.form != INSN_RETURN && insn.form != INSN_JUMP_OUT &&
	    !(insn.form == INSN_JUMP && (count || insn.target - code->start >= code->size)))
		return count ? STEP_UNSETTLED : STEP_NO_RULES;
	for (size_t i = 0; i < count; i++)
		if (!step_pop(step, popped[i]))
			return STEP_NO_MEMORY;
	return STEP_DONE;
}

static enum step_result step_prolog(const struct function *function, struct step *step)
{
	const struct action *end = function->actions + function->action_count;
	uint64_t done = step->regs.value[DWARF_IP] - function->start;
	uint64_t base = step->regs.value[DWARF_SP], value;

	for (const struct action *action = function->actions; action < end; action++) {
		if (action->kind != ACTION_SET_FRAME || action->end > done)
			continue;
		if (!regs_get(&step->regs, action->reg, &base))
			return STEP_BAD_RULES;
		base -= action->bytes;
	}
	for (const struct action *action = function->actions; action < end; action++) {
		if (action->end > done)
			continue;
		if (action->kind == ACTION_ALLOCATE)
			step->regs.value[DWARF_SP] += action->bytes;
		if (action->kind == ACTION_SET_FRAME)
			step->regs.value[DWARF_SP] = base;
		if (action->kind == ACTION_PUSH && !step_pop(step, action->reg))
			return STEP_NO_MEMORY;
		if (action->kind == ACTION_SAVE && !step_read(step, base + action->bytes, &value))
			return STEP_NO_MEMORY;
		if (action->kind == ACTION_SAVE)
			regs_set(&step->regs, action->reg, value);
	}
	return STEP_DONE;
}

enum step_result unwind_info_step(const struct clr_code *code, struct step *step)
{
	uint64_t address = step_address(step);
	struct function function;
	enum step_result result = function_read(code, code_find_function(code, address), &function);

	if (result != STEP_DONE)
		return result;
	if (address < function.start || address >= function.end)
		return STEP_BAD_RULES;
	result = step->interrupted ? step_epilog(code, &function, step) : STEP_NO_RULES;
	if (result == STEP_NO_RULES)
		result = step_prolog(&function, step);
	if (result != STEP_DONE)
		return result;
	step->regs.known &= REGS_CALLEE_SAVED;
	if (!step_pop(step, DWARF_IP))
		return STEP_NO_MEMORY;
	step->interrupted = false;
	return STEP_DONE;
}

bool clr_code_is_funclet(const struct clr_code *code, uint64_t address)
{
	return code_find_function(code, address) > 0;
}

/* Its rules start with the frame that it takes over, as if that were built by no instruction. */
bool clr_code_is_osr(const struct clr_code *code)
{
	struct function function;

	return function_read(code, 0, &function) == STEP_DONE && function.action_count &&
	       !function.actions[function.action_count - 1].end;
}

static void rules_add(struct bytes *out, uint8_t operation, unsigned reg, uint64_t number)
{
	bytes_add_uint(out, operation, 1);
	bytes_add_uleb128(out, reg);
	bytes_add_uleb128(out, number);
}

static void rules_advance(struct bytes *out, uint64_t *location, uint64_t to)
{
	bytes_add_uint(out, DW_CFA_advance_loc4, 1);
	bytes_add_uint(out, to - *location, sizeof(uint32_t));
	*location = to;
}

static bool function_write_rules(const struct function *function, uint64_t *location,
				 struct bytes *out)
{
	uint64_t depth = WORD_SIZE;
	bool has_frame = false;

	if (function->start < *location)
		return false;
	rules_advance(out, location, function->start);
	rules_add(out, DW_CFA_def_cfa, DWARF_SP, depth);
	rules_add(out, DW_CFA_offset_extended, DWARF_IP, 1);
	bytes_add_uint(out, DW_CFA_same_value, 1);
	bytes_add_uleb128(out, DWARF_BP);
	for (size_t i = function->action_count; i-- > 0;) {
		const struct action *action = &function->actions[i];

		if (function->start + action->end < *location)
			return false;
		rules_advance(out, location, function->start + action->end);
		depth += action->kind == ACTION_PUSH	   ? WORD_SIZE
			 : action->kind == ACTION_ALLOCATE ? action->bytes
							   : 0;
		if (action->kind == ACTION_PUSH && action->reg == DWARF_BP)
			rules_add(out, DW_CFA_offset_extended, DWARF_BP, depth / WORD_SIZE);
		if (action->kind == ACTION_SET_FRAME)
			rules_add(out, DW_CFA_def_cfa, action->reg, depth - action->bytes);
		has_frame |= action->kind == ACTION_SET_FRAME;
		if (!has_frame)
			rules_add(out, DW_CFA_def_cfa, DWARF_SP, depth);
	}
	return true;
}

bool unwind_info_write_rules(const struct clr_code *code, struct bytes *out)
{
	uint64_t location = code->start;
	struct function function;

	for (uint32_t i = 0; i < code->function_count; i++)
		if (function_read(code, i, &function) != STEP_DONE ||
		    !function_write_rules(&function, &location, out))
			return false;
	return true;
}

#include "arch/trace.h"

#include <Zydis/Zydis.h>

#include "arch/instruction.h"
#include "base/alloc.h"

#define PATH_LENGTH_MAX 300
#define INSTRUCTIONS_MAX 2000
#define FORKS_MAX 16

struct value {
	uint64_t bits;
	bool known;
};

struct tracer {
	struct memory *code;
	trace_judge *judge;
	void *context;
	struct trace trace;
	struct trace forks[FORKS_MAX]; /* each is about to take a branch to its `target` */
	unsigned fork_count;
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static const struct value unknown;

void trace_init(struct memory *data, const struct regs *regs, struct trace *ret)
{
	ret->data = data;
	ret->regs = *regs;
	ret->target = 0;
	ret->length = ret->write_count = 0;
}

bool trace_read(const struct trace *trace, uint64_t address, uint64_t *ret)
{
	for (unsigned back = 1; back <= trace->write_count && back <= TRACE_WRITES_MAX; back++) {
		const struct trace_write *write =
			&trace->writes[(trace->write_count - back) % TRACE_WRITES_MAX];

		if (write->address == address) {
			*ret = write->value;
			return write->known;
		}
	}
	return memory_read(trace->data, address, ret, sizeof(*ret));
}

/* Returns DWARF_REGS for all but the integer registers and their parts. */
static unsigned register_number(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (name == ZYDIS_REGISTER_RIP)
		return DWARF_IP;
	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return DWARF_REGS;
	return regs_from_encoding(whole - ZYDIS_REGISTER_RAX);
}

static struct value register_get(const struct trace *trace, unsigned number)
{
	struct value value = unknown;

	value.known = regs_get(&trace->regs, number, &value.bits);
	return value;
}

static void register_set(struct trace *trace, unsigned number, struct value value)
{
	if (number < DWARF_IP && value.known)
		regs_set(&trace->regs, number, value.bits);
	else if (number < DWARF_IP)
		trace->regs.known &= ~(1U << number);
}

static struct value value_add(struct value value, uint64_t amount)
{
	return (struct value){ value.bits + amount, value.known };
}

static struct value word_get(const struct trace *trace, struct value address)
{
	struct value value = unknown;

	value.known = address.known && trace_read(trace, address.bits, &value.bits);
	return value;
}

static void word_set(struct trace *trace, struct value address, struct value value)
{
	if (address.known)
		trace->writes[trace->write_count++ % TRACE_WRITES_MAX] =
			(struct trace_write){ address.bits, value.bits, value.known };
}

static struct value operand_address(const struct trace *trace, const ZydisDecodedOperand *operand)
{
	const struct value zero = { 0, true };
	struct value base =
		operand->mem.base ? register_get(trace, register_number(operand->mem.base)) : zero;
	struct value index = operand->mem.index
				     ? register_get(trace, register_number(operand->mem.index))
				     : zero;

	return (struct value){
		base.bits + index.bits * operand->mem.scale + operand->mem.disp.value,
		base.known && index.known && operand->mem.segment != ZYDIS_REGISTER_FS
	};
}

/* Only whole words are followed, since addresses are all that matters. */
static struct value operand_get(const struct trace *trace, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct value){ operand->imm.value.u, true };
	if (operand->size != 8 * WORD_SIZE)
		return unknown;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return register_get(trace, register_number(operand->reg.value));
	return word_get(trace, operand_address(trace, operand));
}

static void operand_set(struct trace *trace, const ZydisDecodedOperand *operand, struct value value)
{
	value.known &= operand->size == 8 * WORD_SIZE;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		register_set(trace, register_number(operand->reg.value), value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 8 * WORD_SIZE)
		word_set(trace, operand_address(trace, operand), value);
}

static void stack_push(struct trace *trace, struct value value)
{
	struct value sp = value_add(register_get(trace, DWARF_SP), -WORD_SIZE);

	register_set(trace, DWARF_SP, sp);
	word_set(trace, sp, value);
}

static struct value stack_pop(struct trace *trace)
{
	struct value sp = register_get(trace, DWARF_SP);

	register_set(trace, DWARF_SP, value_add(sp, WORD_SIZE));
	return word_get(trace, sp);
}

static void tracer_compute(struct tracer *tracer)
{
	struct trace *trace = &tracer->trace;
	struct value left = operand_get(trace, &tracer->operands[0]);
	struct value right = operand_get(trace, &tracer->operands[1]);

	if (tracer->insn.mnemonic == ZYDIS_MNEMONIC_AND)
		left.bits &= right.bits;
	else
		left.bits += tracer->insn.mnemonic == ZYDIS_MNEMONIC_ADD ? right.bits : -right.bits;
	left.known &= right.known;
	operand_set(trace, &tracer->operands[0], left);
}

/* Models an instruction that does not jump. */
static void tracer_execute(struct tracer *tracer)
{
	const ZydisDecodedOperand *operands = tracer->operands;
	struct trace *trace = &tracer->trace;

	switch (tracer->insn.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		return stack_push(trace, operand_get(trace, &operands[0]));
	case ZYDIS_MNEMONIC_PUSHFQ:
		return stack_push(trace, unknown);
	case ZYDIS_MNEMONIC_POP:
		return operand_set(trace, &operands[0], stack_pop(trace));
	case ZYDIS_MNEMONIC_POPFQ:
		stack_pop(trace);
		return;
	case ZYDIS_MNEMONIC_LEAVE:
		register_set(trace, DWARF_SP, register_get(trace, DWARF_BP));
		return register_set(trace, DWARF_BP, stack_pop(trace));
	case ZYDIS_MNEMONIC_CALL:
		trace->regs.known &= REGS_CALLEE_SAVED | 1U << DWARF_SP | 1U << DWARF_IP;
		return;
	case ZYDIS_MNEMONIC_MOV:
		return operand_set(trace, &operands[0], operand_get(trace, &operands[1]));
	case ZYDIS_MNEMONIC_LEA:
		return operand_set(trace, &operands[0], operand_address(trace, &operands[1]));
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
		return tracer_compute(tracer);
	default:
		for (unsigned i = 0; i < tracer->insn.operand_count; i++)
			if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				operand_set(trace, &operands[i], unknown);
	}
}

static enum trace_verdict tracer_ask(struct tracer *tracer, enum trace_stop event)
{
	return tracer->judge(tracer->context, event, &tracer->trace);
}

static enum trace_verdict tracer_jump(struct tracer *tracer, enum trace_stop event,
				      struct value target)
{
	tracer->trace.target = target.known ? target.bits : 0;

	enum trace_verdict verdict = tracer_ask(tracer, event);
	regs_set(&tracer->trace.regs, DWARF_IP, target.bits);
	return verdict == TRACE_GO_ON && !target.known ? TRACE_ABANDON : verdict;
}

/* Where the jump or call leads. */
static struct value tracer_target(const struct tracer *tracer)
{
	const ZydisDecodedOperand *operand = &tracer->operands[0];
	struct value target = operand_get(&tracer->trace, operand);

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		target.bits += tracer->trace.regs.value[DWARF_IP];
	return target;
}

static enum trace_stop jump_event(const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.index ? TRACE_JUMP_TABLE : TRACE_JUMP_MEMORY;
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? TRACE_JUMP_REGISTER : TRACE_JUMP;
}

static bool tracer_decode(struct tracer *tracer)
{
	uint64_t ip = tracer->trace.regs.value[DWARF_IP];
	uint8_t code[INSTRUCTION_MAX];
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return memory_read(tracer->code, ip, code, sizeof(code)) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, sizeof(code), &tracer->insn,
						   tracer->operands));
}

static enum trace_verdict tracer_step(struct tracer *tracer)
{
	struct trace *trace = &tracer->trace;
	enum trace_verdict verdict = TRACE_GO_ON;

	if (trace->length++ >= PATH_LENGTH_MAX || !tracer_decode(tracer))
		return tracer_ask(tracer, TRACE_END) ?: TRACE_ABANDON;
	trace->regs.value[DWARF_IP] += tracer->insn.length;

	switch (tracer->insn.mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		return TRACE_ABANDON;
	case ZYDIS_MNEMONIC_RET:
		return tracer_jump(tracer, TRACE_RETURN, stack_pop(trace));
	case ZYDIS_MNEMONIC_JMP:
		return tracer_jump(tracer, jump_event(&tracer->operands[0]), tracer_target(tracer));
	case ZYDIS_MNEMONIC_CALL:
		verdict = tracer_ask(tracer, TRACE_CALL);
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		verdict = tracer_ask(tracer, TRACE_LEAVE);
		break;
	default:
		break;
	}

	/* A branch back only repeats a loop. */
	if (tracer->insn.meta.category == ZYDIS_CATEGORY_COND_BR &&
	    tracer->fork_count < FORKS_MAX && tracer->operands[0].imm.value.s > 0) {
		trace->target = tracer_target(tracer).bits;
		tracer->forks[tracer->fork_count++] = *trace;
	}
	tracer_execute(tracer);
	return verdict;
}

bool trace_run(const struct trace *start, struct memory *code, trace_judge *judge, void *context)
{
	cleanup(freep) struct tracer *tracer = must_alloc(malloc(sizeof(*tracer)));
	enum trace_verdict verdict = TRACE_GO_ON;

	tracer->code = code;
	tracer->judge = judge;
	tracer->context = context;
	tracer->trace = *start;
	tracer->fork_count = 0;
	for (unsigned i = 0; i < INSTRUCTIONS_MAX && verdict != TRACE_ACCEPT; i++) {
		if (verdict == TRACE_GO_ON) {
			verdict = tracer_step(tracer);
		} else if (tracer->fork_count) {
			tracer->trace = tracer->forks[--tracer->fork_count];
			verdict = tracer_jump(tracer, TRACE_JUMP,
					      (struct value){ tracer->trace.target, true });
		} else {
			break;
		}
	}
	return verdict == TRACE_ACCEPT;
}

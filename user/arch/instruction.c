#include "arch/instruction.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/regs.h"

#define DIRECT_CALL 0xe8
#define DIRECT_CALL_LENGTH 5

static void classify_transfer(const ZydisDecodedInstruction *decoded,
			      const ZydisDecodedOperand *operand, struct instruction *insn)
{
	bool call = decoded->mnemonic == ZYDIS_MNEMONIC_CALL;

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		insn->form = call ? INSN_CALL : INSN_JUMP;
		insn->target = insn->address + insn->length + operand->imm.value.s;
	} else if (call) {
		insn->form = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? INSN_CALL_REGISTER
									  : INSN_CALL_MEMORY;
	} else if (decoded->raw.rex.W || (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
					  operand->mem.base == ZYDIS_REGISTER_RIP)) {
		insn->form = INSN_JUMP_OUT;
	}
}

static void classify_move(const ZydisDecodedInstruction *decoded,
			  const ZydisDecodedOperand *operands, struct instruction *insn)
{
	bool store = operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
	const ZydisDecodedOperand *memory = &operands[store ? 0 : 1];

	if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->mem.base == ZYDIS_REGISTER_NONE)
		return;

	insn->width = memory->size / 8;
	insn->target = memory->mem.disp.value;
	if (memory->mem.index != ZYDIS_REGISTER_NONE) {
		if (!store && decoded->mnemonic != ZYDIS_MNEMONIC_LEA)
			insn->form = INSN_LOAD_ELEMENT;
		return;
	}
	if (memory->mem.base != ZYDIS_REGISTER_RIP) {
		if (!store)
			insn->form = INSN_ACCESS_FIELD;
		else if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			 !operands[1].imm.value.u)
			insn->form = INSN_CLEAR_FIELD;
		return;
	}
	insn->target += insn->address + insn->length;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA)
		insn->form = INSN_ADDRESS_GLOBAL;
	else
		insn->form = store ? INSN_STORE_GLOBAL : INSN_LOAD_GLOBAL;
}

static void classify_other(const ZydisDecodedInstruction *decoded,
			   const ZydisDecodedOperand *operands, struct instruction *insn)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_POP &&
	    operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    ZydisRegisterGetClass(operands[0].reg.value) == ZYDIS_REGCLASS_GPR64) {
		insn->form = INSN_POP;
		insn->target = regs_from_encoding(ZydisRegisterGetId(operands[0].reg.value));
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_INC &&
		   operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		   operands[0].mem.base == ZYDIS_REGISTER_RIP) {
		insn->form = INSN_COUNT_GLOBAL;
		insn->target = insn->address + insn->length + operands[0].mem.disp.value;
	} else if (decoded->mnemonic == ZYDIS_MNEMONIC_IMUL &&
		   decoded->operand_count_visible == 3) {
		insn->form = INSN_MULTIPLY;
		insn->target = operands[2].imm.value.u;
	}
}

static bool decode_full(const uint8_t *code, size_t size, ZydisDecodedInstruction *ret,
			ZydisDecodedOperand *ret_operands)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, ret, ret_operands));
}

bool instruction_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;

	if (!decode_full(code, size, &decoded, operands))
		return false;

	*ret = (struct instruction){ .address = address, .length = decoded.length };
	switch (decoded.mnemonic) {
	case ZYDIS_MNEMONIC_ENDBR64:
		ret->form = INSN_LANDING;
		break;
	case ZYDIS_MNEMONIC_RET:
		ret->form = INSN_RETURN;
		break;
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
		classify_transfer(&decoded, &operands[0], ret);
		break;
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSXD:
		classify_move(&decoded, operands, ret);
		break;
	default:
		classify_other(&decoded, operands, ret);
	}
	return true;
}

bool instruction_find_call_before(const uint8_t *code, size_t size, uint64_t end,
				  struct instruction *ret)
{
	/* A direct call comes first, since its last bytes may look like a shorter indirect one. */
	static const uint8_t lengths[] = { 5, 2, 3, 4, 6, 7, 8 };

	/* Every frame of every thread asks, and nearly all are of the one plain form. */
	if (size >= DIRECT_CALL_LENGTH && code[size - DIRECT_CALL_LENGTH] == DIRECT_CALL) {
		int32_t distance;

		memcpy(&distance, code + size - sizeof(distance), sizeof(distance));
		*ret = (struct instruction){ INSN_CALL, end - DIRECT_CALL_LENGTH, end + distance,
					     DIRECT_CALL_LENGTH, 0 };
		return true;
	}
	for (size_t i = 0; i < sizeof(lengths); i++) {
		size_t length = lengths[i];

		if (length <= size &&
		    instruction_decode(code + size - length, length, end - length, ret) &&
		    ret->length == length &&
		    (ret->form == INSN_CALL || ret->form == INSN_CALL_REGISTER ||
		     ret->form == INSN_CALL_MEMORY))
			return true;
	}
	return false;
}

bool instruction_scan_address_global(const uint8_t *code, size_t size, uint64_t address, size_t *at,
				     struct instruction *ret)
{
	/* REX.W, 8d, a ModRM byte for RIP-relative, and a 32-bit displacement. */
	enum {
		LEA = 0x8d,
		LENGTH = 7
	};

	while (*at + LENGTH <= size) {
		const uint8_t *opcode = memchr(code + *at + 1, LEA, size - *at - LENGTH + 1);
		int32_t displacement;

		if (!opcode)
			break;
		*at = opcode - code;
		if ((opcode[-1] & 0xfb) != 0x48 || (opcode[1] & 0xc7) != 0x05)
			continue;
		memcpy(&displacement, opcode + 2, sizeof(displacement));
		*ret = (struct instruction){ .form = INSN_ADDRESS_GLOBAL,
					     .address = address + *at - 1,
					     .length = LENGTH };
		ret->target = ret->address + LENGTH + displacement;
		return true;
	}
	return false;
}

uint64_t instruction_scan_reference(const uint8_t *code, size_t size, uint64_t address, size_t *at,
				    uint64_t target)
{
	uint32_t displacement, from_start = target - address - sizeof(displacement);

	for (size_t i = *at; i + sizeof(displacement) <= size; i++) {
		memcpy(&displacement, code + i, sizeof(displacement));
		if (displacement + (uint32_t)i == from_start) {
			*at = i + 1;
			return address + i + sizeof(displacement);
		}
	}
	return 0;
}

static bool changes_argument_or_flow(const ZydisDecodedInstruction *decoded,
				     const ZydisDecodedOperand *operands)
{
	for (int i = 0; i < decoded->operand_count; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (operands[i].reg.value == ZYDIS_REGISTER_RIP ||
		     ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						      operands[i].reg.value) == ZYDIS_REGISTER_RDI))
			return true;
	return false;
}

size_t instruction_find_quick_site(const uint8_t *code, size_t size)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	size_t site = SIZE_MAX;

	for (size_t at = 0; at < size; at += decoded.length) {
		if (!decode_full(code + at, size - at, &decoded, operands))
			return 0;

		bool is_jump = decoded.meta.category == ZYDIS_CATEGORY_COND_BR ||
			       decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
		bool is_direct = is_jump && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
		if (site == SIZE_MAX && (is_direct || decoded.mnemonic == ZYDIS_MNEMONIC_PUSH))
			site = at;
		if (site == SIZE_MAX && changes_argument_or_flow(&decoded, operands))
			return 0;
		/* In a loop it would be hit again, and a table of cases may lead anywhere. */
		if (is_jump &&
		    (!is_direct || at + decoded.length + operands[0].imm.value.u <= site))
			return 0;
	}
	return site == SIZE_MAX ? 0 : site;
}

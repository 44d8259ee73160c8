/* Decodes x86-64 instructions into the few forms that probe finding and unwinding ask about. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INSTRUCTION_MAX 15

enum instruction_form {
	INSN_OTHER,
	INSN_LANDING,	     /* endbr64 */
	INSN_ADDRESS_GLOBAL, /* register = target */
	INSN_LOAD_GLOBAL,    /* register = the `width` bytes at target */
	INSN_STORE_GLOBAL,
	INSN_ACCESS_FIELD, /* loads, or takes the address of, register + target */
	INSN_LOAD_ELEMENT, /* loads the `width` bytes at register + index + target */
	INSN_CLEAR_FIELD,  /* stores 0 at register + target */
	INSN_COUNT_GLOBAL, /* adds 1 at target */
	INSN_MULTIPLY,	   /* by target */
	INSN_POP,	   /* target is the register's DWARF number */
	INSN_CALL,	   /* of target */
	INSN_CALL_REGISTER,
	INSN_CALL_MEMORY,
	INSN_JUMP,     /* unconditional, to target */
	INSN_JUMP_OUT, /* indirect, in an encoding that is kept for tail calls */
	INSN_RETURN,
};

struct instruction {
	enum instruction_form form;
	uint64_t address;
	uint64_t target;
	uint8_t length;
	uint8_t width;
};

bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *ret);

/* Whether `code`, whose last byte lies just before `end`, can end in a call. */
bool instruction_find_call_before(const uint8_t *code, size_t size, uint64_t end,
				  struct instruction *ret);

/*
 * Finds the next place in code[*at…] whose bytes could take the address of a global, and moves
 * `at` past it. Only decoding from a function's start proves that it is an instruction.
 */
bool instruction_scan_address_global(const uint8_t *code, size_t size, uint64_t address, size_t *at,
				     struct instruction *ret);

/*
 * Likewise for the next four bytes that lead to `target` if an instruction ends with them. Returns
 * the address after them, or 0.
 */
uint64_t instruction_scan_reference(const uint8_t *code, size_t size, uint64_t address, size_t *at,
				    uint64_t target);

/*
 * Where in a function's `code` a uprobe sees each call's first argument at the least cost, as an
 * offset. Linux emulates a push or a jump; any other instruction it steps over, at a second trap.
 */
size_t instruction_find_quick_site(const uint8_t *code, size_t size);

/* The integer registers of x86-64 during a walk, where some are no longer known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/shared.h"

#define WORD_SIZE 8
#define RED_ZONE 128
#define SYSCALL_INSTRUCTION_SIZE 2

#define REGS_ALL ((1U << DWARF_REGS) - 1)
#define REGS_CALLEE_SAVED                                                                        \
	(1U << DWARF_BX | 1U << DWARF_BP | 1U << DWARF_R12 | 1U << DWARF_R13 | 1U << DWARF_R14 | \
	 1U << DWARF_R15)

/* Bits of the processor's page fault error code. */
#define PAGE_FAULT_WRITE 0x02
#define PAGE_FAULT_FETCH 0x10

struct regs {
	uint64_t value[DWARF_REGS];
	uint32_t known;
};

static inline struct regs regs_make(const __u64 values[DWARF_REGS])
{
	struct regs regs = { .known = REGS_ALL };

	memcpy(regs.value, values, sizeof(regs.value));
	return regs;
}

static inline bool regs_get(const struct regs *regs, uint64_t number, uint64_t *ret)
{
	if (number >= DWARF_REGS || !(regs->known & 1U << number))
		return false;
	*ret = regs->value[number];
	return true;
}

static inline void regs_set(struct regs *regs, unsigned number, uint64_t value)
{
	regs->value[number] = value;
	regs->known |= 1U << number;
}

/* The DWARF number of the register that instructions encode as `number`, below 16. */
static inline unsigned regs_from_encoding(unsigned number)
{
	static const uint8_t first[] = { DWARF_AX, DWARF_CX, DWARF_DX, DWARF_BX,
					 DWARF_SP, DWARF_BP, DWARF_SI, DWARF_DI };

	return number < sizeof(first) ? first[number] : number;
}

static inline const char *regs_name(unsigned number)
{
	static const char *const names[DWARF_REGS] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "bp",	 "sp", "r8",
		"r9",  "r10", "r11", "r12", "r13", "r14", "r15", "ip",
	};

	return names[number];
}

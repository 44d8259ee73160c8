#include "core/signal_frame.h"

#include "arch/regs.h"

#define UC_SIGCONTEXT_SS 2
#define UC_FLAGS_ALL 7
#define FPU_STATE_GAP_MAX 128 /* it lies just above the frame, aligned to 64 bytes */
#define SELECTORS_OFFSET offsetof(struct signal_frame, context.gregs[REG_CSGSFS])

/* cs, gs, fs and ss of 64-bit code. */
static const uint64_t selectors = 0x002b000000000033;

_Static_assert(sizeof(struct signal_frame) == 432, "the kernel's layout");

/* Where the FPU state lies tells the frame itself from a handler's copy of it. */
bool signal_frame_read(const struct dump *dump, uint64_t address, struct signal_frame *ret)
{
	struct cursor bytes = dump_bytes(dump, address);

	if (bytes.size < sizeof(*ret))
		return false;
	memcpy(ret, bytes.data, sizeof(*ret));
	return (uint64_t)ret->context.gregs[REG_CSGSFS] == selectors && !ret->link &&
	       ret->flags <= UC_FLAGS_ALL && (ret->flags & UC_SIGCONTEXT_SS) &&
	       (uintptr_t)ret->context.fpregs - (address + sizeof(*ret)) < FPU_STATE_GAP_MAX;
}

bool signal_frame_next(const struct dump *dump, uint64_t *at, uint64_t end,
		       struct signal_frame *ret)
{
	uint64_t start = *at, skip = SELECTORS_OFFSET + (-start & (WORD_SIZE - 1));
	struct cursor bytes = dump_bytes(dump, start);
	uint64_t size = end > start ? end - start : 0;

	for (size = size < bytes.size ? size : bytes.size; skip + WORD_SIZE <= size;
	     skip += WORD_SIZE) {
		if (memcmp(bytes.data + skip, &selectors, WORD_SIZE) != 0 ||
		    !signal_frame_read(dump, start + skip - SELECTORS_OFFSET, ret))
			continue;
		*at = start + skip;
		return true;
	}
	return false;
}

void signal_frame_get_regs(const struct signal_frame *frame, __u64 ret[DWARF_REGS])
{
	static const uint8_t places[DWARF_REGS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (unsigned i = 0; i < DWARF_REGS; i++)
		ret[i] = frame->context.gregs[places[i]];
}

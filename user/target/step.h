/* One step of a stack walk, from a frame to its caller: what every source of unwind rules shares.
 */
#pragma once

#include "arch/regs.h"
#include "memory/memory.h"
#include "target/frame.h"

enum step_result {
	STEP_DONE,	/* `regs` are now the caller's */
	STEP_ROOT,	/* the frame has no caller */
	STEP_NO_RULES,	/* this source does not know the address */
	STEP_BARE,	/* it knows the code as a thunk that builds no frame */
	STEP_BAD_RULES, /* its rules are damaged, or need a register that is lost */
	STEP_NO_MEMORY, /* `missing` could not be read */
	STEP_UNSETTLED, /* the frame is being built or taken down, and no caller can be proven */
	STEP_NO_RECORD, /* the runtime's record of the code could not be read */
};

struct step {
	struct memory *memory;
	const struct rec_thread *thread;
	struct regs regs;
	struct frame_detail detail; /* of the frame that was last stepped out of */
	bool interrupted;  /* the IP is the next instruction to run, not a return address */
	bool signal_frame; /* set by a step out of a signal frame */
	uint64_t missing;
	/* A step out of a stub that stands for frames kept off the stack adds those here. */
	frame_list *stood_for;
};

/* An address inside the instruction that the frame is at. A call may be its function's last. */
static inline uint64_t step_address(const struct step *step)
{
	return step->regs.value[DWARF_IP] - !step->interrupted;
}

static inline bool step_read(struct step *step, uint64_t address, uint64_t *ret)
{
	if (memory_read(step->memory, address, ret, sizeof(*ret)))
		return true;
	step->missing = address;
	return false;
}

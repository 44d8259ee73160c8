/* The frames that the kernel builds for signal handlers on x86-64, as a core holds them. */
#pragma once

#include <sys/ucontext.h>

#include "base/shared.h"
#include "core/dump.h"

/* The kernel's struct rt_sigframe, from after its return address. */
struct signal_frame {
	uint64_t flags;
	uint64_t link;
	stack_t alternate_stack;
	mcontext_t context;
	uint64_t blocked_before;
	siginfo_t info; /* stale bytes, unless the handler has SA_SIGINFO */
};

/* False unless what lies at `address` has the marks of a signal frame. */
bool signal_frame_read(const struct dump *dump, uint64_t address, struct signal_frame *ret);

/* Finds the next one in one segment from `*at` up to `end`, and moves `at` past it. */
bool signal_frame_next(const struct dump *dump, uint64_t *at, uint64_t end,
		       struct signal_frame *ret);

void signal_frame_get_regs(const struct signal_frame *frame, __u64 ret[DWARF_REGS]);

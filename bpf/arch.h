/* What is particular to x86-64: registers, system call numbers and the signal frame. */
#pragma once

#include "compat.h"

#define SYSCALL_MMAP 9
#define SYSCALL_EXIT_GROUP 231
#define RED_ZONE 128
#define USER_64_BIT_CS 0x33
#define TRAP_PAGE_FAULT 14

/* In a signal frame: from uc_stack.ss_sp to the interrupted stack pointer. */
#define SIGNAL_FRAME_SS_TO_SP 144
/* A signal frame holds the FPU state, which takes from 512 bytes to 11 KB. */
#define SIGNAL_FRAME_MIN 900
#define SIGNAL_FRAME_MAX (16 << 10)

static __always_inline void regs_convert(const struct pt_regs *regs, __u64 *ret)
{
	ret[DWARF_AX] = regs->ax;
	ret[DWARF_DX] = regs->dx;
	ret[DWARF_CX] = regs->cx;
	ret[DWARF_BX] = regs->bx;
	ret[DWARF_SI] = regs->si;
	ret[DWARF_DI] = regs->di;
	ret[DWARF_BP] = regs->bp;
	ret[DWARF_SP] = regs->sp;
	ret[DWARF_R8] = regs->r8;
	ret[DWARF_R9] = regs->r9;
	ret[DWARF_R10] = regs->r10;
	ret[DWARF_R11] = regs->r11;
	ret[DWARF_R12] = regs->r12;
	ret[DWARF_R13] = regs->r13;
	ret[DWARF_R14] = regs->r14;
	ret[DWARF_R15] = regs->r15;
	ret[DWARF_IP] = regs->ip;
}

static __always_inline __s32 regs_syscall(const struct pt_regs *regs)
{
	return (__s32)regs->orig_ax;
}

static __always_inline void regs_call_args(const struct pt_regs *regs, __u64 *ret)
{
	ret[0] = regs->di;
	ret[1] = regs->si;
	ret[2] = regs->dx;
}

/* The descriptor of the mmap call in progress, if it maps a file; else negative. */
static __always_inline int regs_mmap_fd(const struct pt_regs *regs, bool *ret_is_private)
{
	const __u64 map_private = 0x02, map_type = 0x0f, map_anonymous = 0x20;

	*ret_is_private = (regs->r10 & map_type) == map_private;
	return regs->orig_ax != SYSCALL_MMAP || regs->r10 & map_anonymous ? -1 : (int)regs->r8;
}

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}

static __always_inline void task_read_trap(struct task_struct *task, struct signal_event *event)
{
	event->is_page_fault = BPF_CORE_READ(task, thread.trap_nr) == TRAP_PAGE_FAULT;
	event->page_fault_error = BPF_CORE_READ(task, thread.error_code);
}

/*
 * The ways in which generated code keeps its return address. Each of these tries one on the state
 * of a trace, and gives the caller's registers only if the address is one that a call returns to.
 */
#pragma once

#include "arch/trace.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/view.h"

/* How far above its own frame an interpreted method's caller may start. */
#define SENDER_SPAN (64 << 10)

/* The trace has just returned, or jumped, to its target. */
bool caller_at_target(const struct jvm_view *view, const struct trace *trace, struct regs *ret);

/* There is no frame. `is_adapted` if the caller's stack pointer may be in r13, as for a call of the
 * interpreter. */
bool caller_on_top(const struct jvm_view *view, const struct trace *trace, bool is_adapted,
		   struct regs *ret);

/* The trace jumps to a caller's exception handler, and has just popped the return address to rdx.
 */
bool caller_of_exception(const struct jvm_view *view, const struct trace *trace, struct regs *ret);

/* The frame has the blob's fixed size. */
bool caller_above_frame(const struct jvm_view *view, const struct trace *trace,
			const struct blob *blob, struct regs *ret);

/* The frame pointer is this frame's. */
bool caller_by_frame_pointer(const struct jvm_view *view, const struct trace *trace,
			     struct regs *ret);

bool address_is_return(const struct jvm_view *view, uint64_t address);

/*
 * A virtual thread's frames come back from the heap a few at a time, and the last of them returns
 * to a stub that fetches more. For that stub, this gives the offset in a JavaThread of the pointer
 * to where the carrier's own frames go on; else 0.
 */
uint32_t barrier_entry_offset(const struct jvm_view *view, uint64_t address);

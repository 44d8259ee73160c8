#include "live/stack.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#define PAGE_BYTES 4096
#define CHUNK_BYTES (64 << 10)
#define SHORT_END_BYTES (16 << 10)
#define RED_ZONE 128
#define GUARD_MAX (1 << 20) /* how far below its stack an overflowed thread may point */

/* A signal frame holds the FPU state, which takes from 512 bytes to 11 KB. */
#define SIGNAL_FRAME_MIN 512
#define SIGNAL_FRAME_MAX (16 << 10)

/* An unreadable page is skipped. */
static void copy_range(struct memory *memory, uint64_t at, uint64_t end, struct pieces *pieces)
{
	uint8_t chunk[CHUNK_BYTES];

	while (at < end) {
		size_t got = memory->read(memory, at, chunk,
					  end - at < CHUNK_BYTES ? end - at : CHUNK_BYTES);
		uint64_t next = got ? at + got : (at | (PAGE_BYTES - 1)) + 1;

		pieces_add(pieces, at, chunk, got);
		at = next > at ? next : end;
	}
}

/* A read below the first thread's stack could make the kernel grow that stack. */
static uint64_t red_zone_start(const struct maps *maps, uint64_t sp)
{
	return maps_find_area(maps, sp - RED_ZONE) || sp % PAGE_BYTES >= RED_ZONE
		       ? sp - RED_ZONE
		       : sp - sp % PAGE_BYTES;
}

/* Looks down from the top of the alternate stack for the signal frame that names that stack. */
static uint64_t find_interrupted_sp(const struct thread_look *look, struct memory *memory)
{
	uint64_t top = (look->alternate_start + look->alternate_size) & -sizeof(uint64_t);
	struct peek peek = { memory, false };

	for (uint64_t back = SIGNAL_FRAME_MIN; back < SIGNAL_FRAME_MAX && !peek.failed;
	     back += sizeof(uint64_t)) {
		uint64_t context = top - back;

		if (peek_u64(&peek, context + offsetof(ucontext_t, uc_stack.ss_sp)) ==
			    look->alternate_start &&
		    peek_u64(&peek, context + offsetof(ucontext_t, uc_stack.ss_size)) ==
			    look->alternate_size)
			return peek_u64(&peek,
					context + offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]));
	}
	return 0;
}

/* Takes `top` as the top of the stack that `sp` is on, if it can be. */
static bool thread_try_top(struct rec_thread *thread, const struct maps *maps, uint64_t sp,
			   uint64_t top)
{
	const struct area *area = sp <= top ? maps_find_area(maps, top) : NULL;

	if (!area || sp + GUARD_MAX < area->start)
		return false;
	thread->stack_start = area->start;
	thread->stack_end = area->end;
	thread->stack_top = top;
	return true;
}

static uint64_t near_end(uint64_t sp, uint64_t end)
{
	return end - sp > STACK_END_BYTES ? sp + STACK_END_BYTES : end;
}

static void thread_measure(struct thread_look *look, const struct maps *maps, uint64_t sp,
			   bool is_short)
{
	uint64_t end_bytes = is_short ? SHORT_END_BYTES : STACK_END_BYTES;
	struct rec_thread *thread = &look->thread;

	if (!thread_try_top(thread, maps, sp, thread->thread_pointer) &&
	    !thread_try_top(thread, maps, sp, look->first_stack_top)) {
		/* A coroutine's stack, or a wild stack pointer. */
		const struct area *area = maps_find_area(maps, sp);

		thread->stack_top = near_end(sp, area ? area->end : sp);
	}
	if (thread->stack_top - sp > (is_short ? 2 * end_bytes : STACK_WHOLE_MAX)) {
		thread->gap_start = sp + end_bytes;
		thread->gap_end = thread->stack_top - end_bytes;
	}
}

struct pieces *stack_copy(struct thread_look *look, const struct maps *maps, struct memory *memory,
			  uint64_t bytes_so_far)
{
	struct rec_thread *thread = &look->thread;
	struct pieces *pieces = pieces_new();
	uint64_t sp = thread->regs[DWARF_SP];

	if (!sp && !thread->regs[DWARF_IP])
		thread->flags = THREAD_IN_KERNEL;
	else if (!look->is_64_bit)
		thread->flags = THREAD_NOT_64_BIT;
	if (sp - look->alternate_start < look->alternate_size) {
		copy_range(memory, red_zone_start(maps, sp),
			   near_end(sp, look->alternate_start + look->alternate_size), pieces);
		sp = find_interrupted_sp(look, &pieces->memory);
	}
	if (sp < PAGE_BYTES)
		return pieces;
	thread_measure(look, maps, sp, bytes_so_far > STACKS_WHOLE_MAX);
	copy_range(memory, red_zone_start(maps, sp), thread->gap_start ?: thread->stack_top,
		   pieces);
	if (thread->gap_end)
		copy_range(memory, thread->gap_end, thread->stack_top, pieces);
	return pieces;
}

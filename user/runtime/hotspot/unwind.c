#include "runtime/hotspot/unwind.h"

#include "runtime/hotspot/frozen.h"
#include "runtime/hotspot/threads.h"

#define CALL_STUB_WRAPPER (-48)

/* A ContinuationEntry, which no table describes. The frame that holds it ends right above it. */
#define ENTRY_PARENT 8
#define ENTRY_CONTINUATION 16
#define ENTRY_SIZE 64
#define ENTRIES_MAX 16

#define ANCHOR_SP 0
#define ANCHOR_IP 8
#define ANCHOR_BP 16

void unwinder_deinit(struct unwinder *unwinder)
{
	interpreter_forget(unwinder);
}

/* Then the JVM's records of the thread are newer than the copy of its stack. */
static bool thread_ran_on(const struct rec_thread *thread)
{
	return thread->head.lane == LANE_SAMPLE || thread->flags & THREAD_RAN_ON;
}

static bool barrier_find_caller(const struct jvm_view *view, uint32_t entry_offset,
				struct step *step, struct regs *ret)
{
	uint64_t record = thread_find_record(view, step->thread);
	struct peek peek = { view->memory, !record };
	uint64_t entry = peek_u64(&peek, record + entry_offset);
	struct trace state;

	peek.memory = step->memory;
	for (int i = 0; i < ENTRIES_MAX && entry && entry < step->regs.value[DWARF_SP]; i++)
		entry = peek_u64(&peek, entry + ENTRY_PARENT);

	uint64_t continuation = peek_u64(&peek, entry + ENTRY_CONTINUATION);
	trace_init(step->memory, &step->regs, &state);
	regs_set(&state.regs, DWARF_BP, entry + ENTRY_SIZE);
	if (peek.failed || !caller_by_frame_pointer(view, &state, ret))
		return false;

	if (thread_ran_on(step->thread) ||
	    !frozen_read_frames(view, record, continuation, step->stood_for))
		vec_push(step->stood_for,
			 (struct frame){
				 .gap = "frames that the virtual thread keeps in the heap" });
	return true;
}

static void unwinder_note_wrapper(struct unwinder *unwinder, struct step *step)
{
	unwinder->wrapper_tid = step->thread->head.tid;
	if (!memory_read(step->memory, step->regs.value[DWARF_BP] + CALL_STUB_WRAPPER,
			 &unwinder->wrapper, sizeof(unwinder->wrapper)))
		unwinder->wrapper = 0;
}

static enum step_result unwinder_find_caller(struct unwinder *unwinder, struct step *step,
					     struct regs *ret)
{
	const struct jvm_view *view = unwinder->view;
	uint64_t ip = step->regs.value[DWARF_IP];
	uint32_t entry_offset;
	struct blob blob;
	bool found;

	if (ip == view->jvm->call_stub_return)
		unwinder_note_wrapper(unwinder, step);
	if (code_is_interpreter(view->jvm, ip))
		found = interpreter_find_caller(unwinder, step, ret);
	else if (!blob_find(view->jvm, view->metadata, ip, &blob))
		return STEP_NO_RECORD;
	else if (blob.method)
		found = compiled_find_caller(view, &blob, step, ret);
	else if (entry_offset = barrier_entry_offset(view, ip), entry_offset)
		found = barrier_find_caller(view, entry_offset, step, ret);
	else
		found = stub_find_caller(view, &blob, step, ret);
	return found ? STEP_DONE : STEP_UNSETTLED;
}

/* Tells a frame that was not copied from one that makes no sense. */
struct watched_memory {
	struct memory memory;
	struct memory *stack;
	uint64_t low, high;
	uint64_t missing;
};

static size_t watched_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct watched_memory *watched = (struct watched_memory *)memory;
	size_t got = watched->stack->read(watched->stack, address, buffer, size);

	if (!got && address >= watched->low && address < watched->high)
		watched->missing = address;
	return got;
}

enum step_result unwinder_step(struct unwinder *unwinder, struct step *step)
{
	const struct jvm *jvm = unwinder->view->jvm;
	uint64_t sp = step->regs.value[DWARF_SP];
	struct watched_memory watched = {
		{ .read = watched_read }, step->memory, sp, step->thread->stack_top, 0
	};
	struct regs caller;

	if (!code_is_generated(jvm, step->regs.value[DWARF_IP]))
		return STEP_NO_RULES;
	step->memory = &watched.memory;

	enum step_result result = unwinder_find_caller(unwinder, step, &caller);
	step->memory = watched.stack;
	step->missing = watched.missing;
	if (result != STEP_DONE)
		return watched.missing ? STEP_NO_MEMORY : result;

	/* These callers go by their frame pointer, and the trace may have pushed for its callee. */
	uint64_t ip = caller.value[DWARF_IP];
	if ((code_is_interpreter(jvm, ip) || ip == jvm->call_stub_return) &&
	    caller.value[DWARF_SP] <= sp)
		regs_set(&caller, DWARF_SP, sp + WORD_SIZE);
	step->regs = caller;
	step->interrupted = false;
	return STEP_DONE;
}

/* The address in an anchor may be missing, or be no more than some address in the right code. */
static bool anchor_read(const struct jvm_view *view, struct memory *memory, uint64_t anchor,
			uint64_t above, struct step *step)
{
	struct peek peek = { memory, false };
	uint64_t sp = peek_u64(&peek, anchor + ANCHOR_SP), ip = peek_u64(&peek, anchor + ANCHOR_IP);
	uint64_t bp = peek_u64(&peek, anchor + ANCHOR_BP), pushed = 0;
	struct blob blob;

	if (peek.failed || sp <= above)
		return false;
	memory_read(step->memory, sp - WORD_SIZE, &pushed, sizeof(pushed));
	if (!ip || (blob_find(view->jvm, view->metadata, pushed, &blob) && ip >= blob.code &&
		    ip < blob.end))
		ip = pushed;
	if (!code_is_generated(view->jvm, ip))
		return false;

	step->regs = (struct regs){ 0 };
	regs_set(&step->regs, DWARF_IP, ip);
	regs_set(&step->regs, DWARF_SP, sp);
	if (bp)
		regs_set(&step->regs, DWARF_BP, bp);
	step->interrupted = false;
	return true;
}

bool unwinder_resume(struct unwinder *unwinder, const struct rec_thread *thread, uint64_t sp,
		     struct step *step)
{
	const struct jvm_view *view = unwinder->view;
	const struct layout *layout = &view->jvm->layout;
	uint64_t record = thread_find_record(view, thread);

	if (!thread_ran_on(thread) && thread_is_java(view, record) &&
	    anchor_read(view, view->memory, record + layout->thread.anchor.offset, sp, step))
		return true;
	return unwinder->wrapper && unwinder->wrapper_tid == thread->head.tid &&
	       anchor_read(view, step->memory,
			   unwinder->wrapper + layout->code.wrapper_anchor.offset, sp, step);
}

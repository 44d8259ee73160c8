/*
 * A stub may have a frame of a fixed size, one on the frame pointer, or none. Following its code to
 * a return settles which. Failing that, the first sound answer along the way is taken.
 */
#include "runtime/hotspot/unwind.h"

#define STUB_FRAME_BYTES_MAX 4096
#define ADAPTERS_NAME "I2C/C2I adapters"

/* What the stub through which native code calls Java saves, below its frame pointer. */
#define CALL_STUB_FIRST_SAVED (-56)
static const enum dwarf_reg call_stub_saves[] = { DWARF_BX, DWARF_R12, DWARF_R13, DWARF_R14,
						  DWARF_R15 };

struct inquiry {
	const struct jvm_view *view;
	const struct blob *blob;
	bool is_found;
	struct regs caller;
};

static bool call_stub_find_caller(const struct jvm_view *view, const struct trace *trace,
				  struct regs *ret)
{
	uint64_t slot = trace->regs.value[DWARF_BP] + CALL_STUB_FIRST_SAVED, value;

	if (!caller_by_frame_pointer(view, trace, ret))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(call_stub_saves); i++, slot -= WORD_SIZE)
		if (trace_read(trace, slot, &value))
			regs_set(ret, call_stub_saves[i], value);
	return true;
}

/* The frame pointer is the stub's own only if no other frame can lie below it. */
static bool pointer_find_caller(const struct jvm_view *view, const struct trace *trace,
				struct regs *ret)
{
	uint64_t sp, bp, word;

	if (!regs_get(&trace->regs, DWARF_SP, &sp) || !regs_get(&trace->regs, DWARF_BP, &bp) ||
	    bp - sp > STUB_FRAME_BYTES_MAX)
		return false;
	for (uint64_t slot = sp; slot < bp; slot += WORD_SIZE)
		if (trace_read(trace, slot, &word) && code_is_generated(view->jvm, word) &&
		    address_is_return(view, word))
			return false;
	return caller_by_frame_pointer(view, trace, ret) &&
	       code_is_generated(view->jvm, ret->value[DWARF_IP]);
}

static bool blob_is_adapter(const struct jvm_view *view, const struct blob *blob)
{
	cleanup(freep) char *name = blob_read_name(view->jvm, view->metadata, blob);

	return name && strcmp(name, ADAPTERS_NAME) == 0;
}

static bool inquiry_consider(struct inquiry *inquiry, enum trace_stop event,
			     const struct trace *trace)
{
	const struct jvm_view *view = inquiry->view;
	struct regs *caller = &inquiry->caller;

	if (event == TRACE_CALL)
		return caller_above_frame(view, trace, inquiry->blob, caller);
	if (event == TRACE_END)
		return pointer_find_caller(view, trace, caller);
	if (event == TRACE_JUMP_REGISTER && caller_of_exception(view, trace, caller))
		return true;
	if (event == TRACE_JUMP_REGISTER && caller_at_target(view, trace, caller) &&
	    !code_is_interpreter(view->jvm, trace->target))
		return true;
	return event != TRACE_RETURN &&
	       caller_on_top(view, trace,
			     event != TRACE_JUMP && blob_is_adapter(view, inquiry->blob), caller);
}

static enum trace_verdict inquiry_judge(void *context, enum trace_stop event,
					const struct trace *trace)
{
	struct inquiry *inquiry = context;
	const struct jvm_view *view = inquiry->view;
	const struct blob *blob = inquiry->blob;

	if (event == TRACE_LEAVE ||
	    (event == TRACE_JUMP && trace->target >= blob->code && trace->target < blob->end))
		return TRACE_GO_ON;
	if (event == TRACE_RETURN && caller_at_target(view, trace, &inquiry->caller))
		return TRACE_ACCEPT;
	if (event == TRACE_CALL && trace->regs.value[DWARF_IP] == view->jvm->call_stub_return)
		return call_stub_find_caller(view, trace, &inquiry->caller) ? TRACE_ACCEPT
									    : TRACE_ABANDON;
	if (!inquiry->is_found)
		inquiry->is_found = inquiry_consider(inquiry, event, trace);
	return event == TRACE_CALL ? TRACE_GO_ON : TRACE_ABANDON;
}

bool stub_find_caller(const struct jvm_view *view, const struct blob *blob, struct step *step,
		      struct regs *ret)
{
	struct inquiry inquiry = { .view = view, .blob = blob };
	struct trace start;

	trace_init(step->memory, &step->regs, &start);
	if (step->regs.value[DWARF_IP] == view->jvm->call_stub_return)
		return call_stub_find_caller(view, &start, ret);
	if (!step->interrupted && blob->frame_bytes > 0 &&
	    (caller_above_frame(view, &start, blob, ret) || pointer_find_caller(view, &start, ret)))
		return true;
	if (!trace_run(&start, view->metadata, inquiry_judge, &inquiry) && !inquiry.is_found)
		return pointer_find_caller(view, &start, ret);
	*ret = inquiry.caller;
	return true;
}

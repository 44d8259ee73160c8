/*
 * A compiled method's frame has a fixed size at each call that the JVM has a record of. Anywhere
 * else the code may be building or removing it, or have pushed more, so it is followed until it
 * returns or calls.
 */
#include "runtime/hotspot/unwind.h"

struct inquiry {
	const struct jvm_view *view;
	const struct blob *blob;
	bool is_wrapper;  /* of a native method, which may just pass the call on */
	uint64_t call_sp; /* at the first call, or 0 */
	bool is_found;
	struct regs caller;
};

/* A call of a helper may have saved registers below the frame, so the next event has a say. */
static enum trace_verdict inquiry_after_call(struct inquiry *inquiry, const struct trace *trace,
					     bool stays)
{
	if (stays && trace->regs.value[DWARF_SP] > inquiry->call_sp)
		inquiry->is_found =
			caller_above_frame(inquiry->view, trace, inquiry->blob, &inquiry->caller);
	return inquiry->is_found ? TRACE_ACCEPT : TRACE_ABANDON;
}

static enum trace_verdict inquiry_judge(void *context, enum trace_stop event,
					const struct trace *trace)
{
	struct inquiry *inquiry = context;
	const struct jvm_view *view = inquiry->view;
	const struct blob *blob = inquiry->blob;
	bool stays =
		event == TRACE_JUMP && trace->target >= blob->code && trace->target < blob->end;

	if (event == TRACE_LEAVE || (stays && !inquiry->call_sp))
		return TRACE_GO_ON;
	if (event == TRACE_RETURN && caller_at_target(view, trace, &inquiry->caller))
		return TRACE_ACCEPT;
	if (inquiry->call_sp) {
		enum trace_verdict verdict =
			inquiry_after_call(inquiry, trace, stays || event == TRACE_CALL);

		inquiry->call_sp = 0;
		return verdict;
	}
	if (event == TRACE_RETURN)
		return TRACE_ABANDON;
	/* A wrapper pushes arguments around some calls, but has set its frame pointer before any.
	 */
	if (event == TRACE_CALL && inquiry->is_wrapper)
		return caller_by_frame_pointer(view, trace, &inquiry->caller) ? TRACE_ACCEPT
									      : TRACE_ABANDON;

	bool is_tail = event == TRACE_JUMP || (inquiry->is_wrapper && event != TRACE_END);
	inquiry->is_found = is_tail ? caller_on_top(view, trace, false, &inquiry->caller)
				    : caller_above_frame(view, trace, blob, &inquiry->caller);
	if (event != TRACE_CALL)
		return inquiry->is_found ? TRACE_ACCEPT : TRACE_ABANDON;
	inquiry->call_sp = trace->regs.value[DWARF_SP];
	return TRACE_GO_ON;
}

/* After its code a method has stubs: those that its calls go through, and two handlers. */
static bool trailer_find_caller(const struct jvm_view *view, const struct blob *blob,
				const struct trace *start, struct regs *ret)
{
	if (caller_on_top(view, start, false, ret) && ret->value[DWARF_IP] > blob->code &&
	    ret->value[DWARF_IP] < blob->end)
		return true;
	return caller_above_frame(view, start, blob, ret);
}

bool compiled_find_caller(const struct jvm_view *view, const struct blob *blob, struct step *step,
			  struct regs *ret)
{
	const struct jvm *jvm = view->jvm;
	uint64_t ip = step->regs.value[DWARF_IP], sp = step->regs.value[DWARF_SP];
	struct inquiry inquiry = { .view = view, .blob = blob };
	struct method method;
	struct trace start;

	trace_init(step->memory, &step->regs, &start);
	if (blob_deoptimizes_at(jvm, view->metadata, blob, ip))
		return step_read(step, blob_original_slot(jvm, view->metadata, blob, sp),
				 &step->detail.position) &&
		       caller_above_frame(view, &start, blob, ret);
	if (step->interrupted && blob_is_past_code(jvm, view->metadata, blob, ip))
		return trailer_find_caller(view, blob, &start, ret);
	if (!step->interrupted && blob_find_scope(jvm, view->metadata, blob, ip))
		return caller_above_frame(view, &start, blob, ret);

	inquiry.is_wrapper =
		method_read(jvm, view->metadata, blob->method, &method) && method.is_native;
	if (!step->interrupted && inquiry.is_wrapper)
		return caller_above_frame(view, &start, blob, ret) ||
		       caller_by_frame_pointer(view, &start, ret);
	if (!trace_run(&start, view->metadata, inquiry_judge, &inquiry))
		return false;
	*ret = inquiry.caller;
	ret->known &= 1U << DWARF_IP | 1U << DWARF_SP | 1U << DWARF_BP;
	return true;
}

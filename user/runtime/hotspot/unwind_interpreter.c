/*
 * An interpreted frame hangs on the frame pointer, but not while a method is entered or left, and
 * the interpreter does not tell where that is. So its code is followed up to the next bytecode, at
 * which the frame is whole, or until it leaves for code of another kind.
 */
#include "base/hash.h"
#include "runtime/hotspot/unwind.h"

/* A return address at which the frame has proven to be whole. */
struct settled_address {
	uint64_t address;
	UT_hash_handle hh;
};

struct inquiry {
	const struct jvm_view *view;
	const struct step *step;
	bool has_left; /* the frame that the registers at the start were about */
	bool is_settled;
	struct frame_detail detail;
	struct regs caller;
};

bool interpreter_position_index(const struct jvm *jvm, const struct method *method,
				uint64_t position, uint64_t *ret)
{
	/* During a collection, JDK 8 keeps the index in place of the address. */
	if (position - method->code < method->code_size)
		*ret = position - method->code;
	else if (method->is_native)
		*ret = 0;
	else if (jvm->build->major == 8 && position < method->code_size)
		*ret = position;
	else
		return false;
	return true;
}

/* The position is in r13 while the method runs, and is saved only for some calls. */
static bool inquiry_find_index(struct inquiry *inquiry, const struct trace *trace,
			       const struct method *method)
{
	const struct regs *start = &inquiry->step->regs;
	const struct jvm *jvm = inquiry->view->jvm;
	uint64_t bp = trace->regs.value[DWARF_BP], position;

	if (bp != start->value[DWARF_BP]) {
		inquiry->detail.position = 0; /* It is being entered. */
		return true;
	}
	if (!inquiry->has_left && regs_get(start, DWARF_R13, &position) &&
	    position - method->code < method->code_size) {
		inquiry->detail.position = position - method->code;
		return true;
	}
	if (trace_read(trace, bp + interpreted_position_slot(jvm), &position))
		return interpreter_position_index(jvm, method, position, &inquiry->detail.position);
	inquiry->detail.position = NO_BYTECODE;
	return inquiry->step->interrupted;
}

static bool inquiry_take_frame(struct inquiry *inquiry, const struct trace *trace)
{
	const struct jvm_view *view = inquiry->view;
	uint64_t bp, address, sender_sp;
	struct method method;

	if (!regs_get(&trace->regs, DWARF_BP, &bp) ||
	    !trace_read(trace, bp + INTERPRETED_METHOD, &address) ||
	    !trace_read(trace, bp + INTERPRETED_SENDER_SP, &sender_sp) ||
	    !method_read(view->jvm, view->metadata, address, &method) ||
	    !inquiry_find_index(inquiry, trace, &method) ||
	    !caller_by_frame_pointer(view, trace, &inquiry->caller))
		return false;

	/* An adapter has moved a compiled caller's arguments, and so its stack pointer. */
	if (sender_sp > inquiry->caller.value[DWARF_SP])
		regs_set(&inquiry->caller, DWARF_SP, sender_sp);
	inquiry->detail.method = address;
	inquiry->is_settled = !inquiry->has_left && bp == inquiry->step->regs.value[DWARF_BP];
	return true;
}

/* A jump through a register or a method's entry point. */
static bool inquiry_take_call(struct inquiry *inquiry, const struct trace *trace)
{
	uint64_t sp, top;

	if (!regs_get(&trace->regs, DWARF_SP, &sp) || !trace_read(trace, sp, &top) ||
	    code_is_interpreter(inquiry->view->jvm, top))
		return inquiry_take_frame(inquiry, trace);
	return caller_on_top(inquiry->view, trace, true, &inquiry->caller);
}

static enum trace_verdict inquiry_judge(void *context, enum trace_stop event,
					const struct trace *trace)
{
	struct inquiry *inquiry = context;
	const struct jvm_view *view = inquiry->view;
	bool stays = code_is_interpreter(view->jvm, trace->target), found;

	switch (event) {
	case TRACE_CALL:
		return TRACE_GO_ON;
	case TRACE_LEAVE:
	case TRACE_JUMP_TABLE:
		found = inquiry_take_frame(inquiry, trace);
		break;
	case TRACE_JUMP:
		if (stays)
			return TRACE_GO_ON;
		found = caller_on_top(view, trace, false, &inquiry->caller);
		break;
	case TRACE_JUMP_REGISTER:
		if (caller_of_exception(view, trace, &inquiry->caller))
			return TRACE_ACCEPT;
		__attribute__((fallthrough));
	case TRACE_RETURN:
		inquiry->has_left |= stays;
		if (stays)
			return TRACE_GO_ON;
		found = caller_at_target(view, trace, &inquiry->caller) ||
			(event == TRACE_JUMP_REGISTER && inquiry_take_call(inquiry, trace));
		break;
	case TRACE_JUMP_MEMORY:
		found = inquiry_take_call(inquiry, trace);
		break;
	default:
		return TRACE_ABANDON;
	}
	return found ? TRACE_ACCEPT : TRACE_ABANDON;
}

bool interpreter_find_caller(struct unwinder *unwinder, struct step *step, struct regs *ret)
{
	struct inquiry inquiry = { .view = unwinder->view, .step = step };
	uint64_t ip = step->regs.value[DWARF_IP];
	struct settled_address *settled;
	struct trace start;

	trace_init(step->memory, &step->regs, &start);
	HASH_FIND(hh, unwinder->settled, &ip, sizeof(ip), settled);
	if (settled ? !inquiry_take_frame(&inquiry, &start)
		    : !trace_run(&start, unwinder->view->metadata, inquiry_judge, &inquiry))
		return false;
	if (!settled && inquiry.is_settled && !step->interrupted) {
		settled = xzalloc(sizeof(*settled));
		settled->address = ip;
		HASH_ADD(hh, unwinder->settled, address, sizeof(ip), settled);
	}
	step->detail = inquiry.detail;
	*ret = inquiry.caller;
	return true;
}

void interpreter_forget(struct unwinder *unwinder)
{
	hash_drain(settled, unwinder->settled)
		free(settled);
}

#include "runtime/hotspot/callers.h"

#include "arch/instruction.h"

#define JAVA_THREAD_BYTES_MAX 8192

uint32_t barrier_entry_offset(const struct jvm_view *view, uint64_t address)
{
	static const uint8_t load_stack_pointer[] = { 0x49, 0x8b, 0xa7 }; /* from r15 + 4 bytes */
	struct peek peek = { view->metadata, false };
	uint8_t code[sizeof(load_stack_pointer)];

	if (!view->jvm->layout.thread.virtual_object.width ||
	    !memory_read(view->metadata, address, code, sizeof(code)) ||
	    memcmp(code, load_stack_pointer, sizeof(code)) != 0)
		return 0;

	uint32_t offset = peek_u32(&peek, address + sizeof(code));
	return offset < JAVA_THREAD_BYTES_MAX ? offset : 0;
}

static bool address_follows_call(const struct jvm_view *view, uint64_t address)
{
	uint8_t code[INSTRUCTION_MAX];
	struct instruction call;

	return memory_read(view->metadata, address - sizeof(code), code, sizeof(code)) &&
	       instruction_find_call_before(code, sizeof(code), address, &call);
}

bool address_is_return(const struct jvm_view *view, uint64_t address)
{
	const struct jvm *jvm = view->jvm;
	struct blob blob;

	/* The interpreter pushes return addresses from a table, and jumps. */
	if (code_is_interpreter(jvm, address) || address == jvm->call_stub_return)
		return true;
	if (!code_is_generated(jvm, address))
		return target_is_code(view->target, address) && address_follows_call(view, address);
	if (!blob_find(jvm, view->metadata, address, &blob))
		return false;
	if (blob.method ? blob_find_scope(jvm, view->metadata, &blob, address) ||
				  blob_deoptimizes_at(jvm, view->metadata, &blob, address)
			: barrier_entry_offset(view, address))
		return true;
	return address_follows_call(view, address);
}

/* Java code keeps no register for its caller but the frame pointer; a stub may keep the others. */
static bool caller_make(const struct jvm_view *view, const struct trace *trace, uint64_t ip,
			uint64_t sp, struct regs *ret)
{
	if (!address_is_return(view, ip))
		return false;
	*ret = trace->regs;
	ret->known &= REGS_CALLEE_SAVED;
	regs_set(ret, DWARF_IP, ip);
	regs_set(ret, DWARF_SP, sp);
	return true;
}

bool caller_at_target(const struct jvm_view *view, const struct trace *trace, struct regs *ret)
{
	uint64_t sp;

	return regs_get(&trace->regs, DWARF_SP, &sp) &&
	       caller_make(view, trace, trace->target, sp, ret);
}

bool caller_on_top(const struct jvm_view *view, const struct trace *trace, bool is_adapted,
		   struct regs *ret)
{
	uint64_t sp, ip, sender_sp;

	if (!regs_get(&trace->regs, DWARF_SP, &sp) || !trace_read(trace, sp, &ip))
		return false;
	sp += WORD_SIZE;
	if (is_adapted && regs_get(&trace->regs, DWARF_R13, &sender_sp) &&
	    sender_sp - sp < SENDER_SPAN)
		sp = sender_sp;
	return caller_make(view, trace, ip, sp, ret);
}

bool caller_of_exception(const struct jvm_view *view, const struct trace *trace, struct regs *ret)
{
	uint64_t sp, ip, word;

	if (!regs_get(&trace->regs, DWARF_SP, &sp) || !regs_get(&trace->regs, DWARF_DX, &ip))
		return false;
	/* The interpreter pops the exception after it. */
	for (uint64_t slot = sp - 2 * WORD_SIZE; slot < sp; slot += WORD_SIZE) {
		if (trace_read(trace, slot, &word) && word == ip &&
		    caller_make(view, trace, ip, sp, ret)) {
			ret->known &= ~(1U << DWARF_R13);
			return true;
		}
	}
	return false;
}

/* `link` is where the caller's frame pointer is saved, with the return address above it. */
static bool caller_at_link(const struct jvm_view *view, const struct trace *trace, uint64_t link,
			   struct regs *ret)
{
	uint64_t ip, bp;

	if (!trace_read(trace, link + WORD_SIZE, &ip) ||
	    !caller_make(view, trace, ip, link + 2 * WORD_SIZE, ret))
		return false;
	ret->known &= ~REGS_CALLEE_SAVED;
	if (trace_read(trace, link, &bp))
		regs_set(ret, DWARF_BP, bp);
	return true;
}

bool caller_above_frame(const struct jvm_view *view, const struct trace *trace,
			const struct blob *blob, struct regs *ret)
{
	uint64_t sp;

	return blob->frame_bytes >= 2 * WORD_SIZE && regs_get(&trace->regs, DWARF_SP, &sp) &&
	       caller_at_link(view, trace, sp + blob->frame_bytes - 2 * WORD_SIZE, ret);
}

bool caller_by_frame_pointer(const struct jvm_view *view, const struct trace *trace,
			     struct regs *ret)
{
	uint64_t bp;

	return regs_get(&trace->regs, DWARF_BP, &bp) && caller_at_link(view, trace, bp, ret);
}

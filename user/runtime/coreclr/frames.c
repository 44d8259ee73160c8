#include "runtime/coreclr/frames.h"

#include <errno.h>

#include "base/json.h"
#include "base/text.h"
#include "runtime/coreclr/debug_info.h"
#include "runtime/coreclr/names.h"
#include "runtime/coreclr/tables.h"
#include "runtime/coreclr/unwind_info.h"

#define RECORDS_MAX 4096 /* in a thread's chain of transitions */
#define HIJACK_FRAME_SIZE 112
#define STUB_PREFIX "IL_STUB_"
#define DISPATCHER_PREFIX "System.Runtime.EH."

/*
 * The handler of a fault goes on below the faulting frame and its red zone, or for an overflow on a
 * stack of its own. It leaves the fault's frame pointer and address as a call would.
 */
static enum step_result step_diversion(struct step *step, size_t parity)
{
	uint64_t sp = step->regs.value[DWARF_SP], bp, ip;

	if (!step_read(step, sp, &bp) || !step_read(step, sp + WORD_SIZE, &ip))
		return STEP_NO_MEMORY;
	sp += RED_ZONE + WORD_SIZE * (2 + parity);
	step->regs.known = 0;
	regs_set(&step->regs, DWARF_IP, ip);
	regs_set(&step->regs, DWARF_BP, bp);
	regs_set(&step->regs, DWARF_SP, ip == step->thread->fault_ip ? step->thread->fault_sp : sp);
	step->interrupted = step->signal_frame = true;
	return STEP_DONE;
}

static void step_undo_hijack(struct clr_view *view, struct step *step)
{
	const struct module *module = target_module(view->target, step->regs.value[DWARF_IP]);

	if (!module || !module->image || module->bias != view->clr.base)
		return;

	uint64_t caller = clr_thread_hijacked_return(&view->clr,
						     clr_threads_find(&view->threads, step->thread),
						     step->regs.value[DWARF_SP] - WORD_SIZE);
	if (caller)
		regs_set(&step->regs, DWARF_IP, caller);
}

/*
 * The stub's own rules are wrong by a word, since it is entered by a return. Its first push makes
 * room for the true return address, and its second is of the frame pointer.
 */
static enum step_result step_hijack(struct clr_view *view, struct step *step)
{
	uint64_t sp = step->regs.value[DWARF_SP] + HIJACK_FRAME_SIZE, slot = sp - WORD_SIZE, ip, bp;
	uint64_t record = clr_threads_find(&view->threads, step->thread);

	if (step->regs.value[DWARF_IP] != view->clr.base + view->clr.build->hijack_return)
		return STEP_UNSETTLED;
	if (!step_read(step, slot, &ip) || !step_read(step, slot - WORD_SIZE, &bp))
		return STEP_NO_MEMORY;
	step->regs.known = 0;
	regs_set(&step->regs, DWARF_IP, clr_thread_hijacked_return(&view->clr, record, slot) ?: ip);
	regs_set(&step->regs, DWARF_SP, sp);
	regs_set(&step->regs, DWARF_BP, bp);
	step->interrupted = false;
	return STEP_DONE;
}

enum step_result clr_step(struct clr_view *view, struct step *step)
{
	const struct clr_build *build = view->clr.build;
	const uint64_t *diversions = build->diversions;
	uint64_t ip = step->regs.value[DWARF_IP];
	struct found_code found;

	if (build->hijack_return && ip - view->clr.base >= build->hijack_start &&
	    ip - view->clr.base < build->hijack_end)
		return step_hijack(view, step);
	for (size_t i = 0; i < ARRAY_SIZE(build->diversions); i++)
		if (diversions[i] && ip == view->clr.base + diversions[i] && !step->interrupted)
			return step_diversion(step, i);

	enum code_lookup lookup = clr_view_find_code(view, ip, &found);
	if (lookup == LOOKUP_UNREADABLE)
		return STEP_NO_RECORD;
	if (lookup == LOOKUP_NONE)
		return found.assembly ? STEP_BARE : STEP_NO_RULES;

	enum step_result result = unwind_info_step(&found.code, step);
	if (result == STEP_DONE)
		step_undo_hijack(view, step);
	return result;
}

/* Records differ in kind. One counts as a P/Invoke's if the stack shows that very call. */
static bool record_is_call_out(struct clr_view *view, struct memory *stack, uint64_t record,
			       struct regs *ret)
{
	const struct clr_layout *layout = &view->clr.build->layout;
	struct peek peek = { stack, false };
	uint64_t noted = peek_u64(&peek, record + layout->call_return);
	uint64_t sp = peek_u64(&peek, record + layout->call_sp),
		 ip = peek_u64(&peek, sp - WORD_SIZE);
	struct found_code caller;

	*ret = (struct regs){ 0 };
	regs_set(ret, DWARF_IP, ip);
	regs_set(ret, DWARF_SP, sp);
	regs_set(ret, DWARF_BP, peek_u64(&peek, record + layout->call_bp));
	return !peek.failed && sp <= record &&
	       clr_view_find_code(view, ip, &caller) == LOOKUP_FOUND &&
	       noted - caller.code.start < caller.code.size;
}

bool clr_resume(struct clr_view *view, const struct rec_thread *thread, uint64_t sp,
		struct step *step)
{
	uint64_t own = clr_threads_find(&view->threads, thread);
	struct peek peek = { view->clr.memory, !own };
	uint64_t record = peek_u64(&peek, own + view->clr.build->layout.thread_frame);
	struct regs regs;

	peek.memory = step->memory;
	for (int i = 0; i < RECORDS_MAX && !peek.failed; i++) {
		if (record_is_call_out(view, step->memory, record, &regs) &&
		    regs.value[DWARF_SP] > sp) {
			step->regs = regs;
			step->interrupted = false;
			return true;
		}
		record = peek_u64(&peek, record + FRAME_NEXT);
	}
	return false;
}

/* Completes `found`, and returns the malloc'ed name or NULL. */
static char *code_identify(struct clr_view *view, struct found_code *found, bool *ret_lacks_file)
{
	struct clr_method method;

	if (!found->assembly) {
		if (!clr_read_method(&view->clr, found->code.method, &method))
			return NULL;
		if (method.dynamic_name)
			return clr_method_plain_name(&view->clr, &method);

		int err = clr_view_find_assembly(view, method.module, &found->assembly);
		found->token = method.token;
		*ret_lacks_file = err == -ENOENT;
		if (err)
			return err == -ENOENT ? clr_method_plain_name(&view->clr, &method) : NULL;
	}
	return found->token ? clr_method_name(found->assembly, found->token) : NULL;
}

bool clr_dispatches(struct clr_view *view, uint64_t address)
{
	struct found_code found;
	bool lacks_file;
	cleanup(freep) char *name = clr_view_find_code(view, address, &found) == LOOKUP_FOUND
					    ? code_identify(view, &found, &lacks_file)
					    : NULL;

	return name && text_starts_with(name, DISPATCHER_PREFIX);
}

static void describe_place(struct clr_view *view, const struct found_code *found, uint64_t address,
			   json_t *json)
{
	uint32_t il_offset = debug_info_il_offset(&found->code, &view->clr.build->layout, address);

	json_set_hex(json, "token", found->token);
	if (il_offset != IL_OFFSET_NONE)
		json_set_hex(json, "il_offset", il_offset);
	if (found->assembly && il_offset != IL_OFFSET_NONE)
		assemblies_describe_line(view->assemblies, assembly_mvid(found->assembly),
					 found->token, il_offset, json);
}

static void describe_method(struct clr_view *view, struct found_code *found,
			    const struct frame *frame, json_t *json)
{
	bool lacks_file = false;
	cleanup(freep) char *name = code_identify(view, found, &lacks_file);

	view->lacks_names |= !name;
	view->lacks_files |= name && lacks_file;
	json_set_text(json, "name", name);
	json_set_hex(json, "offset", frame->ip - found->code.start);
	json_set_text(json, "compiled", found->code.header ? "jit" : "aot");
	if (clr_code_is_funclet(&found->code, frame_address(frame)))
		json_object_set_new(json, "funclet", json_true());
	if (found->assembly) {
		json_set_text(json, "assembly", assembly_name(found->assembly));
		json_set_text(json, "mvid", assembly_mvid(found->assembly));
	}
	if (found->token)
		describe_place(view, found, frame_address(frame), json);
	else if (name && text_starts_with(name, STUB_PREFIX))
		json_object_set_new(json, "wrapper", json_true());
}

bool clr_describe_frame(struct clr_view *view, const struct frame *frame, const json_t *common,
			json_t *frames)
{
	struct found_code found;
	bool is_method = clr_view_find_code(view, frame->ip, &found) == LOOKUP_FOUND;

	if (!is_method && !found.assembly)
		return false;

	json_t *json = json_copy((json_t *)common);
	json_set_text(json, "kind", is_method ? "managed" : "stub");
	if (is_method)
		describe_method(view, &found, frame, json);
	json_array_append_new(frames, json);
	return true;
}

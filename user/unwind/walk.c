#include "unwind/walk.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "arch/instruction.h"
#include "base/text.h"
#include "unwind/cfi.h"

#define FRAMES_MAX 200000
#define LEAF_BYTES_MAX 256  /* how far into a function without CFI its frame is taken to be bare */
#define ENTRY_CODE_BYTES 42 /* up to the end of its one call */

/* When looking for the frames beyond a gap. */
#define RESUME_MODELS 512 /* the last frames before it, of which one must recur */
#define RESUME_TRIES 64
#define RESUME_DISTRUSTED 4 /* a stale return address may start a chain that joins the real one */

struct walker {
	const struct walk_input *input;
	struct walk *walk;
	struct step step;
	enum step_result failure;
};

static void __attribute__((format(printf, 3, 4)))
walk_stop(struct walk *walk, const char *code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(walk->stop_message, sizeof(walk->stop_message), format, args);
	va_end(args);
	walk->stop_code = code;
}

static bool address_follows_call(struct walker *walker, uint64_t address, struct instruction *ret)
{
	uint8_t code[INSTRUCTION_MAX];

	return memory_read(&walker->input->target->memory, address - sizeof(code), code,
			   sizeof(code)) &&
	       instruction_find_call_before(code, sizeof(code), address, ret);
}

/*
 * Steps out of code that has no rules and has pushed nothing: a call through a bad pointer, a
 * runtime's small thunks, the end of glibc's clone(). The word on top of the stack must prove it.
 */
static enum step_result step_bare_frame(struct walker *walker, bool is_thunk)
{
	const struct walk_input *input = walker->input;
	struct runtime *runtime = input->runtime;
	struct step *step = &walker->step;
	uint64_t ip = step->regs.value[DWARF_IP], sp = step->regs.value[DWARF_SP], caller;
	bool in_code = target_is_code(input->target, ip);
	bool in_file = in_code && !is_thunk && target_module(input->target, ip);
	struct instruction call;

	if (!step->interrupted || !step_read(step, sp, &caller))
		return STEP_NO_RULES;

	bool from_runtime = runtime && runtime->ops->owns(runtime, caller - 1);
	bool from_call = target_is_code(input->target, caller) &&
			 address_follows_call(walker, caller, &call);
	if (in_file ? !(from_call && call.form == INSN_CALL && ip - call.target < LEAF_BYTES_MAX)
		    : !(from_runtime || (from_call && (!in_code || runtime))))
		return STEP_NO_RULES;

	regs_set(&step->regs, DWARF_IP, caller);
	regs_set(&step->regs, DWARF_SP, sp + WORD_SIZE);
	step->interrupted = false;
	return STEP_DONE;
}

/* It has yet to run its first instruction, which glibc leaves without CFI. */
static bool thread_is_newborn(const struct rec_thread *thread)
{
	return (thread->syscall == SYS_clone || thread->syscall == SYS_clone3) &&
	       thread->regs[DWARF_AX] == 0;
}

/* The start-up code of an old glibc has no CFI. */
static bool module_starts_at(const struct module *module, uint64_t address)
{
	GElf_Ehdr header;

	return module && module->image && (module->first->flags & MAPPING_MAIN) &&
	       gelf_getehdr(image_elf(module->image), &header) &&
	       address - module->bias - header.e_entry < ENTRY_CODE_BYTES;
}

static enum step_result step_frame(struct walker *walker)
{
	struct runtime *runtime = walker->input->runtime;
	struct step *step = &walker->step;
	uint64_t address = step_address(step);
	enum step_result result = runtime ? runtime->ops->step(runtime, step) : STEP_NO_RULES;

	if (result == STEP_BARE)
		return step_bare_frame(walker, true);
	if (result != STEP_NO_RULES)
		return result;

	struct module *module = target_module(walker->input->target, address);
	Dwarf_Frame *rules = module && module->image
				     ? image_unwind_rules(module->image, address - module->bias)
				     : NULL;
	if (rules)
		return cfi_step(rules, step);
	if (module_starts_at(module, address) ||
	    (step->interrupted && thread_is_newborn(walker->input->thread)))
		return STEP_ROOT;
	/* The dynamic loader's entry has no CFI, but nothing lies above it. */
	if (walker->input->thread->stack_start &&
	    step->regs.value[DWARF_SP] == walker->input->thread->stack_top)
		return STEP_ROOT;
	return step_bare_frame(walker, false);
}

static bool address_is_in_gap(const struct rec_thread *thread, uint64_t address)
{
	return address + WORD_SIZE > thread->gap_start && address < thread->gap_end;
}

/* False only if the code is at hand, and shows that no call can return to `address`. */
static bool address_may_follow_call(struct walker *walker, uint64_t address)
{
	struct instruction call;
	uint8_t first;

	return !memory_read(&walker->input->target->memory, address - INSTRUCTION_MAX, &first, 1) ||
	       address_follows_call(walker, address, &call);
}

static void walk_explain_failure(struct walker *walker, uint64_t ip)
{
	const struct rec_thread *thread = walker->input->thread;
	const struct module *module = target_module(walker->input->target, ip);
	const char *name = module && module->path ? text_basename(module->path) : NULL;
	uint64_t missing = walker->step.missing;
	struct walk *walk = walker->walk;

	if (walker->failure == STEP_BAD_RULES)
		walk_stop(walk, "bad-unwind-info",
			  "the unwind rules at 0x%" PRIx64 " are damaged or need a lost register",
			  ip);
	else if (walker->failure == STEP_UNSETTLED)
		walk_stop(walk, "frame-unsettled",
			  "the frame at 0x%" PRIx64
			  " is half built or corrupt, and its caller cannot be proven",
			  ip);
	else if (walker->failure == STEP_NO_RECORD)
		walk_stop(walk, "code-unreadable",
			  "the runtime's record of the code at 0x%" PRIx64 " could not be read",
			  ip);
	else if (walker->failure == STEP_NO_MEMORY && (thread->flags & THREAD_RING_FULL))
		walk_stop(walk, "buffer-full",
			  "the capture buffer had no room for this stack; raise --capture-buffer");
	else if (walker->failure == STEP_NO_MEMORY && address_is_in_gap(thread, missing))
		walk_stop(walk, "stack-too-large",
			  "the stack is too large to copy whole, and the frames past its middle "
			  "were not found");
	else if (walker->failure == STEP_NO_MEMORY)
		walk_stop(walk, "stack-unreadable",
			  "0x%" PRIx64 " was not captured: the stack is corrupt or was swapped out",
			  missing);
	else if (module && module->error)
		walk_stop(walk, "module-unavailable", "%s could not be read", name ?: "a module");
	else if (!target_is_code(walker->input->target, ip))
		walk_stop(walk, "bad-address", "0x%" PRIx64 " is not code, and no call led there",
			  ip);
	else
		walk_stop(walk, "no-unwind-info",
			  "there are no unwind rules for 0x%" PRIx64 " in %s", ip,
			  name ?: "generated code");
}

/* Adds a frame, unless its step has added others from `first` on in its place. */
static void walk_add(struct walk *walk, size_t first, const struct frame *frame)
{
	for (size_t i = first; i < walk->frames.count; i++) {
		walk->frames.items[i].sp = frame->sp;
		walk->has_hole |= walk->frames.items[i].gap != NULL;
	}
	if (walk->frames.count == first)
		vec_push(&walk->frames, *frame);
}

/* Follows callers for as long as it can. Returns true at the root. */
static bool walk_follow(struct walker *walker)
{
	struct runtime *runtime = walker->input->runtime;
	struct step *step = &walker->step;
	struct walk *walk = walker->walk;

	walk->stop_code = NULL;
	walker->failure = STEP_DONE;
	while (walk->frames.count < FRAMES_MAX) {
		struct frame frame = { .ip = step->regs.value[DWARF_IP],
				       .sp = step->regs.value[DWARF_SP],
				       .bp = step->regs.value[DWARF_BP],
				       .interrupted = step->interrupted };

		if (!step->interrupted && !target_is_code(walker->input->target, frame.ip - 1)) {
			walk_stop(walk, "corrupt-stack",
				  "the return address 0x%" PRIx64 " is not in any code", frame.ip);
			return false;
		}

		step->signal_frame = false;
		step->thread = walker->input->thread;
		step->detail = (struct frame_detail){ 0 };
		step->stood_for = &walk->frames;

		size_t first = walk->frames.count;
		enum step_result result = step_frame(walker);
		walk->used_records |= walk->frames.count > first;
		frame.signal_frame = step->signal_frame;
		frame.detail = step->detail;
		if (result == STEP_DONE && !frame.interrupted && !frame.signal_frame &&
		    !address_may_follow_call(walker, frame.ip)) {
			walk_stop(walk, "corrupt-stack",
				  "the return address 0x%" PRIx64 " follows no call", frame.ip);
			return false;
		}
		walk_add(walk, first, &frame);
		if (result == STEP_ROOT)
			return true;
		if (result != STEP_DONE) {
			walker->failure = result;
			walk_explain_failure(walker, frame.ip);
			return false;
		}
		if (runtime && runtime->ops->repair && !step->interrupted)
			runtime->ops->repair(walker->input->thread, frame.sp, step);

		/* vfork() keeps its return address in a register, so an innermost frame may be
		 * empty. */
		if (!frame.signal_frame &&
		    step->regs.value[DWARF_SP] + frame.interrupted <= frame.sp) {
			walk_stop(walk, "corrupt-stack",
				  "the caller of 0x%" PRIx64 " is not above it", frame.ip);
			return false;
		}
	}
	walk_stop(walk, "too-many-frames", "the stack has over %d frames", FRAMES_MAX);
	return false;
}

static const struct frame *walk_find_model(const struct walk *walk, uint64_t ip)
{
	size_t count = walk->frames.count;

	for (size_t i = 1; i <= count && i <= RESUME_MODELS; i++) {
		const struct frame *frame = &walk->frames.items[count - i];

		if (frame->ip == ip && !frame->interrupted)
			return frame;
	}
	return NULL;
}

/* Takes the frame `model` to recur with its return address at `slot`, if that leads to the root. */
static bool walk_try_recurrence(struct walker *walker, const struct frame *model, uint64_t slot)
{
	cleanup(walk_deinit) struct walk outer = {};
	struct walker trial = {
		walker->input, &outer, { .memory = walker->step.memory }, STEP_DONE
	};
	struct walk *walk = walker->walk;
	uint64_t sp = slot + WORD_SIZE;

	regs_set(&trial.step.regs, DWARF_IP, model->ip);
	regs_set(&trial.step.regs, DWARF_SP, sp);
	/* A recursion that has frame pointers moves them along; any other leaves the register be.
	 */
	bool bp_moves = model->bp >= model->sp && model->bp < walker->input->thread->gap_end;
	regs_set(&trial.step.regs, DWARF_BP, bp_moves ? sp + model->bp - model->sp : model->bp);
	if (!walk_follow(&trial))
		return false;

	size_t first = 0;
	while (first < RESUME_DISTRUSTED && first + 1 < outer.frames.count &&
	       walk_find_model(walk, outer.frames.items[first + 1].ip))
		first++;

	struct frame gap = {
		.gap = walker->input->thread->flags & THREAD_RING_FULL
			       ? "the capture buffer had room only for the ends of this stack"
			       : "the middle of a very large stack is not captured",
		.gap_bytes = outer.frames.items[first].sp -
			     walk->frames.items[walk->frames.count - 1].sp,
	};
	vec_push(&walk->frames, gap);
	for (size_t i = first; i < outer.frames.count; i++)
		vec_push(&walk->frames, outer.frames.items[i]);
	return true;
}

/* A stack is that large through recursion, so the frames before its gap recur after it. */
static bool walk_cross_gap(struct walker *walker)
{
	const struct rec_thread *thread = walker->input->thread;
	uint64_t slot = thread->gap_end & -(uint64_t)WORD_SIZE, word;
	unsigned tries = 0;

	if (walker->failure != STEP_NO_MEMORY || !address_is_in_gap(thread, walker->step.missing))
		return false;
	for (; slot < thread->stack_top && tries < RESUME_TRIES; slot += WORD_SIZE) {
		if (!memory_read(walker->step.memory, slot, &word, sizeof(word)))
			continue;

		const struct frame *model = walk_find_model(walker->walk, word);
		if (model && walk_try_recurrence(walker, model, slot))
			return true;
		tries += !!model;
	}
	return false;
}

/* Goes on from the runtime's own record of where managed code last called out. */
static bool walk_resume_in_runtime(struct walker *walker)
{
	const struct rec_thread *thread = walker->input->thread;
	struct runtime *runtime = walker->input->runtime;
	struct walk *walk = walker->walk;
	uint64_t above = walk->frames.items[walk->frames.count - 1].sp;

	/* After a gap, the runtime would only offer the same frame again. */
	if (!runtime || walk->frames.count >= FRAMES_MAX ||
	    walk->frames.items[walk->frames.count - 1].gap ||
	    !runtime->ops->resume(runtime, thread, above, &walker->step))
		return false;
	vec_push(&walk->frames,
		 (struct frame){ .gap = "frames that could not be unwound", .sp = above });
	return true;
}

void walk_init(const struct walk_input *input, const __u64 *regs, struct walk *ret)
{
	struct walker walker = {
		.input = input,
		.walk = ret,
		.step = { .memory = input->stack, .regs = regs_make(regs), .interrupted = true },
	};

	*ret = (struct walk){};
	if (input->thread->flags & THREAD_IN_KERNEL)
		return;
	if (input->thread->flags & THREAD_NOT_64_BIT)
		return walk_stop(ret, "unsupported", "32-bit code is not supported");

	while (!walk_follow(&walker)) {
		if (walk_cross_gap(&walker)) {
			ret->has_hole = true;
			ret->stop_code = NULL;
			return;
		}
		if (!walk_resume_in_runtime(&walker))
			return;
		ret->has_hole = ret->used_records = true;
	}
}

void walk_deinit(struct walk *walk)
{
	vec_deinit(&walk->frames);
}

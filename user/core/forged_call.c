/*
 * A signal frame on the thread's own stack is overwritten by the function that its handler returns
 * to. That function is given the fault's registers, so they or their address are on the stack.
 * They count only if they name just the place that the function seems to be called from.
 */
#include "core/forged_call.h"

#include "arch/instruction.h"

#define FRAME_BYTES_MAX 1024	    /* of that function */
#define SEARCH_BYTES_MAX (16 << 10) /* of its frame and its callees' */
#define FRAMES_MAX 64

static bool registers_take(const struct scene *scene, const struct frame *place, uint64_t address,
			   __u64 ret[DWARF_REGS])
{
	const struct rec_thread thread = { .fault_ip = place->ip };
	struct step step = { .memory = scene->memory };

	step.regs.value[DWARF_IP] = place->ip;
	step.regs.value[DWARF_SP] = place->sp;
	scene->runtime->ops->repair(&thread, address, &step);
	if (step.interrupted)
		memcpy(ret, step.regs.value, sizeof(step.regs.value));
	return step.interrupted;
}

/* The walk has met the registers, but kept only some. */
static bool place_recover_registers(const struct scene *scene, const struct frame *place,
				    __u64 ret[DWARF_REGS])
{
	__u64 regs[DWARF_REGS];

	for (uint64_t below = 0; below <= FRAME_BYTES_MAX; below += WORD_SIZE) {
		if (registers_take(scene, place, (place->sp & -WORD_SIZE) - below, regs) &&
		    regs[DWARF_SP] == place->sp) {
			memcpy(ret, regs, sizeof(regs));
			return true;
		}
	}
	return false;
}

/* A stack is full of return addresses, so on it only the bottom of the callee's frame counts. */
static bool place_has_faulted(const struct scene *scene, const struct rec_thread *thread,
			      const struct frame *callee, const struct frame *place,
			      __u64 ret[DWARF_REGS])
{
	uint64_t top = place->sp & -WORD_SIZE, pointer;

	if (place->interrupted)
		return place_recover_registers(scene, place, ret);
	if (registers_take(scene, place, callee->sp, ret))
		return true;
	for (uint64_t below = WORD_SIZE; below <= SEARCH_BYTES_MAX; below += WORD_SIZE) {
		if (!memory_read(scene->memory, top - below, &pointer, sizeof(pointer)))
			return false;
		if ((pointer < thread->stack_start || pointer >= thread->stack_end) &&
		    registers_take(scene, place, pointer, ret))
			return true;
	}
	return false;
}

static bool address_is_code_after_no_call(const struct scene *scene, uint64_t address)
{
	uint8_t code[INSTRUCTION_MAX];
	struct instruction call;

	return target_is_code(scene->target, address) &&
	       memory_read(&scene->target->memory, address - sizeof(code), code, sizeof(code)) &&
	       !instruction_find_call_before(code, sizeof(code), address, &call);
}

/* A walk stops short of a return address that follows no call. */
static bool hidden_caller_has_faulted(const struct scene *scene, const struct rec_thread *thread,
				      const struct frame *last, __u64 ret[DWARF_REGS])
{
	for (uint64_t above = 0; above < FRAME_BYTES_MAX; above += WORD_SIZE) {
		struct frame place = { .sp = last->sp + above + WORD_SIZE };

		if (memory_read(scene->memory, last->sp + above, &place.ip, sizeof(place.ip)) &&
		    address_is_code_after_no_call(scene, place.ip) &&
		    place_has_faulted(scene, thread, last, &place, ret))
			return true;
	}
	return false;
}

bool forged_call_find(const struct scene *scene, const struct captured_thread *thread,
		      const __u64 *regs, __u64 ret[DWARF_REGS])
{
	cleanup(walk_deinit) struct walk walk = { 0 };
	struct runtime *runtime = scene->runtime;
	bool found = false;

	if (!runtime || !runtime->ops->repair || !thread || !thread->record.stack_start)
		return false;
	scene_walk(scene, thread, regs, &walk);
	for (size_t i = 0; i < walk.frames.count && i < FRAMES_MAX; i++) {
		const struct frame *frame = &walk.frames.items[i];
		bool is_last = i + 1 == walk.frames.count;

		if (frame->gap || runtime->ops->owns(runtime, frame_address(frame)))
			break;
		if (frame->signal_frame)
			continue;
		if (is_last ? walk.stop_code != NULL : frame[1].gap != NULL)
			found |= hidden_caller_has_faulted(scene, &thread->record, frame, ret);
		else if (!is_last)
			found |= place_has_faulted(scene, &thread->record, frame, frame + 1, ret);
	}
	return found;
}

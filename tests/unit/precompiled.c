#include "precompiled.h"

#include "runtime/coreclr/debug_info.h"
#include "runtime/coreclr/names.h"
#include "runtime/coreclr/ready_to_run.h"
#include "runtime/coreclr/unwind_info.h"

#define BASE 0x7f0000000000ULL
#define STACK 0x10000000ULL
#define METHODS_MAX 1000

/* A stack on which each word holds its own address. */
static size_t stack_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
	(void)memory;
	if (size != sizeof(address))
		return 0;
	memcpy(out, &address, size);
	return size;
}

static bool code_step(const struct clr_code *code, uint32_t offset, struct step *step)
{
	static struct memory stack = { .read = stack_read };
	static const struct rec_thread thread;

	*step = (struct step){ .memory = &stack, .thread = &thread, .interrupted = true };
	for (int i = 0; i < DWARF_IP; i++)
		regs_set(&step->regs, i, STACK);
	regs_set(&step->regs, DWARF_IP, code->start + offset);
	return unwind_info_step(code, step) == STEP_DONE;
}

/* At its first instruction, any method has its caller's address on top of the stack. */
static bool code_unwinds(const struct clr_code *code)
{
	struct step step;

	code_step(code, code->size / 2, &step);
	code_step(code, code->size - 1, &step);
	return code_step(code, 0, &step) && step.regs.value[DWARF_IP] == STACK &&
	       step.regs.value[DWARF_SP] == STACK + WORD_SIZE;
}

static bool code_has_bounds(const struct clr_code *code, bool packs_bounds)
{
	seq_point_list points = { 0 };

	debug_info_list_points(code, &(struct clr_layout){ .packs_bounds = packs_bounds }, &points);

	bool are_inside = points.count;
	vec_foreach(point, &points)
		are_inside &= point->native_offset <= code->size;
	vec_deinit(&points);
	return are_inside;
}

struct precompiled_tally precompiled_read(const void *data, size_t size, bool packs_bounds)
{
	cleanup(assembly_freep) struct assembly *assembly = NULL;
	cleanup(ready_to_run_freep) struct ready_to_run *image =
		assembly_open(data, size, &assembly) ? NULL : ready_to_run_new(assembly, BASE);
	struct precompiled_tally tally = { 0 };
	struct clr_code code, again;
	uint32_t token, token_again;

	for (size_t i = 0; image && i < METHODS_MAX && ready_to_run_method(image, i, &code, &token);
	     i++) {
		cleanup(freep) char *name = token ? clr_method_name(assembly, token) : NULL;
		cleanup(bytes_deinit) struct bytes rules = { 0 };

		if (!code.size)
			continue;
		tally.listed++;
		tally.found_again += ready_to_run_find(image, code.start + code.size - 1, &again,
						       &token_again) &&
				     again.start == code.start && token_again == token;
		tally.named += name != NULL;
		tally.with_bounds += code_has_bounds(&code, packs_bounds);
		tally.with_rules += unwind_info_write_rules(&code, &rules);
		tally.unwound += code_unwinds(&code);
	}
	return tally;
}

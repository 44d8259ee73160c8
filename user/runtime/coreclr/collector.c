#include "runtime/coreclr/collector.h"

#define NEARBY 8 /* instructions */
#define WHOLE_FUNCTION 40
#define STRIDE_MAX 1024

/* Offsets in the vtable. */
enum {
	GET_MEMORY_INFO = 0x60,
	COLLECTION_COUNT = 0xb8,
	GET_GENERATION_SIZE = 0x108,
	GET_CONDEMNED_GENERATION = 0x128,
	GET_GC_COUNT = 0x138,
	GET_TOTAL_PAUSE = 0x278,
};

static struct code_walk walk_method(struct binary *binary, uint64_t vtable, unsigned offset)
{
	return code_walk_from(binary, binary_pointer(binary, vtable + offset));
}

static uint64_t method_global(struct binary *binary, uint64_t vtable, unsigned offset,
			      enum instruction_form form)
{
	struct code_walk walk = walk_method(binary, vtable, offset);

	return code_walk_target(&walk, form, NEARBY);
}

/* The count is a field of the generation's entry in a table. */
static bool find_counts(struct code_walk walk, struct clr_collector *collector)
{
	for (int i = 0; i < WHOLE_FUNCTION && code_walk_next(&walk); i++) {
		const struct instruction *insn = &walk.insn;

		if (insn->form == INSN_LOAD_GLOBAL && insn->width == sizeof(uint64_t))
			collector->heaps = insn->target;
		else if (insn->form == INSN_MULTIPLY)
			collector->count_stride = insn->target;
		else if (insn->form == INSN_ADDRESS_GLOBAL || insn->form == INSN_LOAD_ELEMENT)
			collector->counts += insn->target;
		if (insn->form == INSN_LOAD_ELEMENT)
			return collector->count_stride && collector->count_stride < STRIDE_MAX &&
			       !collector->heaps != (collector->counts == insn->target);
	}
	return false;
}

/* The method chooses one of the records, and so uses each global that the choice depends on. */
static bool find_records(struct code_walk walk, struct clr_collector *collector)
{
	uint64_t addresses[3] = { 0 }, numbers[2] = { 0 };
	size_t address_count = 0, number_count = 0;

	for (int i = 0;
	     i < WHOLE_FUNCTION && address_count < ARRAY_SIZE(addresses) && code_walk_next(&walk);
	     i++) {
		const struct instruction *insn = &walk.insn;

		if (insn->form == INSN_ADDRESS_GLOBAL)
			addresses[address_count++] = insn->target;
		else if (insn->form == INSN_LOAD_GLOBAL && insn->width == 1)
			collector->last_was_background = insn->target;
		else if (insn->form == INSN_LOAD_GLOBAL && number_count < ARRAY_SIZE(numbers))
			numbers[number_count++] = insn->target;
	}
	collector->full = addresses[0];
	collector->ephemeral = addresses[1];
	collector->background = addresses[2];
	collector->background_is_running = numbers[0];
	collector->background_turn = numbers[1];
	return collector->full == collector->ephemeral + RECORD_SIZE &&
	       collector->last_was_background == collector->background + 2 * RECORD_SIZE &&
	       collector->background_turn == collector->last_was_background + sizeof(uint32_t);
}

static bool collector_read(struct binary *binary, uint64_t vtable, struct clr_collector *collector)
{
	*collector = (struct clr_collector){
		.vtable = vtable,
		.settings = method_global(binary, vtable, GET_GC_COUNT, INSN_LOAD_GLOBAL),
		.pause_us = method_global(binary, vtable, GET_TOTAL_PAUSE, INSN_LOAD_GLOBAL),
		.generation_sizes =
			method_global(binary, vtable, GET_GENERATION_SIZE, INSN_ADDRESS_GLOBAL),
	};
	return collector->pause_us && collector->generation_sizes &&
	       method_global(binary, vtable, GET_CONDEMNED_GENERATION, INSN_LOAD_GLOBAL) ==
		       collector->settings + SETTINGS_GENERATION &&
	       find_counts(walk_method(binary, vtable, COLLECTION_COUNT), collector) &&
	       find_records(walk_method(binary, vtable, GET_MEMORY_INFO), collector);
}

void clr_collectors_find(struct binary *binary, struct clr_collector ret[COLLECTOR_KINDS])
{
	/* The total pause, from microseconds to ticks: add rax, rax; lea rax, [rax+rax*4] */
	static const uint8_t times_ten[] = { 0x48, 0x01, 0xc0, 0x48, 0x8d, 0x04, 0x80, 0x5d, 0xc3 };
	size_t count = 0;

	for (uint64_t at = 0; count < COLLECTOR_KINDS &&
			      (at = binary_next_code(binary, times_ten, sizeof(times_ten), at));) {
		uint64_t slot = binary_find_pointer(binary, binary_function_entry(binary, at));
		struct clr_collector found;

		if (slot && collector_read(binary, slot - GET_TOTAL_PAUSE, &found))
			ret[count++] = found;
	}
}

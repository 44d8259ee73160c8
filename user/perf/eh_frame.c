#include "perf/eh_frame.h"

#include <dwarf.h>

#include "arch/regs.h"
#include "base/alloc.h"

#define POINTER_FORM (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define ENTRY_FIXED_BYTES 13 /* the CIE's offset, the range and an empty augmentation */

/* clang-format off */
static const uint8_t common_entry[] = {
	20, 0, 0, 0,  0, 0, 0, 0,  1,  'z', 'R', 0,
	1, 0x78 /* -8 */, DWARF_IP,  1, POINTER_FORM,
	DW_CFA_def_cfa, DWARF_SP, WORD_SIZE,  DW_CFA_offset | DWARF_IP, 1,  DW_CFA_nop, DW_CFA_nop,
};
/* clang-format on */

size_t eh_frame_write(struct bytes *out, uint64_t address, const struct frame_rules *code,
		      size_t count)
{
	static const uint8_t index_forms[] = { 1, POINTER_FORM, DW_EH_PE_udata4,
					       DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	cleanup(freep) size_t *entries = xzalloc((count + 1) * sizeof(*entries));
	size_t first = out->size;

	bytes_add(out, common_entry, sizeof(common_entry));
	for (size_t i = 0; i < count; i++) {
		size_t start = out->size;

		entries[i] = start - first;
		bytes_add_uint(out, 0, 4);
		bytes_add_uint(out, out->size - first, 4);
		bytes_add_uint(out, code[i].start - (address + out->size - first), 4);
		bytes_add_uint(out, code[i].size, 4);
		bytes_add_uleb128(out, 0);
		bytes_add(out, code[i].rules, code[i].rules_size);
		bytes_pad(out, start, WORD_SIZE);
		bytes_set_u32(out, start, out->size - start - 4);
	}
	bytes_add_uint(out, 0, WORD_SIZE);

	size_t index = out->size - first;
	bytes_add(out, index_forms, sizeof(index_forms));
	bytes_add_uint(out, first - out->size, 4);
	bytes_add_uint(out, count, 4);
	for (size_t i = 0; i < count; i++) {
		bytes_add_uint(out, code[i].start - (address + index), 4);
		bytes_add_uint(out, entries[i] - index, 4);
	}
	return out->size - first - index;
}

struct cursor eh_frame_first_rules(struct cursor tables)
{
	const uint8_t *common = cursor_bytes(&tables, sizeof(common_entry));
	uint32_t size = cursor_u32(&tables);
	const uint8_t *entry = cursor_bytes(&tables, size);

	if (!common || !entry || size < ENTRY_FIXED_BYTES ||
	    memcmp(common, common_entry, sizeof(common_entry)) != 0)
		return cursor_make(NULL, 0);
	return cursor_make(entry + ENTRY_FIXED_BYTES, size - ENTRY_FIXED_BYTES);
}

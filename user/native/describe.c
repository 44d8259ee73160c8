#include "native/describe.h"

#include <dwarf.h>
#include <string.h>

#include "base/json.h"
#include "native/demangle.h"

#define SCOPE_DEPTH_MAX 64
#define MANGLED_MAX 4096

/* The function at an address, then each call inlined into the one before. */
struct scopes {
	Dwarf_Die dies[SCOPE_DEPTH_MAX];
	size_t count;
};

static void frame_set_name(json_t *frame, const char *symbol)
{
	if (!symbol)
		return;

	/* "raise@@GLIBC_2.2.5" has a version that says nothing about the frame. */
	size_t length = strcspn(symbol, "@");
	cleanup(freep) char *name =
		must_alloc(strndup(symbol, length < MANGLED_MAX ? length : MANGLED_MAX));
	cleanup(freep) char *readable = demangle(name);
	json_set_text(frame, "name", readable ?: name);
}

static void frame_set_line(json_t *frame, const char *file, uint64_t line)
{
	if (!file || !line)
		return;
	json_set_text(frame, "file", file);
	json_set_int(frame, "line", line);
}

static bool unit_find(Dwarf *dwarf, uint64_t address, Dwarf_Die *ret)
{
	Dwarf_CU *unit = NULL;

	if (dwarf_addrdie(dwarf, address, ret))
		return true;
	/* clang writes no .debug_aranges. */
	while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, ret, NULL) == 0)
		if (dwarf_haspc(ret, address) > 0)
			return true;
	return false;
}

/* libdw's dwarf_getscopes() does not look into namespaces, where clang puts its functions. */
static bool scopes_collect(Dwarf_Die *parent, uint64_t address, unsigned depth,
			   struct scopes *scopes)
{
	Dwarf_Die die;

	if (depth == SCOPE_DEPTH_MAX || dwarf_child(parent, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);
		bool is_call = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if (tag == DW_TAG_namespace && scopes_collect(&die, address, depth + 1, scopes))
			return true;
		if ((is_call || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, address) > 0) {
			if (is_call)
				scopes->dies[scopes->count++] = die;
			scopes_collect(&die, address, depth + 1, scopes);
			return true;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static const char *die_symbol(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute))
		       ?: dwarf_diename(die);
}

static uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

/* Appends the inlined calls, and sets the line of `outer`, the function that holds them. */
static void describe_source(Dwarf_Die *unit, uint64_t address, json_t *outer, json_t *frames)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	const char *file = dwarf_linesrc(row, NULL, NULL);
	struct scopes scopes = {};
	Dwarf_Files *files = NULL;
	int line = 0;

	dwarf_lineno(row, &line);
	dwarf_getsrcfiles(unit, &files, NULL);
	scopes_collect(unit, address, 0, &scopes);
	for (size_t i = scopes.count; i > 1; i--) {
		Dwarf_Die *call = &scopes.dies[i - 1];
		json_t *frame = json_copy(outer);

		frame_set_name(frame, die_symbol(call));
		frame_set_line(frame, file, line);
		json_object_set_new(frame, "inlined", json_true());
		json_array_append_new(frames, frame);
		file = dwarf_filesrc(files, die_number(call, DW_AT_call_file), NULL, NULL);
		line = die_number(call, DW_AT_call_line);
	}
	if (scopes.count)
		frame_set_name(outer, die_symbol(&scopes.dies[0]));
	frame_set_line(outer, file, line);
}

void native_describe(struct image *image, uint64_t address, const json_t *frame, json_t *frames)
{
	/* A return address may lie just past its function; a signal frame's is at its very start.
	 */
	bool exact = json_is_true(json_object_get(frame, "interrupted")) ||
		     json_is_true(json_object_get(frame, "signal_frame"));
	uint64_t inside = address - !exact, bias, start;
	json_t *outer = json_copy((json_t *)frame);
	Dwarf *dwarf = image_dwarf(image, &bias);
	Dwarf_Die unit;

	if (dwarf && unit_find(dwarf, inside - bias, &unit))
		describe_source(&unit, inside - bias, outer, frames);

	const char *symbol = image_symbol(image, inside, &start);
	if (symbol) {
		frame_set_name(outer, symbol);
		json_set_hex(outer, "offset", address - start);
	}
	json_array_append_new(frames, outer);
}

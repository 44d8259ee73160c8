#include "runtime/coreclr/layout.h"

#include <jansson.h>

#define DESCRIPTOR_MAGIC "DNCCDAC"
#define DESCRIPTOR_TEXT_SIZE 12
#define DESCRIPTOR_TEXT 16
#define DESCRIPTOR_POINTERS 32
#define OFFSET_MAX 65536

#define DAC_SLOT_GC_HEAP 37
#define NEARBY 12 /* instructions */

#define MEMBER(name) offsetof(struct clr_layout, name)

/* "!" is a type's size. */
static const struct field {
	const char *type, *name;
	uint32_t in_8;
	size_t member;
} varying[] = {
	{ "Thread", "Id", 32, MEMBER(thread_id) },
	{ "Thread", "OSId", 424, MEMBER(thread_os_id) },
	{ "Thread", "State", 8, MEMBER(thread_state) },
	{ "Thread", "Frame", 16, MEMBER(thread_frame) },
	{ "Thread", "GCHandle", 432, MEMBER(thread_object) },
	{ "Thread", "LastThrownObject", 464, MEMBER(thread_thrown) },
	{ "Thread", "LinkNext", 232, MEMBER(thread_link) },
	{ "ThreadStore", "FirstThreadLink", 160, MEMBER(store_first) },
	{ "ThreadStore", "ThreadCount", 184, MEMBER(store_count) },
	{ "ThreadStore", "UnstartedCount", 192, MEMBER(store_unstarted) },
	{ "ThreadStore", "BackgroundCount", 196, MEMBER(store_background) },
	{ "ThreadStore", "DeadCount", 204, MEMBER(store_dead) },
	{ "InlinedCallFrame", "CallSiteSP", 32, MEMBER(call_sp) },
	{ "InlinedCallFrame", "CallerReturnAddress", 40, MEMBER(call_return) },
	{ "InlinedCallFrame", "CalleeSavedFP", 48, MEMBER(call_bp) },
	{ "DynamicMethodDesc", "MethodName", 24, MEMBER(dynamic_name) },
	{ "Module", "PEAssembly", 272, MEMBER(module_file) },
	{ "AppDomain", "RootAssembly", 2936, MEMBER(domain_root) },
	{ "Assembly", "Module", 24, MEMBER(assembly_module) },
}, fixed[] = {
	{ "RangeSectionMap", "TopLevelData", 0, 0 },
	{ "RangeSectionFragment", "Next", FRAGMENT_NEXT, 0 },
	{ "RangeSectionFragment", "RangeBegin", FRAGMENT_BEGIN, 0 },
	{ "RangeSectionFragment", "RangeEndOpen", FRAGMENT_END, 0 },
	{ "RangeSectionFragment", "RangeSection", FRAGMENT_SECTION, 0 },
	{ "RangeSection", "RangeBegin", SECTION_BEGIN, 0 },
	{ "RangeSection", "RangeEndOpen", SECTION_END, 0 },
	{ "RangeSection", "Flags", SECTION_FLAGS, 0 },
	{ "RangeSection", "R2RModule", SECTION_MODULE, 0 },
	{ "RangeSection", "HeapList", SECTION_HEAP, 0 },
	{ "CodeHeapListNode", "EndAddress", HEAP_END, 0 },
	{ "CodeHeapListNode", "MapBase", HEAP_MAP_BASE, 0 },
	{ "CodeHeapListNode", "HeaderMap", HEAP_MAP, 0 },
	{ "RealCodeHeader", "MethodDesc", HEADER_METHOD, 0 },
	{ "RealCodeHeader", "NumUnwindInfos", HEADER_FUNCTION_COUNT, 0 },
	{ "RealCodeHeader", "UnwindInfos", HEADER_FUNCTIONS, 0 },
	{ "RuntimeFunction", "BeginAddress", FUNCTION_BEGIN, 0 },
	{ "RuntimeFunction", "EndAddress", FUNCTION_END, 0 },
	{ "RuntimeFunction", "UnwindData", FUNCTION_UNWIND, 0 },
	{ "RuntimeFunction", "!", FUNCTION_SIZE, 0 },
	{ "MethodDesc", "Flags3AndTokenRemainder", METHOD_ROW_LOW, 0 },
	{ "MethodDesc", "ChunkIndex", METHOD_CHUNK_INDEX, 0 },
	{ "MethodDesc", "Flags", METHOD_FLAGS, 0 },
	{ "MethodDescChunk", "MethodTable", CHUNK_TYPE, 0 },
	{ "MethodDescChunk", "FlagsAndTokenRange", CHUNK_ROW_HIGH, 0 },
	{ "MethodDescChunk", "!", CHUNK_SIZE, 0 },
	{ "MethodTable", "MTFlags", TYPE_FLAGS, 0 },
	{ "MethodTable", "MTFlags2", TYPE_ROW, 0 },
	{ "MethodTable", "Module", TYPE_MODULE, 0 },
	{ "Frame", "Next", FRAME_NEXT, 0 },
	{ "String", "m_StringLength", STRING_LENGTH, 0 },
	{ "String", "m_FirstChar", STRING_CHARS, 0 },
	{ "Array", "m_NumComponents", ARRAY_LENGTH, 0 },
	{ "Array", "!", ARRAY_ITEMS, 0 },
	{ "Exception", "_message", EXCEPTION_MESSAGE, 0 },
	{ "Exception", "_innerException", EXCEPTION_INNER, 0 },
	{ "Exception", "_stackTrace", EXCEPTION_TRACE, 0 },
};

static const struct global {
	const char *name;
	unsigned slot_in_8; /* of g_dacTable */
	size_t member;
} globals[] = {
	{ "ExecutionManagerCodeRangeMapAddress", 0, MEMBER(range_map) },
	{ "ThreadStore", 16, MEMBER(thread_store) },
	{ "GCThread", 18, MEMBER(suspender) },
	{ "AppDomain", 21, MEMBER(domain) },
};

/* A contract's version stands for the algorithms over its types. */
static const struct {
	const char *name;
	int version;
} contracts[] = { { "ExecutionManager", 2 }, { "RuntimeTypeSystem", 1 }, { "Thread", 1 } };

static void *layout_member(struct clr_layout *layout, size_t member)
{
	return (char *)layout + member;
}

/* The table is filled at the start, by a function that takes each global's address in turn. */
static char *layout_read_8(struct binary *binary, uint64_t gc_heap, struct clr_layout *layout)
{
	uint64_t slots[DAC_SLOT_GC_HEAP + 1];
	struct instruction use = { 0 };

	binary_next_use(binary, binary_export(binary, "g_dacTable"), &use);

	struct code_walk walk = code_walk_from(binary, use.address);
	walk = code_walk_from(binary, code_walk_target(&walk, INSN_JUMP, NEARBY));
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		slots[i] = code_walk_target(&walk, INSN_ADDRESS_GLOBAL, NEARBY);
	if (!gc_heap || slots[DAC_SLOT_GC_HEAP] != gc_heap)
		return xstrdup("its table of globals has an unknown order");

	*layout = (struct clr_layout){ .thread_hijack = 280,
				       .type_row_shift = 16,
				       .patchpoints_count = 8 };
	for (size_t i = 0; i < ARRAY_SIZE(varying); i++)
		*(uint32_t *)layout_member(layout, varying[i].member) = varying[i].in_8;
	for (size_t i = 0; i < ARRAY_SIZE(globals); i++)
		*(uint64_t *)layout_member(layout, globals[i].member) = slots[globals[i].slot_in_8];
	return NULL;
}

static json_t *descriptor_parse(struct binary *binary, uint64_t descriptor)
{
	struct cursor head = binary_bytes(binary, descriptor), size = head;
	const uint8_t *magic = cursor_bytes(&head, sizeof(DESCRIPTOR_MAGIC));
	struct cursor text =
		binary_bytes(binary, binary_pointer(binary, descriptor + DESCRIPTOR_TEXT));

	cursor_bytes(&size, DESCRIPTOR_TEXT_SIZE);

	uint32_t length = cursor_u32(&size);
	const char *json = (const char *)cursor_bytes(&text, length);
	if (!magic || memcmp(magic, DESCRIPTOR_MAGIC, sizeof(DESCRIPTOR_MAGIC)) != 0 || !json)
		return NULL;
	return json_loadb(json, strnlen(json, length), 0, NULL);
}

/* It may come with a type, as in [304, "GCHandle"]. Negative if it is missing. */
static json_int_t descriptor_number(const json_t *value)
{
	while (json_is_array(value))
		value = json_array_get(value, 0);
	return json_is_integer(value) && json_integer_value(value) < OFFSET_MAX
		       ? json_integer_value(value)
		       : -1;
}

static char *layout_take_fields(const json_t *types, struct clr_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(varying) + ARRAY_SIZE(fixed); i++) {
		bool varies = i < ARRAY_SIZE(varying);
		const struct field *field = varies ? &varying[i] : &fixed[i - ARRAY_SIZE(varying)];
		json_int_t offset = descriptor_number(
			json_object_get(json_object_get(types, field->type), field->name));

		if (varies ? offset < 0 : offset != field->in_8)
			return xasprintf("its descriptor has no known place for %s.%s", field->type,
					 field->name);
		if (varies)
			*(uint32_t *)layout_member(layout, field->member) = offset;
	}
	return NULL;
}

static char *layout_read_10(struct binary *binary, struct clr_layout *layout)
{
	uint64_t descriptor = binary_export(binary, "DotNetRuntimeContractDescriptor");
	cleanup(json_decrefp) json_t *json = descriptor_parse(binary, descriptor);
	uint64_t pointers = binary_pointer(binary, descriptor + DESCRIPTOR_POINTERS);

	if (!json)
		return xstrdup("its contract descriptor cannot be read");
	*layout = (struct clr_layout){ .thread_hijack = 152,
				       .type_row_shift = 8,
				       .patchpoints_count = 16,
				       .packs_bounds = true };
	for (size_t i = 0; i < ARRAY_SIZE(contracts); i++)
		if (descriptor_number(json_object_get(json_object_get(json, "contracts"),
						      contracts[i].name)) != contracts[i].version)
			return xasprintf("its contract %s has an unknown version",
					 contracts[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(globals); i++) {
		json_int_t index = descriptor_number(
			json_object_get(json_object_get(json, "globals"), globals[i].name));
		uint64_t address = index < 0 ? 0 : binary_pointer(binary, pointers + 8 * index);

		if (!address)
			return xasprintf("its descriptor lacks the global %s", globals[i].name);
		*(uint64_t *)layout_member(layout, globals[i].member) = address;
	}
	return layout_take_fields(json_object_get(json, "types"), layout);
}

char *clr_layout_read(struct binary *binary, unsigned major, uint64_t gc_heap,
		      struct clr_layout *ret)
{
	if (major == 8)
		return layout_read_8(binary, gc_heap, ret);
	return major == 10 ? layout_read_10(binary, ret)
			   : xstrdup("only .NET 8 and 10 are supported");
}

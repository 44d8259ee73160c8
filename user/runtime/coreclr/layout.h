/* Where CoreCLR keeps things. .NET 10 describes most of it; .NET 8's figures are in layout.c. */
#pragma once

#include "native/binary.h"

/* The same in both. A descriptor that says otherwise refuses the build. */
enum {
	FRAGMENT_NEXT = 0,
	FRAGMENT_BEGIN = 8,
	FRAGMENT_END = 16,
	FRAGMENT_SECTION = 24,
	SECTION_BEGIN = 0,
	SECTION_END = 8,
	SECTION_FLAGS = 16,
	SECTION_MODULE = 32,
	SECTION_HEAP = 40,
	HEAP_END = 24,
	HEAP_MAP_BASE = 32,
	HEAP_MAP = 40,
	HEADER_METHOD = 24,
	HEADER_FUNCTION_COUNT = 32,
	HEADER_FUNCTIONS = 36,
	FUNCTION_BEGIN = 0,
	FUNCTION_END = 4,
	FUNCTION_UNWIND = 8,
	FUNCTION_SIZE = 12,
	METHOD_ROW_LOW = 0,
	METHOD_CHUNK_INDEX = 2,
	METHOD_FLAGS = 6,
	CHUNK_TYPE = 0,
	CHUNK_ROW_HIGH = 18,
	CHUNK_SIZE = 24,
	TYPE_FLAGS = 0,
	TYPE_ROW = 8,
	TYPE_MODULE = 24,
	FRAME_NEXT = 8,
	STRING_LENGTH = 8,
	STRING_CHARS = 12,
	ARRAY_LENGTH = 8,
	ARRAY_ITEMS = 16,
	EXCEPTION_MESSAGE = 16,
	EXCEPTION_INNER = 32,
	EXCEPTION_TRACE = 48,
};

/* The same in both, and in no descriptor. */
enum {
	RANGE_LEVELS = 5, /* of 256 pointers each, whose lowest bit is a flag */
	RANGE_LEAF_SHIFT = 17,
	SECTION_IS_HEAP = 2,
	MAP_WORD_BYTES = 256, /* of code, in eight buckets */
	MAP_BUCKET_BYTES = 32,
	MAP_NIBBLE_MAX = 8, /* above it, the word is an offset */
	HEADER_DEBUG_INFO = 0,
	HEADER_OF_STUB_MAX = 15,
	DEBUG_HAS_PATCHPOINTS = 1,
	DEBUG_HAS_INLINES = 2,
	PATCHPOINTS_REST = 24, /* from their count of locals on; then four bytes for each */
	ROW_PART_BITS = 12,
	METHOD_KIND_MASK = 7,
	METHOD_KIND_DYNAMIC = 7,
	TYPE_OF_STRING = (int)0x80000002,
	THREAD_IS_HIJACKED = 0x80,
	THREAD_OBJECT_NAME = 24,

	/* An exception's trace is an array of bytes, or the first item of an array of objects. */
	TRACE_COUNT = ARRAY_ITEMS,
	TRACE_ENTRIES = ARRAY_ITEMS + 16,
	TRACE_ENTRY_FLAGS = 24,
	TRACE_ENTRY_SIZE = 32,
	TRACE_WAS_CAUGHT = 1,

	/* The reader of a module's metadata, MDInternalRO. */
	FILE_READER = 24,
	READER_ROW_COUNTS = 48,
	READER_TABLE_COUNT = 232,
	READER_ROW_SIZES = 250,
	READER_ROW_SIZES_STRIDE = 16,
	READER_STRING_MASK = 960,
	READER_TABLES = 976,
	READER_STRINGS = 1344,
	READER_STRINGS_SIZE = 1360,
	READER_GUIDS = 1440,
	READER_SIZE = 1448,
	READER_TABLES_KNOWN = 45,
	MODULE_ROW_NAME = 2,
	METHOD_ROW_NAME = 8,
	TYPE_ROW_NAME = 4,
	TYPE_VISIBILITY_MASK = 7,
	TYPE_FIRST_NESTED = 2,
	NESTING_ROW_SIZE = 4, /* with under 65,536 types */
};

/* What is read at most. */
enum {
	FUNCTIONS_MAX = 4096,
	UNWIND_BYTES_MAX = 128 << 10,
	BOUNDS_BYTES_MAX = 128 << 10,
	EPILOG_BYTES_MAX = 20,
	TEXT_CHARS_MAX = 2048,
	TRACE_FRAMES_MAX = 256,
};

struct clr_layout {
	uint32_t thread_id, thread_os_id, thread_state, thread_frame, thread_object, thread_thrown;
	uint32_t thread_link;
	uint32_t thread_hijack; /* a return address that was replaced, and then its place */
	uint32_t store_first, store_count, store_unstarted, store_background, store_dead;
	uint32_t call_sp, call_return, call_bp; /* of a P/Invoke */
	uint32_t module_file, domain_root, assembly_module, dynamic_name;
	uint32_t type_row_shift;
	uint32_t patchpoints_count;
	uint32_t packs_bounds; /* into bits, where .NET 8 has nibbles */

	/* Globals, by their ELF addresses. */
	uint64_t range_map, thread_store, domain, suspender;
};

/* `gc_heap` is the global of that name, to check by. Returns a malloc'ed refusal, or NULL. */
char *clr_layout_read(struct binary *binary, unsigned major, uint64_t gc_heap,
		      struct clr_layout *ret);

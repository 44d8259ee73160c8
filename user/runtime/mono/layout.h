/*
 * Where Mono 6.8 and 6.12 keep things on x86-64, in bytes. A build is read only after build.c has
 * checked a sample of these against its own accessor functions.
 */
#pragma once

enum {
	DOMAIN_FRIENDLY_NAME = 216,
	DOMAIN_JIT_TABLE = 328,

	JIT_TABLE_CHUNK_COUNT = 8,
	JIT_TABLE_CHUNKS = 16,
	JIT_CHUNK_COUNT = 4,
	JIT_CHUNK_ENTRIES = 24,
	JIT_CHUNK_ENTRIES_MAX = 64,

	/* MonoJitInfo. After its clauses come the generic info, the try holes and the arch info. */
	JIT_INFO_METHOD = 0, /* or a MonoTrampInfo; 0 in a removed entry */
	JIT_INFO_CODE = 16,
	JIT_INFO_UNWIND_INDEX = 24,
	JIT_INFO_CODE_SIZE = 28,
	JIT_INFO_FLAGS = 32,
	JIT_INFO_SEQ_POINTS = 48,
	JIT_INFO_CLAUSES = 56,
	CLAUSE_SIZE = 64,
	GENERIC_INFO_SIZE = 32,
	TRY_HOLES_HEAD_SIZE = 4,
	TRY_HOLE_SIZE = 8,
	ARCH_INFO_EPILOG_SIZE = 4,

	/* Bit numbers in JIT_INFO_FLAGS, above the count of clauses. */
	JIT_CLAUSE_COUNT_MASK = 0x7fff,
	JIT_HAS_GENERIC_INFO = 16,
	JIT_HAS_TRY_HOLES = 17,
	JIT_HAS_ARCH_INFO = 18,
	JIT_FROM_AOT = 21,
	JIT_IS_TRAMPOLINE = 28,
	JIT_IS_INTERPRETED = 29,

	TRAMP_INFO_NAME = 16,
	UNWIND_INFO_OPS = 4, /* after their 32-bit length */

	METHOD_TOKEN = 4,
	METHOD_CLASS = 8,
	METHOD_SIGNATURE = 16,
	METHOD_NAME = 24,
	METHOD_FLAGS = 32,
	METHOD_SIZE = 40,
	METHOD_INFLATED_ARGUMENTS = 72,
	METHOD_WRAPPER_SHIFT = 2,
	METHOD_WRAPPER_MASK = 0x1f,
	METHOD_IS_INFLATED = 12, /* a bit number */

	SIGNATURE_COUNT = 8,
	SIGNATURE_PARAMETERS = 16,

	CLASS_NESTED_IN = 48,
	CLASS_IMAGE = 56,
	CLASS_NAME = 64,
	CLASS_NAMESPACE = 72,
	CLASS_TYPE = 176,

	LOADED_ASSEMBLY_NAME = 16,
	IMAGE_ASSEMBLY_NAME = 48,
	IMAGE_MVID = 88,

	TYPE_DATA = 0,
	TYPE_ELEMENT = 10,
	TYPE_FLAGS = 11,
	TYPE_SIZE = 12,
	TYPE_IS_BYREF = 0x02,
	ARRAY_TYPE_CLASS = 0,
	ARRAY_TYPE_RANK = 8,
	GENERIC_CLASS_DEFINITION = 0,
	GENERIC_CLASS_ARGUMENTS = 8,
	GENERIC_INST_COUNT = 4,
	GENERIC_INST_COUNT_MASK = 0x3fffff,
	GENERIC_INST_TYPES = 8,
	TYPE_PARAMETER_NUMBER = 8,
	TYPE_PARAMETER_NAME = 32,

	/* The MonoGHashTable of managed threads. */
	HASH_VALUES = 24,
	HASH_SIZE = 32,

	/* MonoInternalThread; struct mono_build has the members that moved. */
	THREAD_NAME = 40,

	THREAD_INFO_STACK_LOW = 40,
	THREAD_INFO_STACK_HIGH = 48,
	THREAD_INFO_JIT_DATA = 1136,
	JIT_DATA_LMF = 16,

	/* A MonoLMF, the "last managed frame" before a call to native code. */
	LMF_PREVIOUS = 0,
	LMF_BP = 8,
	LMF_SP = 16,
	LMF_CONTEXT = 24,
	LMF_IS_EXTENDED = 2, /* flags in LMF_PREVIOUS */
	LMF_IS_TRAMPOLINE = 4,
	LMF_FLAG_MASK = 7,

	/* A MonoContext starts with the integer registers, in the processor's order. */
	CONTEXT_SP = 32,
	CONTEXT_IP = 128,

	GC_STATS_MINOR_COUNT = 0,
	GC_STATS_MAJOR_COUNT = 4,
	GC_STATS_MINOR_TIME = 8, /* in 100 ns */
	GC_STATS_MAJOR_TIME = 16,
	GC_STATS_CONCURRENT_TIME = 24,
	GC_STATS_SIZE = 32,

	/* The performance counters. `--stats` has another count, with the compilations that failed.
	 */
	SHARED_COUNTERS_START = 20, /* 16 bits, which hold the next number */
	SHARED_JIT_METHODS = 32,
	SHARED_EXCEPTIONS = 48,
	SHARED_CONTENTIONS = 236,
	SHARED_POOL_THREADS = 296,
	SHARED_POOL_ITEMS = 304,
	SHARED_END = 312,

	/* MonoCounter */
	COUNTER_NEXT = 0,
	COUNTER_NAME = 8,
	COUNTER_ADDRESS = 16,
	COUNTER_TYPE = 24,
	COUNTER_VALUE_SIZE = 32,
	COUNTER_SIZE = 40,

	OBJECT_VTABLE = 0,
	VTABLE_CLASS = 0,
	STRING_LENGTH = 16,
	STRING_CHARS = 20,
	ARRAY_LENGTH = 24,
	ARRAY_ITEMS = 32,

	EXCEPTION_MESSAGE = 24,
	EXCEPTION_INNER = 40,
	EXCEPTION_TRACE = 56, /* an array of three words a frame, the address first */
	EXCEPTION_EARLIER_TRACES = 120,
	TRACE_ENTRY_WORDS = 3,
	STACK_TRACE_FRAMES = 16,
	STACK_FRAME_NATIVE_OFFSET = 20,
	STACK_FRAME_METHOD_ADDRESS = 24,
};

/* What the recipes copy and the readers read of anything with a length. */
enum {
	DOMAINS_MAX = 1024,
	JIT_CHUNKS_MAX = 1 << 16,
	THREAD_SLOTS_MAX = 1 << 15,
	TYPE_ARGUMENTS_MAX = 256, /* also of parameters */
	UNWIND_OPS_MAX = 4096,
	SEQ_POINT_BYTES_MAX = 1 << 17,
	MESSAGE_CHARS_MAX = 4096,
	TRACE_FRAMES_MAX = 1024,
	EARLIER_TRACES_MAX = 32,
};

/* Mono's memory: compiled code, names, unwind rules, threads, counters and an exception. */
#include <dwarf.h>

#include "../unit/heap.h"
#include "adapter.h"
#include "arch/regs.h"
#include "harness.h"
#include "runtime/mono/build.h"
#include "runtime/mono/mono.h"

#define CODE_SIZE 64
#define STACK_SIZE 384
#define ADVANCE_TO_EPILOG 0x1c

static struct mono_build build = { .thread = { 64, 112, 192 } };
static struct rec_thread threads[2];
static struct rec_probe hits[5];
static const struct adapter_case subject = { &mono_ops,		  &build.common, threads,
					     ARRAY_SIZE(threads), hits,		 ARRAY_SIZE(hits) };

/* Returns the ELF address of a new global. */
static uint64_t add_global(struct heap *heap, uint64_t value)
{
	return heap_words(heap, 0, WORDS(value)) - HEAP_BASE;
}

static uint64_t add_method(struct heap *heap, uint64_t class)
{
	uint64_t number = heap_type(heap, ELEMENT_I4, 0);
	uint64_t arguments = heap_words(heap, GENERIC_INST_TYPES, WORDS(number));
	uint64_t parameter = heap_words(heap, TYPE_PARAMETER_NAME, WORDS(heap_text(heap, "T")));
	uint64_t types[5];

	heap_put_u32(heap, arguments + GENERIC_INST_COUNT, 1);
	types[0] = heap_type(heap, ELEMENT_PTR, number);
	types[1] = heap_type(heap, ELEMENT_SZARRAY, class);
	types[2] = heap_type(heap, ELEMENT_ARRAY, heap_words(heap, 0, WORDS(class, 3)));
	types[3] =
		heap_type(heap, ELEMENT_GENERICINST, heap_words(heap, 0, WORDS(class, arguments)));
	types[4] = heap_type(heap, ELEMENT_VAR, parameter);

	uint64_t method = heap_method(heap, class, "Add", types, ARRAY_SIZE(types));
	uint64_t image = heap_alloc(heap, IMAGE_MVID + 8);
	heap_put_u32(heap, method + METHOD_FLAGS, 1U << METHOD_IS_INFLATED);
	heap_put_u64(heap, method + METHOD_INFLATED_ARGUMENTS, arguments);
	heap_put_u32(heap, method + METHOD_TOKEN, 0x06000007);
	heap_put_u64(heap, class + CLASS_IMAGE, image);
	heap_put_u64(heap, image + IMAGE_ASSEMBLY_NAME, heap_text(heap, "shop"));
	heap_put_u64(heap, image + IMAGE_MVID,
		     heap_text(heap, "0123ABCD-0123-4567-89AB-0123456789EF"));
	return method;
}

static uint64_t add_info(struct heap *heap, uint64_t method, uint64_t code, uint32_t flags)
{
	const uint8_t points[] = { 6 << 2 | 1, 0, 4, 6, 10, 2, 20 };
	uint64_t info = heap_alloc(heap, JIT_INFO_CLAUSES + 32);

	heap_put_u64(heap, info + JIT_INFO_METHOD, method);
	heap_put_u64(heap, info + JIT_INFO_CODE, code);
	heap_put_u32(heap, info + JIT_INFO_CODE_SIZE, CODE_SIZE);
	heap_put_u32(heap, info + JIT_INFO_FLAGS, flags);
	heap_put_u32(heap, info + JIT_INFO_CLAUSES + ARCH_INFO_EPILOG_SIZE, 9);
	heap_put_u64(heap, info + JIT_INFO_SEQ_POINTS, heap_copy(heap, points, sizeof(points)));
	return info;
}

/* A method at `code`, and a trampoline after it. */
static void add_code(struct heap *heap, uint64_t class, uint64_t code)
{
	/* clang-format off */
	const uint8_t rules[] = {
		21, 0, 0, 0,
		DW_CFA_def_cfa, DWARF_SP, 8, DW_CFA_offset | DWARF_IP, 1,
		DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | DWARF_BP, 2,
		DW_CFA_advance_loc1, 3, DW_CFA_def_cfa_offset, 32,
		ADVANCE_TO_EPILOG, DW_CFA_remember_state,
		DW_CFA_advance_loc | 1, DW_CFA_same_value, DWARF_BP,
		DW_CFA_advance_loc | 1, DW_CFA_restore_state,
	};
	/* clang-format on */
	uint64_t method = add_info(heap, add_method(heap, class), code, 1U << JIT_HAS_ARCH_INFO);
	uint64_t named = heap_words(heap, TRAMP_INFO_NAME, WORDS(heap_text(heap, "throw")));
	uint64_t stub = add_info(heap, named, code + CODE_SIZE, 1U << JIT_IS_TRAMPOLINE);
	uint64_t chunk = heap_words(heap, JIT_CHUNK_ENTRIES, WORDS(method, stub));
	uint64_t table = heap_words(heap, JIT_TABLE_CHUNKS, WORDS(chunk));
	uint64_t domain = heap_alloc(heap, DOMAIN_JIT_TABLE + DOMAIN_FRIENDLY_NAME + 8);
	uint64_t all_rules = heap_words(heap, 0, WORDS(heap_copy(heap, rules, sizeof(rules))));

	heap_put_u32(heap, chunk + JIT_CHUNK_COUNT, 2);
	heap_put_u32(heap, table + JIT_TABLE_CHUNK_COUNT, 1);
	heap_put_u64(heap, domain + DOMAIN_JIT_TABLE, table);
	heap_put_u64(heap, domain + DOMAIN_FRIENDLY_NAME, heap_text(heap, "Shop.exe"));
	build.unwind_table = add_global(heap, all_rules);
	build.domain_list = add_global(heap, heap_words(heap, 0, WORDS(domain)));
	build.domain_count = add_global(heap, 1);
	hits[0] = (struct rec_probe){ .args = { domain, stub }, .purpose = MONO_SITE_CODE_REMOVED };
	hits[1] = (struct rec_probe){ .args = { domain, method }, .purpose = MONO_SITE_CODE_ADDED };
	hits[2] = (struct rec_probe){ .args = { domain, stub }, .purpose = MONO_SITE_CODE_ADDED };
}

/* One thread, seen in the method's body and in its epilog. It has called out twice. */
static void add_thread(struct heap *heap, uint64_t code)
{
	uint64_t stack = heap_alloc(heap, STACK_SIZE);
	uint64_t plain = stack + 48, trampoline = stack + 136, context = stack + 200;
	uint64_t jit_data = heap_words(heap, JIT_DATA_LMF, WORDS(plain));
	uint64_t info = heap_words(heap, THREAD_INFO_JIT_DATA, WORDS(jit_data));
	uint64_t object = heap_words(heap, build.thread.managed_id, WORDS(1));
	uint64_t table = heap_alloc(heap, HASH_SIZE + 4);

	heap_put_u64(heap, object + build.thread.info, info);
	heap_put_u64(heap, object + THREAD_NAME, heap_text(heap, "Worker"));
	heap_put_u64(heap, info + THREAD_INFO_STACK_LOW, stack);
	heap_put_u64(heap, info + THREAD_INFO_STACK_HIGH, stack + STACK_SIZE);
	heap_put_u64(heap, table + HASH_VALUES, heap_words(heap, 0, WORDS(object, 0)));
	heap_put_u32(heap, table + HASH_SIZE, 2);
	build.thread_table = add_global(heap, table);

	heap_put_u64(heap, stack + 24, code + CODE_SIZE + 8);
	heap_put_u64(heap, plain + LMF_PREVIOUS, trampoline);
	heap_put_u64(heap, plain + LMF_SP, stack + 128);
	heap_put_u64(heap, stack + 120, code + 20);
	heap_put_u64(heap, trampoline + LMF_PREVIOUS, LMF_IS_TRAMPOLINE);
	heap_put_u64(heap, trampoline + LMF_CONTEXT, context);
	heap_put_u64(heap, context + CONTEXT_SP, stack + 344);
	heap_put_u64(heap, context + CONTEXT_IP, code + 30);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = (struct rec_thread){ .regs = { [DWARF_SP] = stack,
							    [DWARF_IP] = code +
									 (i ? CODE_SIZE - 8 : 10) },
						  .stack_start = stack + 128 * i,
						  .stack_top = stack + STACK_SIZE };
}

static void add_counters(struct heap *heap)
{
	const struct {
		const char *name;
		uint32_t type; /* as in mono-counters.h */
	} counters[] = { { "Compiled methods", 1 << 8 },
			 { "Minor GC collections", 1 << 9 },
			 { "Minor GC time", 4 | 1 << 9 },
			 { "Text", 6 },
			 { "Page Faults", 4 | 0x80 | 1 << 14 } };
	uint64_t node = 0;

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		uint64_t name = heap_text(heap, counters[i].name);

		node = heap_words(heap, 0, WORDS(node, name, name, counters[i].type, 8));
	}
	build.counter_list = add_global(heap, node);
	build.gc_stats = heap_alloc(heap, 64) - HEAP_BASE;

	uint64_t area = heap_alloc(heap, 320);
	heap_put(heap, area + 20, 32, 2); /* where its counters start */
	build.shared_area = add_global(heap, area);
}

static uint64_t add_array(struct heap *heap, const uint64_t *items, size_t count)
{
	uint64_t array = heap_words(heap, ARRAY_ITEMS, items, count);

	heap_put_u32(heap, array + ARRAY_LENGTH, count);
	return array;
}

static void add_last_words(struct heap *heap, uint64_t class, uint64_t code)
{
	uint64_t exception = heap_alloc(heap, EXCEPTION_EARLIER_TRACES + 8);
	uint64_t message = heap_words(heap, STRING_CHARS, WORDS(0xde00d83d00e90041));
	uint64_t frame = heap_words(heap, STACK_FRAME_METHOD_ADDRESS, WORDS(code, 0));
	uint64_t earlier = heap_words(heap, STACK_TRACE_FRAMES, WORDS(add_array(heap, &frame, 1)));

	heap_put_u32(heap, message + STRING_LENGTH, 4);
	heap_put_u64(heap, exception + OBJECT_VTABLE, heap_words(heap, VTABLE_CLASS, WORDS(class)));
	heap_put_u64(heap, exception + EXCEPTION_MESSAGE, message);
	heap_put_u64(heap, exception + EXCEPTION_EARLIER_TRACES, add_array(heap, &earlier, 1));
	heap_put_u64(heap, exception + EXCEPTION_TRACE, add_array(heap, WORDS(code + 5, 1, 2)));
	hits[3] = (struct rec_probe){ .args = { exception },
				      .purpose = MONO_SITE_UNHANDLED_EXCEPTION };
	hits[4] = (struct rec_probe){ .args = { 0, 4, heap_text(heap, "* Assertion\n") },
				      .purpose = MONO_SITE_LOG };
}

void harness_prepare(void)
{
	cleanup(heap_freep) struct heap *heap = heap_new();
	uint64_t code = heap_alloc(heap, 2 * CODE_SIZE);
	uint64_t class = heap_mono_class(heap, "Shop", "Cart");

	add_code(heap, class, code);
	add_thread(heap, code);
	add_counters(heap);
	add_last_words(heap, class, code);

	struct adapter_reach reach = adapter_run(&subject, heap->pieces->bytes, heap->used);
	require(reach.steps >= 4 && reach.methods && reach.counters && reach.exported);
	harness_seed(heap->pieces->bytes, heap->used);
}

void harness_run(const uint8_t *data, size_t size)
{
	adapter_run(&subject, data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	(void)size_max;
	return harness_mutate_in_place(data, size, seed, HEAP_BASE);
}

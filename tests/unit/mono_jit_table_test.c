/* Reading Mono's tables of compiled code, by a scan and by probes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "heap.h"
#include "runtime/mono/jit_table.h"

#define MVID "0123ABCD-0123-4567-89AB-0123456789EF"
#define NAME "Shop.Cart:Add (int)"
#define TOKEN 0x06000007
#define CODE_SIZE 0x100
#define CODE(number) (0x40000000 + (number)*0x1000ULL)
#define INFO_SIZE 320
#define METHOD_FLAG (1U << JIT_HAS_ARCH_INFO)

/* A runtime loaded at HEAP_BASE, with one method and room for every domain. */
struct process {
	struct heap *heap;
	struct mono_build build;
	struct runtime runtime;
	struct jit_table table;
	uint64_t image, method, domains, domain_count;
};

static struct process *process_new(size_t domain_room)
{
	struct process *process = xzalloc(sizeof(*process));
	struct heap *heap = process->heap = heap_new();
	struct mono_build *build = &process->build;
	uint64_t class = heap_mono_class(heap, "Shop", "Cart"),
		 number = heap_type(heap, ELEMENT_I4, 0);
	uint64_t ops = heap_copy(heap, "\3\0\0\0ops", 7);
	uint64_t all_ops = heap_words(heap, 0, WORDS(0, ops));

	process->image = heap_alloc(heap, IMAGE_MVID + 8);
	process->method = heap_method(heap, class, "Add", WORDS(number));
	process->domains = heap_alloc(heap, 8 * domain_room);
	heap_put_u64(heap, process->image + IMAGE_ASSEMBLY_NAME, heap_text(heap, "shop"));
	heap_put_u64(heap, process->image + IMAGE_MVID, heap_text(heap, MVID));
	heap_put_u64(heap, class + CLASS_IMAGE, process->image);
	heap_put_u32(heap, process->method + METHOD_TOKEN, TOKEN);

	build->unwind_table = heap_words(heap, 0, WORDS(all_ops)) - HEAP_BASE;
	build->domain_list = heap_words(heap, 0, WORDS(process->domains)) - HEAP_BASE;
	build->domain_count = heap_words(heap, 0, WORDS(domain_room)) - HEAP_BASE;
	process->runtime = (struct runtime){ .build = &build->common, .base = HEAP_BASE };
	jit_table_init(&process->runtime, &process->table);
	return process;
}

static void process_free(struct process *process)
{
	jit_table_deinit(&process->table);
	heap_free(process->heap);
	free(process);
}
DEFINE_CLEANUP(struct process *, process_free)

static uint64_t make_info(struct process *process, uint64_t start, uint32_t flags)
{
	struct heap *heap = process->heap;
	uint64_t info = heap_alloc(heap, INFO_SIZE);

	heap_put_u64(heap, info + JIT_INFO_METHOD, process->method);
	heap_put_u64(heap, info + JIT_INFO_CODE, start);
	heap_put_u32(heap, info + JIT_INFO_UNWIND_INDEX, 1);
	heap_put_u32(heap, info + JIT_INFO_CODE_SIZE, CODE_SIZE);
	heap_put_u32(heap, info + JIT_INFO_FLAGS, flags);
	return info;
}

/* It has two clauses, generic info, three try holes, an epilog, and 40 bytes of sequence points. */
static uint64_t make_rich_info(struct process *process, uint64_t start)
{
	const uint8_t points[2 + 40] = { 40 << 2 | 3, 1, 'p' };
	struct heap *heap = process->heap;
	uint64_t info =
		make_info(process, start,
			  2 | 1U << JIT_HAS_GENERIC_INFO | 1U << JIT_HAS_TRY_HOLES | METHOD_FLAG);
	uint64_t holes = info + JIT_INFO_CLAUSES + 2 * CLAUSE_SIZE + GENERIC_INFO_SIZE;
	uint64_t arch = holes + TRY_HOLES_HEAD_SIZE + 3 * TRY_HOLE_SIZE;

	heap_put(heap, holes, 3, 2);
	heap_put_u32(heap, arch + ARCH_INFO_EPILOG_SIZE, 9);
	heap_put_u64(heap, info + JIT_INFO_SEQ_POINTS, heap_copy(heap, points, sizeof(points)));
	return info;
}

static uint64_t make_chunk(struct process *process, const uint64_t *infos, size_t count)
{
	uint64_t chunk = heap_words(process->heap, JIT_CHUNK_ENTRIES, infos, count);

	heap_put_u32(process->heap, chunk + JIT_CHUNK_COUNT, count);
	return chunk;
}

static uint64_t add_domain(struct process *process, const uint64_t *chunks, size_t count)
{
	struct heap *heap = process->heap;
	uint64_t list = heap_words(heap, JIT_TABLE_CHUNKS, chunks, count);
	uint64_t domain = heap_words(heap, DOMAIN_JIT_TABLE, WORDS(list));

	heap_put_u32(heap, list + JIT_TABLE_CHUNK_COUNT, count);
	heap_put_u64(heap, process->domains + 8 * process->domain_count++, domain);
	return domain;
}

static uint64_t add_code(struct process *process, const uint64_t *infos, size_t count)
{
	uint64_t chunk = make_chunk(process, infos, count);

	return add_domain(process, &chunk, 1);
}

static const struct mono_code *find(struct process *process, uint64_t address)
{
	return jit_table_find(&process->table, address, process->heap->memory);
}

/* The probe's copy lacks the byte at `hole`, unless that is 0. */
static void probe(struct process *process, enum mono_site site, uint64_t domain, uint64_t info,
		  uint64_t hole)
{
	struct rec_probe hit = { .args = { domain, info }, .purpose = site };

	jit_table_update(&process->table, &hit,
			 heap_without(process->heap, hole ?: HEAP_BASE, !!hole));
}

static void test_a_method_is_read_whole(void **state)
{
	cleanup(process_freep) struct process *process = process_new(2);

	(void)state;
	add_code(process, WORDS(make_rich_info(process, CODE(1))));
	assert_true(jit_table_scan(&process->table, process->heap->memory));
	assert_null(find(process, CODE(1) - 1));
	assert_null(find(process, CODE(1) + CODE_SIZE));

	const struct mono_code *code = find(process, CODE(1) + CODE_SIZE - 1);
	assert_int_equal(code->start, CODE(1));
	assert_int_equal(code->kind, MONO_CODE_METHOD);
	assert_string_equal(code->name, NAME);
	assert_string_equal(code->assembly, "shop");
	assert_string_equal(code->mvid, MVID);
	assert_int_equal(code->token, TOKEN);
	assert_int_equal(code->unwind_size, 3);
	assert_memory_equal(code->unwind_ops, "ops", 3);
	assert_int_equal(code->epilog_size, 9);
	assert_int_equal(code->seq_points_size, 40);
	assert_int_equal(code->seq_points[0], 'p');
	assert_true(code->seq_points_have_debug_data);
}

static void test_trampolines_are_named_and_other_entries_skipped(void **state)
{
	cleanup(process_freep) struct process *process = process_new(2);
	struct heap *heap = process->heap;
	uint64_t named = make_info(process, CODE(1), 1U << JIT_IS_TRAMPOLINE);
	uint64_t jump = make_info(process, CODE(2), 0);
	uint64_t removed = make_info(process, CODE(3), METHOD_FLAG);
	uint64_t aot = make_info(process, CODE(4), 1U << JIT_FROM_AOT);
	uint64_t interpreted = make_info(process, CODE(5), 1U << JIT_IS_INTERPRETED);
	uint64_t name = heap_text(heap, "throw");

	(void)state;
	heap_put_u64(heap, named + JIT_INFO_METHOD, heap_words(heap, TRAMP_INFO_NAME, WORDS(name)));
	heap_put_u32(heap, jump + JIT_INFO_CODE_SIZE, 16);
	heap_put_u64(heap, removed + JIT_INFO_METHOD, 0);
	add_code(process, WORDS(named, removed, aot));
	add_code(process, WORDS(interpreted, jump));
	assert_true(jit_table_scan(&process->table, heap->memory));
	assert_int_equal(process->table.map.count, 2);
	assert_int_equal(find(process, CODE(1))->kind, MONO_CODE_TRAMPOLINE);
	assert_string_equal(find(process, CODE(1))->name, "throw");
	assert_int_equal(find(process, CODE(1))->unwind_size, 3);
	assert_string_equal(find(process, CODE(2))->name, "jump_trampoline");
	assert_null(find(process, CODE(2))->unwind_ops);
}

static void test_a_wrapper_has_no_token_and_a_bad_mvid_is_left_out(void **state)
{
	cleanup(process_freep) struct process *process = process_new(1);
	struct heap *heap = process->heap;
	uint64_t info = make_info(process, CODE(1), METHOD_FLAG);

	(void)state;
	heap_put_u32(heap, process->method + METHOD_FLAGS,
		     MONO_WRAPPER_ALLOC << METHOD_WRAPPER_SHIFT);
	probe(process, MONO_SITE_CODE_ADDED, 1, info, 0);
	assert_int_equal(find(process, CODE(1))->kind, MONO_CODE_WRAPPER);
	assert_int_equal(find(process, CODE(1))->token, 0);

	heap_put_u64(heap, process->image + IMAGE_MVID, heap_text(heap, MVID "/.."));
	probe(process, MONO_SITE_CODE_ADDED, 1, info, 0);
	assert_null(find(process, CODE(1))->mvid);
}

static void test_probes_add_and_remove_code(void **state)
{
	cleanup(process_freep) struct process *process = process_new(1);
	uint64_t infos[4];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(infos); i++) {
		infos[i] = make_info(process, CODE(i), METHOD_FLAG);
		probe(process, MONO_SITE_CODE_ADDED, 1 + i % 2, infos[i], 0);
	}
	probe(process, MONO_SITE_CODE_REMOVED, 1, infos[0], 0);
	assert_int_equal(process->table.map.count, 3);
	probe(process, MONO_SITE_DOMAIN_FREED, 2, 0, 0);
	assert_int_equal(process->table.map.count, 1);

	/* The first domain is the root, whose code outlives it. */
	probe(process, MONO_SITE_DOMAIN_FREED, 1, 0, 0);
	assert_string_equal(find(process, CODE(2))->name, NAME);
}

static void test_files_supply_a_name_that_a_probe_missed(void **state)
{
	cleanup(process_freep) struct process *process = process_new(1);
	cleanup(pieces_freep) struct pieces *files = pieces_new();
	uint64_t name = heap_text(process->heap, "Add");

	(void)state;
	heap_put_u64(process->heap, process->method + METHOD_NAME, name);
	probe(process, MONO_SITE_CODE_ADDED, 1, make_info(process, CODE(1), METHOD_FLAG), name);
	probe(process, MONO_SITE_CODE_ADDED, 1, make_info(process, CODE(2), METHOD_FLAG), name);
	assert_null(jit_table_find(&process->table, CODE(1), &files->memory)->name);
	pieces_add(files, name, "Add", 4);
	assert_string_equal(jit_table_find(&process->table, CODE(2), &files->memory)->name, NAME);
}

static void test_a_cut_scan_says_so_and_keeps_what_is_known(void **state)
{
	cleanup(process_freep) struct process *process = process_new(1);
	uint64_t known = make_info(process, CODE(1), METHOD_FLAG);
	uint64_t chunk = make_chunk(process, WORDS(known));

	(void)state;
	add_domain(process, WORDS(chunk, 8));
	probe(process, MONO_SITE_CODE_ADDED, 1, known, 0);

	cleanup(pieces_freep) struct pieces *cut =
		heap_without(process->heap, process->method, METHOD_SIZE);
	assert_false(jit_table_scan(&process->table, &cut->memory));
	assert_string_equal(find(process, CODE(1))->name, NAME);
}

/* Counts reads, and has nothing left once `left` is 0. */
struct rationed {
	struct memory memory;
	struct memory *source;
	size_t left;
};

static size_t rationed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	struct rationed *rationed = (struct rationed *)memory;

	if (!rationed->left)
		return 0;
	rationed->left--;
	return rationed->source->read(rationed->source, address, buffer, size);
}

static void test_the_caps_of_a_scan_do_not_multiply(void **state)
{
	cleanup(process_freep) struct process *process = process_new(DOMAINS_MAX);
	cleanup(freep) uint64_t *null_chunks = xzalloc(JIT_CHUNKS_MAX * sizeof(*null_chunks));
	uint64_t domain = add_domain(process, null_chunks, JIT_CHUNKS_MAX);
	struct rationed memory = { { .read = rationed_read }, process->heap->memory, 4000000 };

	(void)state;
	for (uint64_t i = 0; i < DOMAINS_MAX; i++)
		heap_put_u64(process->heap, process->domains + 8 * i, domain);
	assert_false(jit_table_scan(&process->table, &memory.memory));
	assert_true(memory.left > 0);
}

static void test_damaged_heaps_give_consistent_code(void **state)
{
	cleanup(process_freep) struct process *process = process_new(1);
	uint64_t first = make_rich_info(process, CODE(0)),
		 second = make_rich_info(process, CODE(1));
	struct fuzz fuzz = { .state = 1 };
	unsigned whole = 0, found = 0;

	(void)state;
	add_code(process, WORDS(first, second));
	for (int round = 0; round < 2000; round++) {
		cleanup(pieces_freep) struct pieces *damaged = heap_damaged(process->heap, &fuzz);
		struct rec_probe hit = { .args = { 1, first }, .purpose = MONO_SITE_CODE_ADDED };
		uint64_t address = CODE(round % 2);

		whole += jit_table_scan(&process->table, &damaged->memory);
		jit_table_update(&process->table, &hit, heap_damaged(process->heap, &fuzz));

		const struct mono_code *code =
			jit_table_find(&process->table, address, &damaged->memory);
		if (!code)
			continue;
		assert_true(address - code->start < code->size);
		assert_in_range(code->unwind_size, !!code->unwind_ops,
				code->unwind_ops ? UNWIND_OPS_MAX : 0);
		assert_int_equal(!code->seq_points, !code->seq_points_size);
		found++;
	}
	assert_in_range(whole, 100, 1900);
	assert_true(found > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_method_is_read_whole),
		cmocka_unit_test(test_trampolines_are_named_and_other_entries_skipped),
		cmocka_unit_test(test_a_wrapper_has_no_token_and_a_bad_mvid_is_left_out),
		cmocka_unit_test(test_probes_add_and_remove_code),
		cmocka_unit_test(test_files_supply_a_name_that_a_probe_missed),
		cmocka_unit_test(test_a_cut_scan_says_so_and_keeps_what_is_known),
		cmocka_unit_test(test_the_caps_of_a_scan_do_not_multiply),
		cmocka_unit_test(test_damaged_heaps_give_consistent_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

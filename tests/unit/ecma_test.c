/* Assemblies, their metadata and their signatures. */
#include <errno.h>

#include "ecma/resolve.h"
#include "ecma/signature.h"
#include "fixture.h"
#include "fuzz.h"

#define CURSOR(...) \
	cursor_make((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static uint32_t decode_uint(struct cursor cursor)
{
	uint32_t value = blob_uint(&cursor);

	return cursor.failed || cursor_left(&cursor) ? UINT32_MAX : value;
}

static int32_t decode_int(struct cursor cursor)
{
	return blob_int(&cursor);
}

/* The examples in ECMA-335 II.23.2. */
static void compressed_integers(void **state)
{
	(void)state;
	assert_int_equal(decode_uint(CURSOR(0x7f)), 0x7f);
	assert_int_equal(decode_uint(CURSOR(0xae, 0x57)), 0x2e57);
	assert_int_equal(decode_uint(CURSOR(0xdf, 0xff, 0xff, 0xff)), 0x1fffffff);
	assert_int_equal(decode_uint(CURSOR(0xc0, 0x00)), UINT32_MAX);
	assert_int_equal(decode_uint(CURSOR(0xe0, 0x00, 0x00, 0x00)), UINT32_MAX);
	assert_int_equal(decode_int(CURSOR(0x06)), 3);
	assert_int_equal(decode_int(CURSOR(0x7b)), -3);
	assert_int_equal(decode_int(CURSOR(0x80, 0x01)), -8192);
	assert_int_equal(decode_int(CURSOR(0xc0, 0x00, 0x00, 0x01)), -268435456);
}

static void other_files_are_refused(void **state)
{
	static const uint8_t elf[128] = "\177ELF";
	static const uint8_t dos[128] = "MZ";
	struct assembly *assembly;

	(void)state;
	assert_int_equal(assembly_open(NULL, 0, &assembly), -ENOEXEC);
	assert_int_equal(assembly_open(elf, sizeof(elf), &assembly), -ENOEXEC);
	assert_int_equal(assembly_open(dos, sizeof(dos), &assembly), -ENOEXEC);
}

static void endless_nesting_is_cut_off(void **state)
{
	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	uint8_t bytes[100000] = { 0, 0 };

	(void)state;
	memset(bytes + 2, ELEMENT_PTR, sizeof(bytes) - 3);
	bytes[sizeof(bytes) - 1] = ELEMENT_I4;

	struct cursor blob = cursor_make(bytes, sizeof(bytes));
	struct signature signature =
		signature_read(&(struct signature_scope){ .pool = &pool }, &blob);

	assert_int_equal(signature.result->element, ELEMENT_UNKNOWN);
}

static void identity_is_monos(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.exe");
	cleanup(fixture_unload) struct fixture expected =
		fixture_load(runtime, "Sample.exe.assembly");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);
	cleanup(freep) char *actual =
		xasprintf("%s\t%s\n", assembly_name(assembly), assembly_mvid(assembly));
	uint8_t id[PDB_ID_SIZE];

	assert_int_equal(strlen(actual), expected.size);
	assert_memory_equal(actual, expected.data, expected.size);
	assert_true(assembly_has_entry_point(assembly));
	assert_int_equal(assembly_pdb_id(assembly, id), -ENOENT);
}

static void library_has_no_entry_point(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file =
		fixture_load(runtime, "framework/mscorlib.dll");
	cleanup(assembly_freep) struct assembly *assembly = fixture_assembly(&file);

	assert_string_equal(assembly_name(assembly), "mscorlib");
	assert_false(assembly_has_entry_point(assembly));
}

/* Follows every reference from the methods. Returns the number of whole signatures. */
static unsigned walk_methods(const struct assembly *assembly)
{
	const struct metadata *metadata = assembly_metadata(assembly);
	unsigned whole = 0;

	for (uint32_t row = 1; row < 64; row++) {
		cleanup(type_pool_deinit) struct type_pool pool = { 0 };
		uint32_t method = token_make(TABLE_METHOD_DEF, row);
		uint32_t owner = metadata_method_owner(metadata, method);
		struct signature_scope scope = { .pool = &pool,
						 .assembly = assembly,
						 .method = method };
		struct cursor blob = metadata_cell_blob(metadata, method, METHOD_DEF_SIGNATURE);

		assert_true(!owner || metadata_has_row(metadata, owner));
		metadata_generic_param_name(metadata, owner, 0);
		metadata_is_value_type(metadata, owner);
		signature_type_of_token(&scope, token_make(TABLE_TYPE_SPEC, row));
		resolve_type_scope(assembly, token_make(TABLE_TYPE_REF, row));
		resolve_type(assembly, owner, assembly);
		resolve_method(assembly, token_make(TABLE_MEMBER_REF, row), assembly, owner);
		whole += signature_read(&scope, &blob).result->element != ELEMENT_UNKNOWN;
	}
	return whole;
}

static void damaged_assemblies(void **state)
{
	const char *runtime = fixture_require(state);
	cleanup(fixture_unload) struct fixture file = fixture_load(runtime, "Sample.exe");
	struct fuzz fuzz = { .state = 1 };
	unsigned refused = 0;
	unsigned whole = 0;

	for (int round = 0; round < 1000; round++) {
		size_t size;
		cleanup(freep) uint8_t *data = fuzz_mutate(&fuzz, file.data, file.size, &size);
		cleanup(assembly_freep) struct assembly *assembly = NULL;

		fuzz_damage(&fuzz, data, size, round % 100);
		if (assembly_open(data, size, &assembly)) {
			refused++;
			continue;
		}
		assert_int_equal(strlen(assembly_mvid(assembly)), GUID_TEXT_SIZE - 1);
		whole += walk_methods(assembly);
	}
	assert_true(refused && whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compressed_integers),
		cmocka_unit_test(other_files_are_refused),
		cmocka_unit_test(endless_nesting_is_cut_off),
		FIXTURE_TESTS(identity_is_monos),
		FIXTURE_TESTS(library_has_no_entry_point),
		FIXTURE_TESTS(damaged_assemblies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

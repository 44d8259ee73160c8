/* Assemblies, their signatures, and the two kinds of symbol file: portable PDB and MDB. */
#include "ecma/mdb.h"
#include "ecma/pdb.h"
#include "ecma/resolve.h"
#include "harness.h"
#include "runtime/mono/spelling.h"

#define ROWS_MAX 48

/* The assemblies that the symbol files among the seeds belong to. */
static struct assembly *of_pdb, *of_mdb;

void harness_prepare(void)
{
	struct fixture portable = fixture_load("mono-6.12", "portable/Sample.exe");
	struct fixture plain = fixture_load("mono-6.8", "Sample.exe");

	of_pdb = fixture_assembly(&portable);
	of_mdb = fixture_assembly(&plain);
	harness_seed(portable.data, portable.size);
	harness_seed(plain.data, plain.size);
	harness_seed_fixture("mono-6.12", "embedded/Sample.exe");
	harness_seed_fixture("mono-6.12", "portable/Sample.pdb");
	harness_seed_fixture("mono-6.8", "Sample.exe.mdb");
}

static int find_in_pdb(const void *pdb, uint32_t token, uint32_t il_offset, char **ret_file,
		       uint32_t *ret_line)
{
	return pdb_find_line(pdb, token, il_offset, ret_file, ret_line);
}

static int find_in_mdb(const void *mdb, uint32_t token, uint32_t il_offset, char **ret_file,
		       uint32_t *ret_line)
{
	return mdb_find_line(mdb, token, il_offset, ret_file, ret_line);
}

static void follow_row(const struct assembly *assembly, uint32_t row)
{
	const struct metadata *metadata = assembly_metadata(assembly);
	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	uint32_t token = token_make(TABLE_METHOD_DEF, row);
	uint32_t owner = metadata_method_owner(metadata, token);
	struct signature_scope scope = { .pool = &pool, .assembly = assembly, .method = token };
	struct cursor blob = metadata_cell_blob(metadata, token, METHOD_DEF_SIGNATURE);
	struct cursor instance = metadata_cell_blob(metadata, token_make(TABLE_METHOD_SPEC, row),
						    METHOD_SPEC_INSTANTIATION);
	struct mono_method method = { .name = metadata_cell_string(metadata, token,
								   METHOD_DEF_NAME) };

	require(!owner || metadata_has_row(metadata, owner));
	method.owner = signature_type_of_token(&scope, owner);
	method.arguments = signature_read_instantiation(&scope, &instance);
	scope.method_arguments = method.arguments;
	method.signature = signature_read(&scope, &blob);
	free(mono_spell_method(&method));
	free(mono_spell_signature("invoke", &method.signature));
	free(mono_spell_type(signature_type_of_token(&scope, token_make(TABLE_TYPE_SPEC, row))));

	metadata_is_value_type(metadata, owner);
	resolve_type_scope(assembly, token_make(TABLE_TYPE_REF, row));
	resolve_type(assembly, owner, assembly);
	resolve_type(assembly, token_make(TABLE_TYPE_REF, row), of_mdb);
	resolve_method(assembly, token_make(TABLE_MEMBER_REF, row), assembly, owner);
	resolve_method_by_name(assembly, owner, "Invoke");
}

void harness_run(const uint8_t *data, size_t size)
{
	cleanup(assembly_freep) struct assembly *assembly = NULL;
	cleanup(pdb_freep) struct pdb *pdb = NULL;
	cleanup(mdb_freep) struct mdb *mdb = NULL;
	uint8_t id[PDB_ID_SIZE];

	if (!mdb_open(data, size, assembly_mvid(of_mdb), &mdb))
		fixture_probe_lines(find_in_mdb, mdb);
	if (!pdb_open(data, size, of_pdb, &pdb))
		fixture_probe_lines(find_in_pdb, pdb);
	if (assembly_open(data, size, &assembly))
		return;

	require(strlen(assembly_mvid(assembly)) == GUID_TEXT_SIZE - 1);
	require(strlen(assembly_name(assembly) ?: "") < size);
	assembly_pdb_id(assembly, id);
	if (!pdb_open_embedded(assembly, &pdb))
		fixture_probe_lines(find_in_pdb, pdb);
	for (uint32_t row = 1; row <= ROWS_MAX; row++)
		follow_row(assembly, row);
}

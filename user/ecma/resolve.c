/* Linear searches, since a report needs few of them. Types are equal if their full names are. */
#include "ecma/resolve.h"

#include "ecma/signature.h"

#define NESTING_MAX 32
#define OVERLOADS_MAX 256

_Static_assert(TYPE_DEF_NAME == TYPE_REF_NAME && TYPE_DEF_NAMESPACE == TYPE_REF_NAMESPACE,
	       "both tables are read with one column number");

/* A row of some assembly. */
struct row {
	const struct metadata *metadata;
	uint32_t token;
};

static bool same_text(struct row a, unsigned a_column, struct row b, unsigned b_column)
{
	const char *a_text = metadata_cell_string(a.metadata, a.token, a_column);
	const char *b_text = metadata_cell_string(b.metadata, b.token, b_column);

	return a_text && b_text && !strcmp(a_text, b_text);
}

static bool same_class(struct row a, struct row b)
{
	for (unsigned depth = 0; a.token && b.token && depth < NESTING_MAX; depth++) {
		if (!same_text(a, TYPE_DEF_NAME, b, TYPE_DEF_NAME) ||
		    !same_text(a, TYPE_DEF_NAMESPACE, b, TYPE_DEF_NAMESPACE))
			return false;
		a.token = metadata_enclosing_type(a.metadata, a.token);
		b.token = metadata_enclosing_type(b.metadata, b.token);
	}
	return !a.token && !b.token;
}

static bool same_types(struct type_list a, struct type_list b);

static bool same_type(const struct type *a, const struct type *b)
{
	if (!a || !b)
		return a == b;
	if (a->element != b->element || a->element == ELEMENT_UNKNOWN || a->number != b->number)
		return false;
	if (a->element == ELEMENT_CLASS)
		return same_class((struct row){ assembly_metadata(a->assembly), a->token },
				  (struct row){ assembly_metadata(b->assembly), b->token });
	return same_type(a->inner, b->inner) && same_type(a->qualifier, b->qualifier) &&
	       same_types(a->arguments, b->arguments);
}

static bool same_types(struct type_list a, struct type_list b)
{
	for (uint32_t i = 0; i < a.count && i < b.count; i++)
		if (!same_type(a.items[i], b.items[i]))
			return false;
	return a.count == b.count;
}

static bool same_signature(const struct assembly *from, uint32_t member, const struct assembly *in,
			   uint32_t method)
{
	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	struct cursor a_blob =
		metadata_cell_blob(assembly_metadata(from), member, MEMBER_REF_SIGNATURE);
	struct cursor b_blob =
		metadata_cell_blob(assembly_metadata(in), method, METHOD_DEF_SIGNATURE);
	struct signature a = signature_read(
		&(struct signature_scope){ .pool = &pool, .assembly = from }, &a_blob);
	struct signature b =
		signature_read(&(struct signature_scope){ .pool = &pool, .assembly = in }, &b_blob);

	return a.flags == b.flags && a.generic_count == b.generic_count &&
	       same_type(a.result, b.result) && same_types(a.parameters, b.parameters);
}

const char *resolve_type_scope(const struct assembly *from, uint32_t type)
{
	const struct metadata *metadata = assembly_metadata(from);

	for (unsigned depth = 0; token_table(type) == TABLE_TYPE_REF && depth < NESTING_MAX;
	     depth++)
		type = metadata_cell(metadata, type, TYPE_REF_SCOPE);
	if (token_table(type) != TABLE_ASSEMBLY_REF)
		return NULL;
	return metadata_cell_string(metadata, type, ASSEMBLY_REF_NAME);
}

uint32_t resolve_type(const struct assembly *from, uint32_t type, const struct assembly *in)
{
	struct row wanted = { assembly_metadata(from), type };
	struct row row = { assembly_metadata(in), token_make(TABLE_TYPE_DEF, 1) };

	for (; metadata_has_row(row.metadata, row.token); row.token++)
		if (same_class(wanted, row))
			return row.token;
	return 0;
}

/* The next MethodDef of `owner` with that name, from `*position` in its list on; 0 at the end. */
static uint32_t next_named(const struct metadata *metadata, uint32_t owner, const char *name,
			   uint32_t *position)
{
	bool indirect = metadata->tables[TABLE_METHOD_PTR].rows;
	uint32_t end = metadata->tables[TABLE_METHOD_DEF].rows + 1;
	uint32_t next_list = metadata_cell(metadata, owner + 1, TYPE_DEF_METHOD_LIST);

	if (next_list && next_list < end)
		end = next_list;
	while (name && *position && *position < end) {
		uint32_t row = (*position)++;

		if (indirect)
			row = metadata_cell(metadata, token_make(TABLE_METHOD_PTR, row),
					    METHOD_PTR_METHOD);

		uint32_t method = token_make(TABLE_METHOD_DEF, row);
		const char *own_name = metadata_cell_string(metadata, method, METHOD_DEF_NAME);

		if (own_name && !strcmp(own_name, name))
			return method;
	}
	return 0;
}

uint32_t resolve_method(const struct assembly *from, uint32_t member, const struct assembly *in,
			uint32_t owner)
{
	const char *name = metadata_cell_string(assembly_metadata(from), member, MEMBER_REF_NAME);
	uint32_t position = metadata_cell(assembly_metadata(in), owner, TYPE_DEF_METHOD_LIST);

	for (unsigned tried = 0; tried < OVERLOADS_MAX; tried++) {
		uint32_t method = next_named(assembly_metadata(in), owner, name, &position);

		if (!method || same_signature(from, member, in, method))
			return method;
	}
	return 0;
}

uint32_t resolve_method_by_name(const struct assembly *in, uint32_t owner, const char *name)
{
	uint32_t position = metadata_cell(assembly_metadata(in), owner, TYPE_DEF_METHOD_LIST);

	return next_named(assembly_metadata(in), owner, name, &position);
}

#include "runtime/coreclr/names.h"

#include "base/strbuf.h"
#include "ecma/signature.h"

#define NESTING_MAX 64
#define RANK_MAX 32
#define GENERIC_PARAMETERS_MAX 256
#define ATTRIBUTES_MAX 65536 /* that are looked through for one method */
#define ATTRIBUTE_PROLOG 1
#define GLOBAL_TYPE_ROW 1 /* <Module> */

struct spelling {
	const struct metadata *metadata;
	struct strbuf text;
	bool failed;
};

static const char *const simple_names[] = {
	[ELEMENT_VOID] = "Void",     [ELEMENT_BOOLEAN] = "Boolean",
	[ELEMENT_CHAR] = "Char",     [ELEMENT_I1] = "SByte",
	[ELEMENT_U1] = "Byte",	     [ELEMENT_I2] = "Int16",
	[ELEMENT_U2] = "UInt16",     [ELEMENT_I4] = "Int32",
	[ELEMENT_U4] = "UInt32",     [ELEMENT_I8] = "Int64",
	[ELEMENT_U8] = "UInt64",     [ELEMENT_R4] = "Single",
	[ELEMENT_R8] = "Double",     [ELEMENT_STRING] = "String",
	[ELEMENT_I] = "IntPtr",	     [ELEMENT_U] = "UIntPtr",
	[ELEMENT_OBJECT] = "Object", [ELEMENT_TYPEDBYREF] = "TypedReference",
	[ELEMENT_FNPTR] = "",
};

static void spell(struct spelling *spelling, const char *text)
{
	spelling->failed |= !text;
	strbuf_add(&spelling->text, "%s", text ?: "");
}

static const char *type_name(const struct metadata *metadata, uint32_t type)
{
	return metadata_cell_string(metadata, type,
				    token_table(type) == TABLE_TYPE_DEF ? TYPE_DEF_NAME
									: TYPE_REF_NAME);
}

/* As Type.Name, which has no namespace and no type arguments. */
static void spell_type(struct spelling *spelling, const struct type *type)
{
	if (type->inner)
		spell_type(spelling, type->inner);
	switch (type->element) {
	case ELEMENT_CLASS:
		return spell(spelling, type_name(spelling->metadata, type->token));
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
		return spell(spelling, metadata_generic_param_name(spelling->metadata, type->token,
								   type->number));
	case ELEMENT_PTR:
		return spell(spelling, "*");
	case ELEMENT_BYREF:
		return spell(spelling, "&");
	case ELEMENT_SZARRAY:
		return spell(spelling, "[]");
	case ELEMENT_ARRAY:
		spell(spelling, type->number == 1 ? "[*" : "[");
		for (uint32_t i = 1; i < type->number && i < RANK_MAX; i++)
			spell(spelling, ",");
		return spell(spelling, "]");
	default:
		if (!type->inner)
			spell(spelling, type->element < ARRAY_SIZE(simple_names)
						? simple_names[type->element]
						: NULL);
	}
}

static void spell_owner(struct spelling *spelling, uint32_t type, unsigned depth)
{
	uint32_t enclosing = metadata_enclosing_type(spelling->metadata, type);
	const char *space = metadata_cell_string(spelling->metadata, type, TYPE_DEF_NAMESPACE);

	spelling->failed |= depth == NESTING_MAX;
	if (enclosing && !spelling->failed)
		spell_owner(spelling, enclosing, depth + 1);
	if (space && *space)
		strbuf_add(&spelling->text, "%s.", space);
	spell(spelling, type_name(spelling->metadata, type));
	spell(spelling, ".");
}

/* Where the rows that `owner` lists in that column end. */
static uint32_t list_end(const struct metadata *metadata, uint32_t owner, unsigned column,
			 enum table_id table)
{
	return metadata_has_row(metadata, owner + 1) ? metadata_cell(metadata, owner + 1, column)
						     : metadata->tables[table].rows + 1;
}

static void spell_parameters(struct spelling *spelling, uint32_t method,
			     struct type_list parameters)
{
	const struct metadata *metadata = spelling->metadata;
	uint32_t row = metadata_cell(metadata, method, METHOD_DEF_PARAM_LIST);
	uint32_t end = list_end(metadata, method, METHOD_DEF_PARAM_LIST, TABLE_PARAM);

	/* The result's row comes first, if it has one. */
	row += row < end && !metadata_cell(metadata, token_make(TABLE_PARAM, row), PARAM_SEQUENCE);
	spell(spelling, "(");
	for (uint32_t i = 0; i < parameters.count; i++) {
		uint32_t token = token_make(TABLE_PARAM, row);

		spell(spelling, i ? ", " : "");
		spell_type(spelling, parameters.items[i]);
		if (row < end && metadata_cell(metadata, token, PARAM_SEQUENCE) == i + 1) {
			spell(spelling, " ");
			spell(spelling, metadata_cell_string(metadata, token, PARAM_NAME));
			row++;
		}
	}
	spell(spelling, ")");
}

static void spell_method(struct spelling *spelling, const struct assembly *assembly,
			 uint32_t method)
{
	cleanup(type_pool_deinit) struct type_pool pool = { 0 };
	const struct metadata *metadata = spelling->metadata;
	struct signature_scope scope = { .pool = &pool, .assembly = assembly, .method = method };
	struct cursor blob = metadata_cell_blob(metadata, method, METHOD_DEF_SIGNATURE);
	struct signature signature = signature_read(&scope, &blob);
	uint32_t owner = metadata_method_owner(metadata, method);

	if (token_row(owner) != GLOBAL_TYPE_ROW)
		spell_owner(spelling, owner, 0);
	spell(spelling, metadata_cell_string(metadata, method, METHOD_DEF_NAME));
	spelling->failed |= blob.failed || signature.generic_count > GENERIC_PARAMETERS_MAX;
	for (uint32_t i = 0; i < signature.generic_count && !spelling->failed; i++) {
		spell(spelling, i ? "," : "[");
		spell(spelling, metadata_generic_param_name(metadata, method, i));
	}
	spell(spelling, signature.generic_count ? "]" : "");
	spell_parameters(spelling, method, signature.parameters);
}

/* The attribute's type, if its one argument is the nested type of that name; else NULL. */
static const char *attribute_naming(const struct metadata *metadata, uint32_t attribute,
				    const char *name)
{
	struct cursor value = metadata_cell_blob(metadata, attribute, CUSTOM_ATTRIBUTE_VALUE);
	uint32_t constructor = metadata_cell(metadata, attribute, CUSTOM_ATTRIBUTE_CONSTRUCTOR);
	bool has_prolog = cursor_u16(&value) == ATTRIBUTE_PROLOG;
	size_t size = blob_uint(&value), length = strlen(name);
	const uint8_t *text = cursor_bytes(&value, size);

	if (!has_prolog || !text || size <= length || text[size - length - 1] != '+' ||
	    memcmp(text + size - length, name, length) != 0)
		return NULL;
	return type_name(metadata, token_table(constructor) == TABLE_MEMBER_REF
					   ? metadata_cell(metadata, constructor, MEMBER_REF_CLASS)
					   : metadata_method_owner(metadata, constructor));
}

static uint32_t attribute_parent(const struct metadata *metadata, uint32_t row)
{
	return metadata_cell(metadata, token_make(TABLE_CUSTOM_ATTRIBUTE, row),
			     CUSTOM_ATTRIBUTE_PARENT);
}

/* The async method or iterator that the compiler made the type for; or 0. */
static uint32_t find_state_machine_origin(const struct metadata *metadata, uint32_t type,
					  bool *ret_is_iterator)
{
	const char *name = type_name(metadata, type) ?: "";
	uint32_t enclosing = *name == '<' ? metadata_enclosing_type(metadata, type) : 0;

	if (!enclosing)
		return 0;

	uint32_t first = metadata_cell(metadata, enclosing, TYPE_DEF_METHOD_LIST);
	uint32_t end = list_end(metadata, enclosing, TYPE_DEF_METHOD_LIST, TABLE_METHOD_DEF);
	uint32_t rows = metadata->tables[TABLE_CUSTOM_ATTRIBUTE].rows, low = 1, high = rows + 1;

	/* Attributes are sorted by their parent's row, and then by its table. */
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (token_row(attribute_parent(metadata, middle)) < first)
			low = middle + 1;
		else
			high = middle;
	}
	for (uint32_t row = low; row <= rows && row - low < ATTRIBUTES_MAX; row++) {
		uint32_t parent = attribute_parent(metadata, row);

		if (token_row(parent) >= end)
			break;

		const char *kind =
			attribute_naming(metadata, token_make(TABLE_CUSTOM_ATTRIBUTE, row), name);
		if (token_table(parent) == TABLE_METHOD_DEF && kind &&
		    strstr(kind, "StateMachineAttribute")) {
			*ret_is_iterator = strstr(kind, "Iterator");
			return parent;
		}
	}
	return 0;
}

char *clr_method_name(const struct assembly *assembly, uint32_t method)
{
	const struct metadata *metadata = assembly_metadata(assembly);
	struct spelling spelling = { .metadata = metadata };
	bool is_iterator = false;
	uint32_t origin = find_state_machine_origin(
		metadata, metadata_method_owner(metadata, method), &is_iterator);

	spell_method(&spelling, assembly, origin ?: method);
	if (is_iterator) {
		spell(&spelling, "+");
		spell(&spelling, metadata_cell_string(metadata, method, METHOD_DEF_NAME));
		spell(&spelling, "()");
	}
	return spelling.failed ? NULL
			       : xasprintf("%s%s", spelling.text.text,
					   spelling.text.overflowed ? "\u2026" : "");
}

/*
 * Method references in an AOT image. The top byte of the first value is the index of an assembly,
 * with a MethodDef's row below it, or else one of the marks listed here.
 */
#include "ecma/resolve.h"
#include "runtime/mono/aot_ref.h"

enum method_mark {
	MARK_FIRST = 240,
	MARK_LARGE_INDEX = 249,
	MARK_ARRAY,
	MARK_NO_TRAMPOLINE,
	MARK_WRAPPER,
	MARK_INSTANCE,
	MARK_TOKEN,
	MARK_ELSEWHERE,
};

enum array_method {
	ARRAY_NEW,
	ARRAY_NEW_WITH_BOUNDS,
	ARRAY_GET,
	ARRAY_ADDRESS,
	ARRAY_SET,
};

#define HAS_CLASS_ARGUMENTS 1
#define HAS_METHOD_ARGUMENTS 2

static const struct type_list no_arguments;

/* A generic method with no arguments is printed with its own parameters. */
static struct type_list own_parameters(const struct signature_scope *scope, uint32_t count)
{
	struct type_list list = type_list_new(scope->pool, &(struct cursor){ 0 }, count);

	for (uint32_t i = 0; list.count == count && i < count; i++)
		list.items[i] = type_new(scope->pool, ELEMENT_MVAR, .number = i,
					 .assembly = scope->assembly, .token = scope->method);
	return list;
}

struct mono_method aot_method_of_definition(const struct aot_decoder *decoder,
					    struct aot_dependency *home, uint32_t token,
					    const struct type *owner, struct type_list arguments)
{
	struct mono_method method = { .home = home, .token = home ? token : 0 };
	struct signature_scope scope = {
		.pool = decoder->pool,
		.assembly = aot_file_assembly(decoder->file, home),
		.method = token,
		.class_arguments = owner ? owner->arguments : no_arguments,
		.method_arguments = arguments,
	};

	if (!scope.assembly)
		return method;

	const struct metadata *metadata = assembly_metadata(scope.assembly);
	struct cursor blob = metadata_cell_blob(metadata, token, METHOD_DEF_SIGNATURE);

	method.owner =
		owner ?: signature_type_of_token(&scope, metadata_method_owner(metadata, token));
	method.name = metadata_cell_string(metadata, token, METHOD_DEF_NAME);
	method.signature = signature_read(&scope, &blob);
	method.arguments = arguments.count ? arguments
					   : own_parameters(&scope, method.signature.generic_count);
	return method;
}

/* A MemberRef has all that the name needs; only the token takes the defining assembly. */
static struct mono_method method_of_member(const struct aot_decoder *decoder,
					   const struct assembly *assembly, uint32_t member,
					   struct type_list arguments)
{
	const struct metadata *metadata = assembly_metadata(assembly);
	struct signature_scope scope = { .pool = decoder->pool, .assembly = assembly };
	struct cursor blob = metadata_cell_blob(metadata, member, MEMBER_REF_SIGNATURE);
	struct mono_method method = {
		.owner = signature_type_of_token(&scope,
						 metadata_cell(metadata, member, MEMBER_REF_CLASS)),
		.name = metadata_cell_string(metadata, member, MEMBER_REF_NAME),
		.arguments = arguments,
	};
	uint32_t owner;

	scope.class_arguments = method.owner->arguments;
	scope.method_arguments = arguments;
	method.signature = signature_read(&scope, &blob);
	method.home = aot_class_definition(decoder, method.owner, &owner);
	if (method.home)
		method.token = resolve_method(assembly, member, method.home->assembly, owner);
	return method;
}

/* The token by which some assembly's IL calls the method. */
static struct mono_method read_token(const struct aot_decoder *decoder, struct cursor *ref)
{
	struct aot_dependency *caller = aot_file_dependency(decoder->file, aot_value(ref));
	const struct assembly *assembly = aot_file_assembly(decoder->file, caller);
	uint32_t token = aot_value(ref);
	struct type_list arguments = no_arguments;

	if (assembly && token_table(token) == TABLE_METHOD_SPEC) {
		const struct metadata *metadata = assembly_metadata(assembly);
		struct signature_scope scope = { .pool = decoder->pool, .assembly = assembly };
		struct cursor blob = metadata_cell_blob(metadata, token, METHOD_SPEC_INSTANTIATION);

		arguments = signature_read_instantiation(&scope, &blob);
		token = metadata_cell(metadata, token, METHOD_SPEC_METHOD);
	}
	if (token_table(token) == TABLE_METHOD_DEF)
		return aot_method_of_definition(decoder, caller, token, NULL, arguments);
	if (assembly && token_table(token) == TABLE_MEMBER_REF)
		return method_of_member(decoder, assembly, token, arguments);
	return (struct mono_method){ 0 };
}

static struct mono_method read_instance(const struct aot_decoder *decoder, struct cursor *ref)
{
	const struct type *owner = aot_read_class(decoder, ref);
	struct aot_dependency *home = aot_file_dependency(decoder->file, aot_value(ref));
	uint32_t token = token_make(TABLE_METHOD_DEF, aot_value(ref));
	uint32_t flags = aot_value(ref);
	struct type_list arguments = no_arguments;

	if (flags & HAS_CLASS_ARGUMENTS)
		aot_value(ref); /* the owner has them too */
	if (flags & HAS_METHOD_ARGUMENTS)
		arguments = aot_read_arguments_at(decoder, aot_value(ref));
	return aot_method_of_definition(decoder, home, token, owner, arguments);
}

/* The methods that the runtime gives every array class. */
static struct mono_method read_array_method(const struct aot_decoder *decoder, struct cursor *ref)
{
	static const char *const names[] = { ".ctor", ".ctor", "Get", "Address", "Set" };
	const struct type *array = aot_read_class(decoder, ref);
	uint32_t which = aot_value(ref);

	if (which >= ARRAY_SIZE(names) ||
	    (array->element != ELEMENT_ARRAY && array->element != ELEMENT_SZARRAY))
		return (struct mono_method){ 0 };

	uint32_t indexes = (array->number ?: 1) * (which == ARRAY_NEW_WITH_BOUNDS ? 2 : 1);
	struct mono_method method = { .owner = array, .name = names[which] };
	struct type_list parameters =
		type_list_new(decoder->pool, ref, indexes + (which == ARRAY_SET));

	for (uint32_t i = 0; i < parameters.count; i++)
		parameters.items[i] =
			i < indexes ? type_new(decoder->pool, ELEMENT_I4) : array->inner;
	method.signature =
		(struct signature){ .flags = SIGNATURE_HAS_THIS, .parameters = parameters };
	if (which == ARRAY_GET)
		method.signature.result = array->inner;
	else if (which == ARRAY_ADDRESS)
		method.signature.result =
			type_new(decoder->pool, ELEMENT_BYREF, .inner = array->inner);
	else
		method.signature.result = type_new(decoder->pool, ELEMENT_VOID);
	return method;
}

static struct mono_method read_marked(const struct aot_decoder *decoder, struct cursor *ref)
{
	uint32_t value = aot_value(ref);
	uint32_t index = value >> 24;

	switch (index) {
	case MARK_NO_TRAMPOLINE:
		return aot_read_method(decoder, ref);
	case MARK_WRAPPER:
		return aot_read_wrapper(decoder, ref);
	case MARK_ARRAY:
		return read_array_method(decoder, ref);
	case MARK_INSTANCE:
		return read_instance(decoder, ref);
	case MARK_TOKEN:
		return read_token(decoder, ref);
	case MARK_ELSEWHERE: {
		struct cursor shared =
			aot_file_at(decoder->file, decoder->file->info.blob + aot_value(ref));

		return aot_read_method(decoder, &shared);
	}
	case MARK_LARGE_INDEX:
		index = aot_value(ref);
		value = aot_value(ref);
		break;
	default:
		if (index >= MARK_FIRST)
			ref->failed = true;
	}
	return aot_method_of_definition(decoder, aot_file_dependency(decoder->file, index),
					token_make(TABLE_METHOD_DEF, value), NULL, no_arguments);
}

struct mono_method aot_read_method(const struct aot_decoder *decoder, struct cursor *ref)
{
	if (!type_pool_enter(decoder->pool, ref))
		return (struct mono_method){ 0 };

	struct mono_method method = read_marked(decoder, ref);

	type_pool_leave(decoder->pool);
	return ref->failed ? (struct mono_method){ 0 } : method;
}

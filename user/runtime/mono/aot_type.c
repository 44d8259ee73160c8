/*
 * Classes and types in an AOT image. A class is a token of some assembly or is built from other
 * classes; a type, as in a signature, is close to ECMA-335's form but holds class references.
 */
#include "ecma/resolve.h"
#include "runtime/mono/aot_ref.h"

enum class_form {
	CLASS_TYPE_DEF_IN_FIRST = 1,
	CLASS_TYPE_DEF,
	CLASS_TYPE_SPEC,
	CLASS_INSTANCE,
	CLASS_PARAMETER,
	CLASS_ARRAY,
	CLASS_ELSEWHERE,
	CLASS_POINTER,
};

#define MODIFIERS_MAX 64
/* A search by name is charged to the pool, which so caps how many one reference can cause. */
#define SEARCH_COST_BYTES (32U << 10)

static const struct type *read_type(const struct aot_decoder *decoder, struct cursor *ref);

static const struct type *type_of_token(const struct aot_decoder *decoder, uint32_t dependency,
					uint32_t token)
{
	struct signature_scope scope = {
		.pool = decoder->pool,
		.assembly = aot_file_assembly(decoder->file,
					      aot_file_dependency(decoder->file, dependency)),
	};

	return signature_type_of_token(&scope, token);
}

static struct type_list read_arguments(const struct aot_decoder *decoder, struct cursor *ref)
{
	struct type_list list = type_list_new(decoder->pool, ref, aot_value(ref));

	for (uint32_t i = 0; i < list.count; i++)
		list.items[i] = aot_read_class(decoder, ref);
	return list;
}

struct type_list aot_read_arguments_at(const struct aot_decoder *decoder, uint32_t offset)
{
	struct cursor ref = aot_file_at(decoder->file, decoder->file->info.blob + offset);

	return read_arguments(decoder, &ref);
}

/* A parameter that shared code has narrowed, such as T_REF. */
static const struct type *read_shared_parameter(const struct aot_decoder *decoder,
						struct cursor *ref)
{
	const struct type *constraint = read_type(decoder, ref);
	struct type parameter = *aot_read_class(decoder, ref);

	if (parameter.element != ELEMENT_VAR && parameter.element != ELEMENT_MVAR)
		return type_unknown();
	/* The class that stands for "any value type" does not matter. */
	parameter.qualifier = constraint->element == ELEMENT_CLASS
				      ? type_new(decoder->pool, ELEMENT_VALUETYPE)
				      : constraint;
	return type_pool_copy(decoder->pool, &parameter, sizeof(parameter));
}

static const struct type *read_parameter(const struct aot_decoder *decoder, struct cursor *ref)
{
	if (aot_value(ref))
		return read_shared_parameter(decoder, ref);

	struct type parameter = { .element = aot_value(ref) };

	parameter.number = aot_value(ref);
	if (parameter.element != ELEMENT_VAR && parameter.element != ELEMENT_MVAR)
		ref->failed = true;

	bool has_owner = aot_value(ref);

	if (has_owner && aot_value(ref)) {
		struct mono_method owner = aot_read_method(decoder, ref);

		parameter.assembly = aot_file_assembly(decoder->file, owner.home);
		parameter.token = owner.token;
	} else if (has_owner) {
		struct aot_dependency *home = aot_class_definition(
			decoder, aot_read_class(decoder, ref), &parameter.token);

		parameter.assembly = aot_file_assembly(decoder->file, home);
	}
	if (has_owner && (!parameter.assembly || !parameter.token))
		return type_unknown();
	return type_pool_copy(decoder->pool, &parameter, sizeof(parameter));
}

static const struct type *read_class_form(const struct aot_decoder *decoder, struct cursor *ref)
{
	switch (aot_value(ref)) {
	case CLASS_TYPE_DEF_IN_FIRST:
		return type_of_token(decoder, 0, token_make(TABLE_TYPE_DEF, aot_value(ref)));
	case CLASS_TYPE_DEF: {
		uint32_t token = token_make(TABLE_TYPE_DEF, aot_value(ref));

		return type_of_token(decoder, aot_value(ref), token);
	}
	case CLASS_TYPE_SPEC:
		return type_of_token(decoder, decoder->file->own, aot_value(ref));
	case CLASS_INSTANCE: {
		const struct type *generic = aot_read_class(decoder, ref);
		struct type_list arguments = aot_read_arguments_at(decoder, aot_value(ref));

		return type_new(decoder->pool, ELEMENT_GENERICINST, .inner = generic,
				.arguments = arguments);
	}
	case CLASS_PARAMETER:
		return read_parameter(decoder, ref);
	case CLASS_ARRAY: {
		uint32_t rank = aot_value(ref);
		const struct type *element = aot_read_class(decoder, ref);

		return type_new(decoder->pool, ELEMENT_ARRAY, .inner = element, .number = rank);
	}
	case CLASS_ELSEWHERE: {
		struct cursor shared =
			aot_file_at(decoder->file, decoder->file->info.blob + aot_value(ref));

		return aot_read_class(decoder, &shared);
	}
	case CLASS_POINTER:
		return read_type(decoder, ref);
	default:
		ref->failed = true;
		return type_unknown();
	}
}

const struct type *aot_read_class(const struct aot_decoder *decoder, struct cursor *ref)
{
	if (!type_pool_enter(decoder->pool, ref))
		return type_unknown();

	const struct type *type = read_class_form(decoder, ref);

	type_pool_leave(decoder->pool);
	return ref->failed ? type_unknown() : type;
}

/* `count` modifiers, the innermost first, and then the type that they modify. */
static const struct type *read_modified(const struct aot_decoder *decoder, struct cursor *ref)
{
	struct type modifiers[MODIFIERS_MAX];
	uint32_t count = aot_value(ref);

	if (count > MODIFIERS_MAX) {
		ref->failed = true;
		return type_unknown();
	}
	for (uint32_t i = 0; i < count; i++) {
		modifiers[i] = (struct type){ .element = aot_value(ref) ? ELEMENT_CMOD_REQD
									: ELEMENT_CMOD_OPT };
		modifiers[i].qualifier = read_type(decoder, ref);
	}

	const struct type *type = read_type(decoder, ref);

	for (uint32_t i = 0; i < count; i++) {
		modifiers[i].inner = type;
		type = type_pool_copy(decoder->pool, &modifiers[i], sizeof(modifiers[i]));
	}
	return type;
}

static void read_array_shape(struct cursor *ref, struct type *array)
{
	array->number = aot_value(ref);
	/* The sizes, and then the lower bounds. */
	for (int list = 0; list < 2; list++)
		for (uint32_t count = aot_value(ref); count && !ref->failed; count--)
			aot_value(ref);
}

static const struct type *read_element(const struct aot_decoder *decoder, struct cursor *ref)
{
	struct type type = { .element = cursor_u8(ref) };

	switch (type.element) {
	case ELEMENT_SENTINEL:
	case ELEMENT_PINNED:
		return read_type(decoder, ref);
	case ELEMENT_CMOD_REQD:
		return read_modified(decoder, ref);
	case ELEMENT_CLASS:
	case ELEMENT_VALUETYPE:
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
		return aot_read_class(decoder, ref);
	case ELEMENT_PTR:
	case ELEMENT_BYREF:
		type.inner = read_type(decoder, ref);
		break;
	case ELEMENT_SZARRAY:
		type.inner = aot_read_class(decoder, ref);
		break;
	case ELEMENT_ARRAY:
		type.inner = aot_read_class(decoder, ref);
		read_array_shape(ref, &type);
		break;
	case ELEMENT_GENERICINST:
		type.inner = aot_read_class(decoder, ref);
		type.arguments = read_arguments(decoder, ref);
		break;
	default:
		if (!element_is_simple(type.element))
			ref->failed = true;
	}
	return type_pool_copy(decoder->pool, &type, sizeof(type));
}

static const struct type *read_type(const struct aot_decoder *decoder, struct cursor *ref)
{
	if (!type_pool_enter(decoder->pool, ref))
		return type_unknown();

	const struct type *type = read_element(decoder, ref);

	type_pool_leave(decoder->pool);
	return ref->failed ? type_unknown() : type;
}

struct signature aot_read_signature(const struct aot_decoder *decoder, struct cursor *ref)
{
	struct signature signature = { .flags = cursor_u8(ref) };

	if (signature.flags & SIGNATURE_GENERIC)
		signature.generic_count = aot_value(ref);
	signature.parameters = type_list_new(decoder->pool, ref, aot_value(ref));
	signature.result = read_type(decoder, ref);
	for (uint32_t i = 0; i < signature.parameters.count; i++)
		signature.parameters.items[i] = read_type(decoder, ref);
	return signature;
}

static uint32_t find_in(const struct aot_decoder *decoder, struct aot_dependency *dependency,
			const struct type *type)
{
	const struct assembly *assembly = aot_file_assembly(decoder->file, dependency);

	return assembly ? resolve_type(type->assembly, type->token, assembly) : 0;
}

/*
 * A facade such as netstandard forwards its types and is not among the image's dependencies, but
 * the defining assembly is. So a type is also found if exactly one of them has it.
 */
static struct aot_dependency *find_forwarded(const struct aot_decoder *decoder,
					     const struct type *type, uint32_t *ret_token)
{
	struct aot_dependency *home = NULL;
	uint32_t token = 0;

	for (size_t i = 0; i < decoder->file->dependencies.count; i++) {
		struct aot_dependency *dependency = aot_file_dependency(decoder->file, i);

		if (!aot_file_assembly(decoder->file, dependency))
			return NULL;

		uint32_t found = dependency->assembly == type->assembly
					 ? 0
					 : find_in(decoder, dependency, type);

		if (found && home)
			return NULL;
		if (found) {
			home = dependency;
			token = found;
		}
	}
	if (home)
		*ret_token = token;
	return home;
}

struct aot_dependency *aot_class_definition(const struct aot_decoder *decoder,
					    const struct type *type, uint32_t *ret_token)
{
	if (type->element == ELEMENT_GENERICINST)
		type = type->inner;
	if (type->element != ELEMENT_CLASS)
		return NULL;

	bool is_definition = token_table(type->token) == TABLE_TYPE_DEF;
	const char *scope = resolve_type_scope(type->assembly, type->token);

	if (scope)
		decoder->pool->bytes += SEARCH_COST_BYTES;

	for (size_t i = 0; i < decoder->file->dependencies.count; i++) {
		struct aot_dependency *dependency = aot_file_dependency(decoder->file, i);
		uint32_t token = 0;

		if (is_definition && dependency->assembly == type->assembly)
			token = type->token;
		else if (scope && !strcmp(scope, dependency->name))
			token = find_in(decoder, dependency, type);
		if (token) {
			*ret_token = token;
			return dependency;
		}
	}
	return scope ? find_forwarded(decoder, type, ret_token) : NULL;
}

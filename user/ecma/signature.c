/* A recursive reader of signature blobs. The pool's caps end cycles through TypeSpecs. */
#include "ecma/signature.h"

#define POOL_BYTES_MAX (512U << 10)
#define POOL_DEPTH_MAX 64
#define LIST_MAX 1024
/* Every step is charged, so that work which allocates nothing is capped too. */
#define STEP_BYTES 16

static const struct type *read_type(const struct signature_scope *scope, struct cursor *blob);

void type_pool_deinit(struct type_pool *pool)
{
	vec_foreach(block, &pool->blocks)
		free(*block);
	vec_deinit(&pool->blocks);
}

bool type_pool_enter(struct type_pool *pool, struct cursor *cursor)
{
	if (pool->depth >= POOL_DEPTH_MAX || pool->bytes >= POOL_BYTES_MAX)
		cursor->failed = true;
	if (cursor->failed)
		return false;
	pool->bytes += STEP_BYTES;
	pool->depth++;
	return true;
}

void type_pool_leave(struct type_pool *pool)
{
	pool->depth--;
}

static void *pool_alloc(struct type_pool *pool, size_t size)
{
	void *block = xzalloc(size);

	vec_push(&pool->blocks, block);
	pool->bytes += size;
	return block;
}

void *type_pool_copy(struct type_pool *pool, const void *data, size_t size)
{
	return memcpy(pool_alloc(pool, size), data, size);
}

const struct type *type_unknown(void)
{
	static const struct type unknown = { .element = ELEMENT_UNKNOWN };

	return &unknown;
}

struct type_list type_list_new(struct type_pool *pool, struct cursor *cursor, uint32_t count)
{
	if (count > LIST_MAX || pool->bytes >= POOL_BYTES_MAX)
		cursor->failed = true;
	/* One unknown item keeps a damaged list from passing for an empty one. */
	if (cursor->failed)
		count = 1;

	struct type_list list = { pool_alloc(pool, count * sizeof(void *)), count };

	for (uint32_t i = 0; i < count; i++)
		list.items[i] = type_unknown();
	return list;
}

bool element_is_simple(enum element_type element)
{
	return (element >= ELEMENT_VOID && element <= ELEMENT_STRING) || element == ELEMENT_I ||
	       element == ELEMENT_U || element == ELEMENT_OBJECT || element == ELEMENT_TYPEDBYREF;
}

const struct type *signature_type_of_token(const struct signature_scope *scope, uint32_t token)
{
	if (!scope->assembly)
		return type_unknown();
	if (token_table(token) == TABLE_TYPE_DEF || token_table(token) == TABLE_TYPE_REF)
		return type_new(scope->pool, ELEMENT_CLASS, .assembly = scope->assembly,
				.token = token);
	if (token_table(token) != TABLE_TYPE_SPEC)
		return type_unknown();

	struct cursor blob =
		metadata_cell_blob(assembly_metadata(scope->assembly), token, TYPE_SPEC_SIGNATURE);

	return read_type(scope, &blob);
}

static struct type_list read_types(const struct signature_scope *scope, struct cursor *blob,
				   uint32_t count)
{
	struct type_list list = type_list_new(scope->pool, blob, count);

	for (uint32_t i = 0; i < list.count; i++)
		list.items[i] = read_type(scope, blob);
	return list;
}

static const struct type *read_parameter(const struct signature_scope *scope,
					 enum element_type element, uint32_t number)
{
	bool of_class = element == ELEMENT_VAR;
	struct type_list arguments = of_class ? scope->class_arguments : scope->method_arguments;
	uint32_t owner = scope->method;

	if (arguments.count)
		return number < arguments.count ? arguments.items[number] : type_unknown();
	if (of_class)
		owner = metadata_method_owner(assembly_metadata(scope->assembly), owner);
	return type_new(scope->pool, element, .number = number, .assembly = scope->assembly,
			.token = owner);
}

static void read_array_shape(struct cursor *blob, struct type *array)
{
	array->number = blob_uint(blob);
	/* The sizes, and then the lower bounds. */
	for (int list = 0; list < 2; list++)
		for (uint32_t count = blob_uint(blob); count && !blob->failed; count--)
			blob_uint(blob);
}

static const struct type *read_element(const struct signature_scope *scope, struct cursor *blob)
{
	struct type type = { .element = cursor_u8(blob) };

	switch (type.element) {
	case ELEMENT_SENTINEL:
	case ELEMENT_PINNED:
		return read_type(scope, blob);
	case ELEMENT_CLASS:
	case ELEMENT_VALUETYPE:
		return signature_type_of_token(scope, blob_type_token(blob));
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
		return read_parameter(scope, type.element, blob_uint(blob));
	case ELEMENT_CMOD_REQD:
	case ELEMENT_CMOD_OPT:
		type.qualifier = signature_type_of_token(scope, blob_type_token(blob));
		type.inner = read_type(scope, blob);
		break;
	case ELEMENT_PTR:
	case ELEMENT_BYREF:
	case ELEMENT_SZARRAY:
		type.inner = read_type(scope, blob);
		break;
	case ELEMENT_ARRAY:
		type.inner = read_type(scope, blob);
		read_array_shape(blob, &type);
		break;
	case ELEMENT_GENERICINST:
		type.inner = read_type(scope, blob);
		type.arguments = read_types(scope, blob, blob_uint(blob));
		break;
	case ELEMENT_FNPTR:
		signature_read(scope, blob);
		break;
	default:
		if (!element_is_simple(type.element))
			blob->failed = true;
	}
	return type_pool_copy(scope->pool, &type, sizeof(type));
}

static const struct type *read_type(const struct signature_scope *scope, struct cursor *blob)
{
	if (!type_pool_enter(scope->pool, blob))
		return type_unknown();

	const struct type *type = read_element(scope, blob);

	type_pool_leave(scope->pool);
	return blob->failed ? type_unknown() : type;
}

struct signature signature_read(const struct signature_scope *scope, struct cursor *blob)
{
	struct signature signature = { .flags = cursor_u8(blob) };

	if (signature.flags & SIGNATURE_GENERIC)
		signature.generic_count = blob_uint(blob);

	uint32_t count = blob_uint(blob);

	signature.result = read_type(scope, blob);
	signature.parameters = read_types(scope, blob, count);
	if (blob->failed)
		signature.result = type_unknown();
	return signature;
}

struct type_list signature_read_instantiation(const struct signature_scope *scope,
					      struct cursor *blob)
{
	cursor_u8(blob); /* the GENERICINST calling convention */
	return read_types(scope, blob, blob_uint(blob));
}

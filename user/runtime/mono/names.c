#include "runtime/mono/names.h"

#include "base/strbuf.h"
#include "runtime/mono/layout.h"
#include "runtime/mono/spelling.h"

#define NESTING_MAX 32

struct reader {
	struct peek peek;
	struct type_pool pool;
	struct cursor budget; /* fails once the pool's caps are reached */
};

static const struct type *read_type(struct reader *reader, uint64_t type);

static void reader_deinit(struct reader *reader)
{
	type_pool_deinit(&reader->pool);
}

static const char *reader_keep(struct reader *reader, const char *text)
{
	return text ? type_pool_copy(&reader->pool, text, strlen(text) + 1) : NULL;
}

static void read_class_name(struct peek *peek, uint64_t class, unsigned depth, struct strbuf *out)
{
	uint64_t enclosing = peek_u64(peek, class + CLASS_NESTED_IN);
	cleanup(freep) char *space = peek_string(peek, class + CLASS_NAMESPACE);
	cleanup(freep) char *name = peek_string(peek, class + CLASS_NAME);

	if (!space || !name || depth == NESTING_MAX) {
		peek->failed = true;
		return;
	}
	if (enclosing)
		read_class_name(peek, enclosing, depth + 1, out);
	strbuf_add(out, "%s%s%s%s", enclosing ? "/" : "", space, *space ? "." : "", name);
}

static const struct type *read_named_type(struct reader *reader, uint64_t class)
{
	struct strbuf name = { 0 };

	read_class_name(&reader->peek, class, 0, &name);
	reader->peek.failed |= name.overflowed;
	return type_new(&reader->pool, ELEMENT_CLASS, .name = reader_keep(reader, name.text));
}

static struct type_list read_types(struct reader *reader, uint64_t pointers, uint32_t count)
{
	reader->budget.failed |= count > TYPE_ARGUMENTS_MAX;

	struct type_list list = type_list_new(&reader->pool, &reader->budget, count);
	for (uint64_t i = 0; i < list.count; i++)
		list.items[i] = read_type(reader, peek_u64(&reader->peek, pointers + 8 * i));
	return list;
}

static struct type_list read_arguments(struct reader *reader, uint64_t instance)
{
	uint32_t count = peek_u32(&reader->peek, instance + GENERIC_INST_COUNT);

	return read_types(reader, instance + GENERIC_INST_TYPES, count & GENERIC_INST_COUNT_MASK);
}

static const struct type *read_class_type(struct reader *reader, uint64_t pointer)
{
	return read_type(reader, peek_u64(&reader->peek, pointer) + CLASS_TYPE);
}

static const struct type *read_element(struct reader *reader, enum element_type element,
				       uint64_t type)
{
	struct type_pool *pool = &reader->pool;
	struct peek *peek = &reader->peek;
	uint64_t data = peek_u64(peek, type + TYPE_DATA);
	cleanup(freep) char *name = NULL;

	switch (element) {
	case ELEMENT_CLASS:
	case ELEMENT_VALUETYPE:
		return read_named_type(reader, data);
	case ELEMENT_PTR:
		return type_new(pool, element, .inner = read_type(reader, data));
	case ELEMENT_SZARRAY:
		return type_new(pool, element, .inner = read_type(reader, data + CLASS_TYPE));
	case ELEMENT_ARRAY:
		return type_new(pool, element, .number = peek_uint(peek, data + ARRAY_TYPE_RANK, 1),
				.inner = read_class_type(reader, data + ARRAY_TYPE_CLASS));
	case ELEMENT_GENERICINST:
		return type_new(pool, element,
				.inner = read_class_type(reader, data + GENERIC_CLASS_DEFINITION),
				.arguments = read_arguments(
					reader, peek_u64(peek, data + GENERIC_CLASS_ARGUMENTS)));
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
		name = peek_string(peek, data + TYPE_PARAMETER_NAME);
		return type_new(pool, element, .name = reader_keep(reader, name),
				.number = peek_uint(peek, data + TYPE_PARAMETER_NUMBER, 2));
	default:
		return element_is_simple(element) || element == ELEMENT_FNPTR
			       ? type_new(pool, element)
			       : type_unknown();
	}
}

/* Custom modifiers are left out: Mono keeps them as tokens, which only the assembly can name. */
static const struct type *read_type(struct reader *reader, uint64_t type)
{
	unsigned element = peek_uint(&reader->peek, type + TYPE_ELEMENT, 1);
	unsigned flags = peek_uint(&reader->peek, type + TYPE_FLAGS, 1);

	if (reader->peek.failed || !type_pool_enter(&reader->pool, &reader->budget))
		return type_unknown();

	const struct type *result = read_element(reader, element, type);
	type_pool_leave(&reader->pool);
	return flags & TYPE_IS_BYREF ? type_new(&reader->pool, ELEMENT_BYREF, .inner = result)
				     : result;
}

char *mono_method_name(struct memory *memory, uint64_t method)
{
	static const struct type unprinted_result = { .element = ELEMENT_VOID };
	cleanup(reader_deinit) struct reader reader = { .peek = { memory, false } };
	struct peek *peek = &reader.peek;
	uint32_t flags = peek_u32(peek, method + METHOD_FLAGS);
	uint64_t signature = peek_u64(peek, method + METHOD_SIGNATURE);
	uint64_t arguments = flags >> METHOD_IS_INFLATED & 1
				     ? peek_u64(peek, method + METHOD_INFLATED_ARGUMENTS)
				     : 0;
	cleanup(freep) char *name = peek_string(peek, method + METHOD_NAME);
	struct mono_method parts = {
		.wrapper = flags >> METHOD_WRAPPER_SHIFT & METHOD_WRAPPER_MASK,
		.owner = read_class_type(&reader, method + METHOD_CLASS),
		.name = name,
		.signature.result = &unprinted_result,
		.signature.parameters = read_types(&reader, signature + SIGNATURE_PARAMETERS,
						   peek_uint(peek, signature + SIGNATURE_COUNT, 2)),
	};

	if (arguments)
		parts.arguments = read_arguments(&reader, arguments);
	return peek->failed ? NULL : mono_spell_method(&parts);
}

char *mono_class_name(struct memory *memory, uint64_t class)
{
	cleanup(reader_deinit) struct reader reader = { .peek = { memory, false } };
	const struct type *type = read_type(&reader, class + CLASS_TYPE);

	return reader.peek.failed ? NULL : mono_spell_type(type);
}

char *mono_class_plain_name(struct memory *memory, uint64_t class)
{
	struct peek peek = { memory, false };
	struct strbuf name = { 0 };

	read_class_name(&peek, class, 0, &name);
	return peek.failed || name.overflowed ? NULL : xstrdup(name.text);
}

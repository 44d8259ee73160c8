#include "mono_values.h"

#include <inttypes.h>
#include <string.h>

/* The element types of ECMA-335 from boolean to double, in order. */
enum {
	ELEMENT_BOOLEAN = 0x02,
	ELEMENT_CHAR,
	ELEMENT_I1,
	ELEMENT_U8 = 0x0b,
	ELEMENT_R4,
	ELEMENT_R8,
	ELEMENT_PTR = 0x0f,
	ELEMENT_VAR = 0x13,
	ELEMENT_I = 0x18,
	ELEMENT_U,
	ELEMENT_MVAR = 0x1e,
};

void text_add_mono_class(struct text *text, struct mono_class *class)
{
	struct mono_class *outer = mono_class_get_nesting_type(class);
	const char *space = mono_class_get_namespace(class);

	if (outer)
		text_add_mono_class(text, outer);
	text_add(text, "%s%s%s%s", outer ? "/" : "", space, *space ? "." : "",
		 mono_class_get_name(class));
}

static void text_add_object(struct text *text, struct mono_object *object, size_t string_length)
{
	if (!object)
		return text_add(text, "null");
	if (!string_length || mono_object_get_class(object) != mono_get_string_class())
		return text_add_mono_class(text, mono_object_get_class(object));

	size_t length = mono_string_length(object);
	text_add_string(text, '"', mono_string_chars(object),
			length < string_length ? length : string_length, length);
}

/* They come in pairs of a size, the signed one first. */
static void text_add_integer(struct text *text, int element, const void *value)
{
	unsigned size = 1U << (element - ELEMENT_I1) / 2, unused_bits = 64 - 8 * size;
	uint64_t number = 0;

	memcpy(&number, value, size);
	if ((element - ELEMENT_I1) % 2)
		text_add(text, "%" PRIu64, number);
	else
		text_add(text, "%" PRId64, (int64_t)(number << unused_bits) >> unused_bits);
}

/* Code that all reference types share has its parameter named so, as in T_REF. */
static bool parameter_is_reference(struct mono_type *type)
{
	const char *name = mono_class_get_name(mono_class_from_mono_type(type));

	return !strcmp(strrchr(name, '_') ?: "", "_REF");
}

static void text_add_value(struct text *text, struct mono_type *type, const void *value,
			   size_t string_length)
{
	int element = mono_type_get_type(mono_type_get_underlying_type(type));
	bool is_parameter = element == ELEMENT_VAR || element == ELEMENT_MVAR;

	if (mono_type_is_byref(type))
		text_add(text, "ref");
	else if (!value || (is_parameter && !parameter_is_reference(type)))
		text_add(text, "?");
	else if (element == ELEMENT_BOOLEAN)
		text_add(text, *(const uint8_t *)value ? "true" : "false");
	else if (element == ELEMENT_CHAR)
		text_add_string(text, '\'', value, 1, 1);
	else if (element >= ELEMENT_I1 && element <= ELEMENT_U8)
		text_add_integer(text, element, value);
	else if (element == ELEMENT_R4)
		text_add(text, "%.9g", *(const float *)value);
	else if (element == ELEMENT_R8)
		text_add(text, "%.17g", *(const double *)value);
	else if (element == ELEMENT_PTR || element == ELEMENT_I || element == ELEMENT_U)
		text_add(text, "0x%" PRIxPTR, *(const uintptr_t *)value);
	else if (is_parameter || mono_type_is_reference(type))
		text_add_object(text, *(struct mono_object *const *)value, string_length);
	else
		text_add_mono_class(text, mono_class_from_mono_type(type));
}

void text_add_mono_arguments(struct text *text, struct mono_method *method,
			     struct mono_context *context, size_t string_length)
{
	struct mono_signature *signature = mono_method_signature(method);
	struct mono_type *type;
	void *at = NULL;

	/* Mono 6.12 builds the context, but passes it to the profiler in the wrong place. */
	if (!context)
		return text_add(text, "(not given by this version of Mono)");
	text_add(text, "(");
	for (uint32_t i = 0; (type = mono_signature_get_params(signature, &at)); i++) {
		void *value = mono_profiler_call_context_get_argument(context, i);

		text_add(text, "%s", i ? ", " : "");
		text_add_value(text, type, value, string_length);
		mono_profiler_call_context_free_buffer(value);
	}
	text_add(text, ")");
}

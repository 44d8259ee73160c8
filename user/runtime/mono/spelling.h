/* Prints types and methods as Mono does. */
#pragma once

#include "ecma/signature.h"
#include "runtime/mono/code.h"

/* What a method reference stands for. A part that could not be decoded is NULL, 0 or unknown. */
struct mono_method {
	enum mono_wrapper_kind wrapper;
	const struct type *owner;
	const char *name;
	struct type_list arguments;
	struct signature signature;

	struct aot_dependency *home; /* in an AOT image, the assembly that defines the owner */
	uint32_t token;		     /* the MethodDef there */
};

/* As mono_method_full_name(method, TRUE), in malloc'ed memory. NULL if any part is unknown. */
char *mono_spell_method(const struct mono_method *method);

/* As mono_type_full_name(), in malloc'ed memory, or NULL. */
char *mono_spell_type(const struct type *type);

/* The name of a wrapper that serves a signature, such as "invoke_void_int_Uri", or NULL. */
char *mono_spell_signature(const char *prefix, const struct signature *signature);

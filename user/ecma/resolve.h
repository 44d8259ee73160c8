/* Finds the definitions that one assembly's references name in another, by name and signature. */
#pragma once

#include "ecma/assembly.h"

/* The simple name of the assembly that a TypeRef points to, or NULL. It may forward the type. */
const char *resolve_type_scope(const struct assembly *from, uint32_t type);

/* The TypeDef in `in` with the same full name as a TypeRef or TypeDef of `from`, or 0. */
uint32_t resolve_type(const struct assembly *from, uint32_t type, const struct assembly *in);

/* The MethodDef of the TypeDef `owner` in `in` that a MemberRef of `from` names, or 0. */
uint32_t resolve_method(const struct assembly *from, uint32_t member, const struct assembly *in,
			uint32_t owner);

/* The first MethodDef of a TypeDef that has the name, or 0. */
uint32_t resolve_method_by_name(const struct assembly *in, uint32_t owner, const char *name);

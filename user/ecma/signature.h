/*
 * Types and method signatures as trees, read from signature blobs (ECMA-335 II.23.2) with their
 * generic arguments filled in. What cannot be read becomes a type of ELEMENT_UNKNOWN, so no
 * function here returns NULL.
 */
#pragma once

#include "base/vec.h"
#include "ecma/assembly.h"
#include "ecma/metadata.h"

enum element_type {
	ELEMENT_UNKNOWN,
	ELEMENT_VOID,
	ELEMENT_BOOLEAN,
	ELEMENT_CHAR,
	ELEMENT_I1,
	ELEMENT_U1,
	ELEMENT_I2,
	ELEMENT_U2,
	ELEMENT_I4,
	ELEMENT_U4,
	ELEMENT_I8,
	ELEMENT_U8,
	ELEMENT_R4,
	ELEMENT_R8,
	ELEMENT_STRING,
	ELEMENT_PTR,
	ELEMENT_BYREF,
	ELEMENT_VALUETYPE,
	ELEMENT_CLASS,
	ELEMENT_VAR,
	ELEMENT_ARRAY,
	ELEMENT_GENERICINST,
	ELEMENT_TYPEDBYREF,
	ELEMENT_I = 0x18,
	ELEMENT_U,
	ELEMENT_FNPTR = 0x1b,
	ELEMENT_OBJECT,
	ELEMENT_SZARRAY,
	ELEMENT_MVAR,
	ELEMENT_CMOD_REQD,
	ELEMENT_CMOD_OPT,
	ELEMENT_SENTINEL = 0x41,
	ELEMENT_PINNED = 0x45,
};

#define SIGNATURE_GENERIC 0x10
#define SIGNATURE_HAS_THIS 0x20

struct type_list {
	const struct type **items;
	uint32_t count;
};

struct type {
	enum element_type element;
	uint32_t number; /* an array's rank, or a generic parameter's position */
	/* What a pointer, reference or array holds, a modifier modifies or an instance is of. */
	const struct type *inner;
	/* A modifier's own type; for a generic parameter, what a runtime has narrowed it to. */
	const struct type *qualifier;
	struct type_list arguments;
	/* A class's TypeDef or TypeRef; or a generic parameter's owner, if that is known. */
	const struct assembly *assembly;
	uint32_t token;
	/* In their place, the full name of a class or parameter that was read from a runtime. */
	const char *name;
};

struct signature {
	uint8_t flags;
	uint32_t generic_count;
	const struct type *result;
	struct type_list parameters;
};

/* Owns trees, and caps their size and depth. A zeroed one is empty. */
struct type_pool {
	VEC(void *) blocks;
	size_t bytes;
	unsigned depth;
};

/* Where a signature stands. A generic parameter with no argument here stays a parameter. */
struct signature_scope {
	struct type_pool *pool;
	const struct assembly *assembly;
	uint32_t method; /* the MethodDef that owns the parameters, or 0 */
	struct type_list class_arguments;
	struct type_list method_arguments;
};

void type_pool_deinit(struct type_pool *pool);

/*
 * Brackets one step of a recursive reader. Past the pool's caps, entering fails the cursor and
 * returns false, and there is nothing to leave.
 */
bool type_pool_enter(struct type_pool *pool, struct cursor *cursor);
void type_pool_leave(struct type_pool *pool);

void *type_pool_copy(struct type_pool *pool, const void *data, size_t size);

#define type_new(pool, ...)                                                                  \
	((const struct type *)type_pool_copy(pool, &(struct type){ .element = __VA_ARGS__ }, \
					     sizeof(struct type)))

const struct type *type_unknown(void);

/* A list of unknown types for a reader to fill. A count that is not credible fails the cursor. */
struct type_list type_list_new(struct type_pool *pool, struct cursor *cursor, uint32_t count);

/* Whether the element alone is the whole type, as for int, string and object. */
bool element_is_simple(enum element_type element);

/* The type that a TypeDef, TypeRef or TypeSpec names. */
const struct type *signature_type_of_token(const struct signature_scope *scope, uint32_t token);

/* Reads a MethodDefSig or MethodRefSig. If it is damaged, its result is unknown. */
struct signature signature_read(const struct signature_scope *scope, struct cursor *blob);

/* Reads the arguments of a MethodSpec. */
struct type_list signature_read_instantiation(const struct signature_scope *scope,
					      struct cursor *blob);

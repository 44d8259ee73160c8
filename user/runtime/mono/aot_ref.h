/* Decodes the references to classes, types and methods in an AOT image's blob. */
#pragma once

#include "runtime/mono/aot_file.h"
#include "runtime/mono/spelling.h"

/* The state of one decoding. Results live in the pool. */
struct aot_decoder {
	const struct aot_file *file;
	struct type_pool *pool;
};

/* Damage fails the cursor. A missing assembly only leaves parts of the result unknown. */
const struct type *aot_read_class(const struct aot_decoder *decoder, struct cursor *ref);
struct signature aot_read_signature(const struct aot_decoder *decoder, struct cursor *ref);
struct mono_method aot_read_method(const struct aot_decoder *decoder, struct cursor *ref);

/* Reads what follows the mark of a wrapper in a method reference. */
struct mono_method aot_read_wrapper(const struct aot_decoder *decoder, struct cursor *ref);

/* Reads the generic arguments that are stored at an offset in the blob. */
struct type_list aot_read_arguments_at(const struct aot_decoder *decoder, uint32_t offset);

/* A MethodDef. `owner` is the instance of its class, or NULL for the class as declared. */
struct mono_method aot_method_of_definition(const struct aot_decoder *decoder,
					    struct aot_dependency *home, uint32_t token,
					    const struct type *owner, struct type_list arguments);

/* Finds the assembly and TypeDef of a class or of a generic instance. NULL if they are unknown. */
struct aot_dependency *aot_class_definition(const struct aot_decoder *decoder,
					    const struct type *type, uint32_t *ret_token);

/*
 * References to wrappers. An image records only what Mono needs to build the wrapper again, so
 * the name is built here as the runtime builds it. Some names depend on what is not recorded (the
 * collector's settings, an address, the runtime's table of helper functions), and stay unknown.
 */
#include "ecma/resolve.h"
#include "runtime/mono/aot_ref.h"

/* WrapperSubtype */
enum subtype {
	SUBTYPE_NONE = 0,
	SUBTYPE_ELEMENT_ADDRESS = 1,
	SUBTYPE_STRING_CONSTRUCTOR = 2,
	SUBTYPE_VIRTUAL_STELEMREF = 3,
	SUBTYPE_PTR_TO_STRUCTURE = 7,
	SUBTYPE_STRUCTURE_TO_PTR = 8,
	SUBTYPE_CASTCLASS = 9,
	SUBTYPE_ISINST = 10,
	SUBTYPE_INVOKE_NORMAL = 11,
	SUBTYPE_INVOKE_DYNAMIC = 12,
	SUBTYPE_INVOKE_DIRECT = 13,
	SUBTYPE_INVOKE_VIRTUAL = 14,
	SUBTYPE_NATIVE_FUNCTION = 16,
	SUBTYPE_PINVOKE = 17,
	SUBTYPE_SYNCHRONIZED_INNER = 18,
	SUBTYPE_GSHAREDVT_IN = 19,
	SUBTYPE_GSHAREDVT_OUT = 20,
	SUBTYPE_ARRAY_ACCESSOR = 21,
};

#define PARAMETERS(...) ((const uint8_t[]){ __VA_ARGS__, ELEMENT_UNKNOWN })
#define INVOKE_PARAMETERS PARAMETERS(ELEMENT_OBJECT, ELEMENT_I, ELEMENT_I, ELEMENT_I)

static const struct mono_method unknown_method;

/* Moves malloc'ed text, or NULL, into the pool. */
static const char *keep(const struct aot_decoder *decoder, char *text)
{
	const char *copy = text ? type_pool_copy(decoder->pool, text, strlen(text) + 1) : NULL;

	free(text);
	return copy;
}

static struct type_list new_list(const struct aot_decoder *decoder, uint32_t count)
{
	return type_list_new(decoder->pool, &(struct cursor){ 0 }, count);
}

static struct type_list prepend(const struct aot_decoder *decoder, const struct type *first,
				struct type_list rest)
{
	struct type_list list = new_list(decoder, rest.count + 1);

	for (uint32_t i = 0; list.count == rest.count + 1 && i < list.count; i++)
		list.items[i] = i ? rest.items[i - 1] : first;
	return list;
}

/* Whether `this` is a reference to a value type. */
static bool takes_value_by_reference(const struct mono_method *method)
{
	if (!(method->signature.flags & SIGNATURE_HAS_THIS) || !method->home ||
	    !method->home->assembly)
		return false;

	const struct metadata *metadata = assembly_metadata(method->home->assembly);

	return metadata_is_value_type(metadata, metadata_method_owner(metadata, method->token));
}

/* A wrapper on System.Object with simple parameters. Its result is no part of its name. */
static struct mono_method helper(const struct aot_decoder *decoder, const char *name,
				 const uint8_t *parameters)
{
	uint32_t count = strlen((const char *)parameters);
	struct mono_method method = {
		.owner = type_new(decoder->pool, ELEMENT_OBJECT),
		.name = name,
		.signature = { .result = type_new(decoder->pool, ELEMENT_VOID),
			       .parameters = new_list(decoder, count) },
	};

	for (uint32_t i = 0; method.signature.parameters.count == count && i < count; i++)
		method.signature.parameters.items[i] = type_new(decoder->pool, parameters[i]);
	for (size_t i = 0; i < decoder->file->dependencies.count; i++)
		if (!strcmp(decoder->file->dependencies.items[i].name, "mscorlib"))
			method.home = aot_file_dependency(decoder->file, i);
	return method;
}

/* Wrappers that serve a signature belong to the <Module> class of an assembly. */
static void move_to_module(const struct aot_decoder *decoder, struct aot_dependency *home,
			   struct mono_method *method)
{
	struct signature_scope scope = { .pool = decoder->pool,
					 .assembly = aot_file_assembly(decoder->file, home) };

	method->owner = signature_type_of_token(&scope, token_make(TABLE_TYPE_DEF, 1));
	method->home = home;
}

/* A method of a delegate class: as in that instance of it, or as declared. */
static struct mono_method delegate_method(const struct aot_decoder *decoder,
					  const struct type *class, const char *name,
					  bool as_declared)
{
	uint32_t owner;
	struct aot_dependency *home = aot_class_definition(decoder, class, &owner);

	if (!home)
		return unknown_method;
	return aot_method_of_definition(decoder, home,
					resolve_method_by_name(home->assembly, owner, name),
					as_declared ? NULL : class, (struct type_list){ 0 });
}

static struct mono_method read_delegate(const struct aot_decoder *decoder, struct cursor *ref,
					const char *member, const char *prefix)
{
	bool is_invoke = !strcmp(member, "Invoke");
	struct mono_method method = { 0 };
	struct signature declared;

	if (aot_value(ref)) {
		const struct type *class = aot_read_class(decoder, ref);

		method = delegate_method(decoder, class, member, false);
		declared = delegate_method(decoder, class, member, true).signature;
	} else {
		/* The other forms of Invoke are named after their target, which is not recorded. */
		if (is_invoke && aot_value(ref) != SUBTYPE_NONE)
			return unknown_method;
		declared = method.signature = aot_read_signature(decoder, ref);
		move_to_module(decoder, aot_file_dependency(decoder->file, decoder->file->own),
			       &method);
	}
	if (is_invoke)
		declared.flags &= ~SIGNATURE_HAS_THIS;
	method.name = keep(decoder, mono_spell_signature(prefix, &declared));
	return method;
}

static struct mono_method runtime_invoke(const struct aot_decoder *decoder, const char *prefix,
					 const struct signature *callee,
					 struct aot_dependency *home)
{
	struct mono_method method = helper(
		decoder, keep(decoder, mono_spell_signature(prefix, callee)), INVOKE_PARAMETERS);

	if (!callee->result || callee->result->element != ELEMENT_VOID || callee->parameters.count)
		move_to_module(decoder, home, &method);
	return method;
}

static struct mono_method read_runtime_invoke(const struct aot_decoder *decoder, struct cursor *ref)
{
	uint32_t subtype = aot_value(ref);

	if (subtype == SUBTYPE_INVOKE_DYNAMIC)
		return helper(decoder, "runtime_invoke_dynamic",
			      PARAMETERS(ELEMENT_I, ELEMENT_I, ELEMENT_I, ELEMENT_I));
	if (subtype == SUBTYPE_INVOKE_NORMAL) {
		/*
		 * Mono runs this code for every callee with the signature. Only if the callee
		 * belongs to a value type would it print the first parameter as intptr&.
		 */
		struct signature callee = aot_read_signature(decoder, ref);

		return runtime_invoke(decoder, "runtime_invoke", &callee,
				      aot_file_dependency(decoder->file, decoder->file->own));
	}
	if (subtype != SUBTYPE_INVOKE_DIRECT && subtype != SUBTYPE_INVOKE_VIRTUAL)
		return unknown_method;

	struct mono_method callee = aot_read_method(decoder, ref);
	const char *prefix = subtype == SUBTYPE_INVOKE_DIRECT ? "runtime_invoke_direct"
							      : "runtime_invoke_virtual";
	struct mono_method method = runtime_invoke(decoder, prefix, &callee.signature, callee.home);

	if (takes_value_by_reference(&callee))
		method.signature.parameters.items[0] = type_new(
			decoder->pool, ELEMENT_BYREF, .inner = type_new(decoder->pool, ELEMENT_I));
	return method;
}

static struct mono_method read_native_to_managed(const struct aot_decoder *decoder,
						 struct cursor *ref)
{
	struct mono_method method = aot_read_method(decoder, ref);

	method.signature =
		delegate_method(decoder, aot_read_class(decoder, ref), "Invoke", false).signature;
	return method;
}

static struct mono_method read_managed_to_native(const struct aot_decoder *decoder,
						 struct cursor *ref)
{
	uint32_t subtype = aot_value(ref);

	if (subtype != SUBTYPE_NONE && subtype != SUBTYPE_PINVOKE &&
	    subtype != SUBTYPE_NATIVE_FUNCTION)
		return unknown_method;

	struct mono_method method = aot_read_method(decoder, ref);
	const struct type *self = NULL;

	/* The wrapper is static and not generic, and takes `this` as its first parameter. */
	method.arguments.count = 0;
	if (subtype == SUBTYPE_NATIVE_FUNCTION) {
		method.name = "wrapper_aot_native";
		self = type_new(decoder->pool, ELEMENT_OBJECT);
	} else if (takes_value_by_reference(&method)) {
		self = type_new(decoder->pool, ELEMENT_BYREF, .inner = method.owner);
	} else if (method.signature.flags & SIGNATURE_HAS_THIS) {
		self = method.owner;
	}
	if (self)
		method.signature.parameters = prepend(decoder, self, method.signature.parameters);
	return method;
}

static struct mono_method read_managed_to_managed(const struct aot_decoder *decoder,
						  struct cursor *ref)
{
	uint32_t subtype = aot_value(ref);

	if (subtype == SUBTYPE_STRING_CONSTRUCTOR)
		return aot_read_method(decoder, ref);
	if (subtype != SUBTYPE_ELEMENT_ADDRESS)
		return unknown_method;

	uint8_t parameters[34] = { ELEMENT_OBJECT };
	uint32_t rank = aot_value(ref);

	if (rank > sizeof(parameters) - 2)
		return unknown_method;
	memset(parameters + 1, ELEMENT_I4, rank);
	return helper(decoder, keep(decoder, xasprintf("ElementAddr_%u", aot_value(ref))),
		      parameters);
}

static struct mono_method read_stelemref(const struct aot_decoder *decoder, struct cursor *ref)
{
	static const char *const names[] = {
		"virt_stelemref_object",    "virt_stelemref_sealed_class",
		"virt_stelemref_class",	    "virt_stelemref_class_small_idepth",
		"virt_stelemref_interface", "virt_stelemref_complex",
	};

	if (aot_value(ref) != SUBTYPE_VIRTUAL_STELEMREF)
		return helper(decoder, "stelemref",
			      PARAMETERS(ELEMENT_OBJECT, ELEMENT_I, ELEMENT_OBJECT));

	uint32_t kind = aot_value(ref);

	return helper(decoder, kind < ARRAY_SIZE(names) ? names[kind] : NULL,
		      PARAMETERS(ELEMENT_I, ELEMENT_OBJECT));
}

static struct mono_method read_cast(const struct aot_decoder *decoder, struct cursor *ref)
{
	uint32_t subtype = aot_value(ref);

	if (subtype != SUBTYPE_CASTCLASS && subtype != SUBTYPE_ISINST)
		return unknown_method;
	return helper(decoder,
		      subtype == SUBTYPE_CASTCLASS ? "__castclass_with_cache"
						   : "__isinst_with_cache",
		      PARAMETERS(ELEMENT_OBJECT, ELEMENT_I, ELEMENT_I));
}

static struct mono_method read_proxy_isinst(const struct aot_decoder *decoder, struct cursor *ref)
{
	const char *class = keep(decoder, mono_spell_type(aot_read_class(decoder, ref)));

	if (!class)
		return unknown_method;
	return helper(decoder, keep(decoder, xasprintf("__proxy_isinst_wrapper_%s", class)),
		      PARAMETERS(ELEMENT_OBJECT));
}

static struct mono_method read_marshaller(const struct aot_decoder *decoder, struct cursor *ref,
					  const char *name, const uint8_t *parameters)
{
	struct mono_method method = helper(decoder, name, parameters);
	uint32_t token;

	method.owner = aot_read_class(decoder, ref);
	method.home = aot_class_definition(decoder, method.owner, &token);
	return method;
}

static struct mono_method read_other(const struct aot_decoder *decoder, struct cursor *ref)
{
	switch (aot_value(ref)) {
	case SUBTYPE_PTR_TO_STRUCTURE:
		return read_marshaller(decoder, ref, "PtrToStructure",
				       PARAMETERS(ELEMENT_I, ELEMENT_OBJECT));
	case SUBTYPE_STRUCTURE_TO_PTR:
		return read_marshaller(decoder, ref, "StructureToPtr",
				       PARAMETERS(ELEMENT_OBJECT, ELEMENT_I, ELEMENT_BOOLEAN));
	case SUBTYPE_SYNCHRONIZED_INNER:
	case SUBTYPE_ARRAY_ACCESSOR:
		return aot_read_method(decoder, ref);
	case SUBTYPE_GSHAREDVT_IN:
		return helper(decoder, "gsharedvt_in", PARAMETERS(ELEMENT_UNKNOWN));
	case SUBTYPE_GSHAREDVT_OUT:
		return helper(decoder, "gsharedvt_out", PARAMETERS(ELEMENT_UNKNOWN));
	default:
		return unknown_method;
	}
}

static struct mono_method read_kind(const struct aot_decoder *decoder, struct cursor *ref,
				    uint32_t kind)
{
	switch (kind) {
	case MONO_WRAPPER_REMOTING_INVOKE:
	case MONO_WRAPPER_REMOTING_INVOKE_WITH_CHECK:
	case MONO_WRAPPER_XDOMAIN_INVOKE:
	case MONO_WRAPPER_SYNCHRONIZED:
		return aot_read_method(decoder, ref);
	case MONO_WRAPPER_DELEGATE_INVOKE:
		return read_delegate(decoder, ref, "Invoke", "invoke");
	case MONO_WRAPPER_DELEGATE_BEGIN_INVOKE:
		return read_delegate(decoder, ref, "BeginInvoke", "begin_invoke");
	case MONO_WRAPPER_DELEGATE_END_INVOKE:
		return read_delegate(decoder, ref, "EndInvoke", "end_invoke");
	case MONO_WRAPPER_RUNTIME_INVOKE:
		return read_runtime_invoke(decoder, ref);
	case MONO_WRAPPER_NATIVE_TO_MANAGED:
		return read_native_to_managed(decoder, ref);
	case MONO_WRAPPER_MANAGED_TO_NATIVE:
		return read_managed_to_native(decoder, ref);
	case MONO_WRAPPER_MANAGED_TO_MANAGED:
		return read_managed_to_managed(decoder, ref);
	case MONO_WRAPPER_STELEMREF:
		return read_stelemref(decoder, ref);
	case MONO_WRAPPER_CASTCLASS:
		return read_cast(decoder, ref);
	case MONO_WRAPPER_PROXY_ISINST:
		return read_proxy_isinst(decoder, ref);
	case MONO_WRAPPER_OTHER:
		return read_other(decoder, ref);
	default:
		return unknown_method;
	}
}

struct mono_method aot_read_wrapper(const struct aot_decoder *decoder, struct cursor *ref)
{
	uint32_t kind = aot_value(ref);
	struct mono_method method = read_kind(decoder, ref, kind);

	if (!mono_wrapper_kind_name(kind))
		ref->failed = true;
	method.wrapper = kind;
	method.token = 0;
	return method;
}

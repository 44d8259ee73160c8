/*
 * Mono's spelling of types. A tree may share nodes and so be huge when unfolded, but every level
 * prints something, and printing stops once the buffer is full.
 */
#include "runtime/mono/spelling.h"

#include <ctype.h>

#include "base/strbuf.h"

#define DEPTH_MAX 128
#define RANK_MAX 32

struct printer {
	struct strbuf out;
	bool omit_namespaces;
	bool failed;
	unsigned depth;
};

static const struct simple_type {
	const char *keyword;
	const char *class_name; /* in the namespace System */
} simple_types[] = {
	[ELEMENT_VOID] = { "void", "Void" },
	[ELEMENT_BOOLEAN] = { "bool", "Boolean" },
	[ELEMENT_CHAR] = { "char", "Char" },
	[ELEMENT_I1] = { "sbyte", "SByte" },
	[ELEMENT_U1] = { "byte", "Byte" },
	[ELEMENT_I2] = { "int16", "Int16" },
	[ELEMENT_U2] = { "uint16", "UInt16" },
	[ELEMENT_I4] = { "int", "Int32" },
	[ELEMENT_U4] = { "uint", "UInt32" },
	[ELEMENT_I8] = { "long", "Int64" },
	[ELEMENT_U8] = { "ulong", "UInt64" },
	[ELEMENT_R4] = { "single", "Single" },
	[ELEMENT_R8] = { "double", "Double" },
	[ELEMENT_STRING] = { "string", "String" },
	[ELEMENT_TYPEDBYREF] = { "typedbyref", "TypedReference" },
	[ELEMENT_I] = { "intptr", "IntPtr" },
	[ELEMENT_U] = { "uintptr", "UIntPtr" },
	[ELEMENT_OBJECT] = { "object", "Object" },
};

static void print_type(struct printer *printer, const struct type *type);

static void print(struct printer *printer, const char *text)
{
	if (text && !printer->failed)
		strbuf_add(&printer->out, "%s", text);
	if (!text || printer->out.overflowed)
		printer->failed = true;
}

static char *printer_finish(const struct printer *printer)
{
	return printer->failed || printer->out.overflowed ? NULL : xstrdup(printer->out.text);
}

/* The type's element, with the core library's classes such as System.Int32 seen as simple. */
static enum element_type canonical_element(const struct type *type)
{
	if (type->element != ELEMENT_CLASS || type->name)
		return type->element;

	const struct metadata *metadata = assembly_metadata(type->assembly);
	const char *space = metadata_cell_string(metadata, type->token, TYPE_DEF_NAMESPACE);
	const char *name = metadata_cell_string(metadata, type->token, TYPE_DEF_NAME);
	const char *assembly = assembly_name(type->assembly);

	if (!space || !name || strcmp(space, "System") != 0)
		return ELEMENT_CLASS;
	if (token_table(type->token) == TABLE_TYPE_DEF &&
	    (!assembly || strcmp(assembly, "mscorlib") != 0))
		return ELEMENT_CLASS;
	for (unsigned element = 0; element < ARRAY_SIZE(simple_types); element++)
		if (simple_types[element].class_name &&
		    !strcmp(simple_types[element].class_name, name))
			return element;
	return ELEMENT_CLASS;
}

static void print_class(struct printer *printer, const struct metadata *metadata, uint32_t token,
			unsigned depth)
{
	uint32_t enclosing = metadata_enclosing_type(metadata, token);
	const char *space = metadata_cell_string(metadata, token, TYPE_DEF_NAMESPACE);

	if (!space || depth >= DEPTH_MAX) {
		printer->failed = true;
		return;
	}
	if (enclosing) {
		print_class(printer, metadata, enclosing, depth + 1);
		print(printer, "/");
	}
	if (*space && !printer->omit_namespaces) {
		print(printer, space);
		print(printer, ".");
	}
	print(printer, metadata_cell_string(metadata, token, TYPE_DEF_NAME));
}

/* What code is shared between: T_REF is any reference type, T_INT an int or an enum of one. */
static void print_sharing_suffix(struct printer *printer, const struct type *constraint)
{
	enum element_type element = canonical_element(constraint);

	if (element == ELEMENT_OBJECT) {
		print(printer, "_REF");
	} else if (element == ELEMENT_GENERICINST) {
		print(printer, "_INST");
	} else if (element == ELEMENT_VALUETYPE) {
		print(printer, "_GSHAREDVT");
	} else if (element_is_simple(element)) {
		print(printer, "_");
		for (const char *letter = simple_types[element].keyword; *letter; letter++)
			strbuf_add(&printer->out, "%c", toupper(*letter));
	} else {
		printer->failed = true;
	}
}

static void print_parameter(struct printer *printer, const struct type *type)
{
	if (type->name)
		print(printer, type->name);
	else if (type->token)
		print(printer, metadata_generic_param_name(assembly_metadata(type->assembly),
							   type->token, type->number));
	else
		strbuf_add(&printer->out, "%s%u", type->element == ELEMENT_VAR ? "!" : "!!",
			   type->number);
	if (type->qualifier)
		print_sharing_suffix(printer, type->qualifier);
}

static void print_list(struct printer *printer, const char *open, struct type_list list,
		       const char *separator, const char *close)
{
	print(printer, open);
	for (uint32_t i = 0; i < list.count && !printer->failed; i++) {
		print(printer, i ? separator : "");
		print_type(printer, list.items[i]);
	}
	print(printer, close);
}

static bool is_decoration(const struct type *type)
{
	return type->element == ELEMENT_BYREF || type->element == ELEMENT_CMOD_REQD ||
	       type->element == ELEMENT_CMOD_OPT;
}

static const struct type *undecorated(const struct type *type)
{
	while (is_decoration(type))
		type = type->inner;
	return type;
}

/* The innermost first. */
static void print_modifiers(struct printer *printer, const struct type *type)
{
	if (!is_decoration(type))
		return;
	print_modifiers(printer, type->inner);
	if (type->element == ELEMENT_BYREF)
		return;
	print(printer, type->element == ELEMENT_CMOD_REQD ? " modreq(" : " modopt(");
	print_type(printer, type->qualifier);
	print(printer, ")");
}

/* Mono keeps "by reference" as a flag, and prints it last wherever the modifiers stood. */
static void print_decorated(struct printer *printer, const struct type *type)
{
	bool by_reference = false;

	for (const struct type *at = type; is_decoration(at); at = at->inner)
		by_reference |= at->element == ELEMENT_BYREF;
	print_type(printer, undecorated(type));
	print_modifiers(printer, type);
	print(printer, by_reference ? "&" : "");
}

/* Mono keeps an array's element as a class, which has no modifiers. */
static void print_array(struct printer *printer, const struct type *type)
{
	printer->failed |= type->number > RANK_MAX;
	print_type(printer, undecorated(type->inner));
	print(printer, "[");
	for (uint32_t rank = 1; rank < type->number && !printer->failed; rank++)
		print(printer, ",");
	print(printer, "]");
}

static void print_element(struct printer *printer, const struct type *type)
{
	enum element_type element = canonical_element(type);

	switch (element) {
	case ELEMENT_CLASS:
		if (type->name)
			print(printer, type->name);
		else
			print_class(printer, assembly_metadata(type->assembly), type->token, 0);
		break;
	case ELEMENT_GENERICINST:
		print_type(printer, type->inner);
		print_list(printer, "<", type->arguments, ", ", ">");
		break;
	case ELEMENT_VAR:
	case ELEMENT_MVAR:
		print_parameter(printer, type);
		break;
	case ELEMENT_ARRAY:
	case ELEMENT_SZARRAY:
		print_array(printer, type);
		break;
	case ELEMENT_PTR:
		print_type(printer, type->inner);
		print(printer, "*");
		break;
	case ELEMENT_FNPTR:
		print(printer, "*()");
		break;
	case ELEMENT_BYREF:
	case ELEMENT_CMOD_REQD:
	case ELEMENT_CMOD_OPT:
		print_decorated(printer, type);
		break;
	default:
		print(printer, element_is_simple(element) ? simple_types[element].keyword : NULL);
	}
}

static void print_type(struct printer *printer, const struct type *type)
{
	if (!type || printer->depth >= DEPTH_MAX)
		printer->failed = true;
	if (printer->failed)
		return;
	printer->depth++;
	print_element(printer, type);
	printer->depth--;
}

char *mono_spell_method(const struct mono_method *method)
{
	struct printer printer = { 0 };

	if (!method->signature.result || method->signature.result->element == ELEMENT_UNKNOWN)
		return NULL;
	if (method->wrapper) {
		print(&printer, "(wrapper ");
		print(&printer, mono_wrapper_kind_name(method->wrapper));
		print(&printer, ") ");
	}
	print_type(&printer, method->owner);
	print(&printer, ":");
	print(&printer, method->name);
	if (method->arguments.count)
		print_list(&printer, "<", method->arguments, ", ", ">");
	print_list(&printer, " (", method->signature.parameters, ",", ")");
	return printer_finish(&printer);
}

char *mono_spell_type(const struct type *type)
{
	struct printer printer = { 0 };

	print_type(&printer, type);
	return printer_finish(&printer);
}

char *mono_spell_signature(const char *prefix, const struct signature *signature)
{
	struct printer printer = { .omit_namespaces = true };

	print(&printer, prefix);
	print(&printer, "_");
	print_type(&printer, signature->result);
	if (signature->flags & SIGNATURE_HAS_THIS)
		print(&printer, "__this__");
	if (signature->parameters.count)
		print_list(&printer, "_", signature->parameters, "_", "");
	return printer_finish(&printer);
}

#include "runtime/hotspot/export_blob.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "runtime/hotspot/methods.h"

#define PC_RECORDS_MAX 65536
#define INLINED_MAX 1024
#define CLASS_ANONYMOUS (1 << 5)

/* A method that is inlined into the blob, or is its own. */
struct source {
	uint64_t address;
	struct method method;
	char *path; /* NULL if it has no lines */
	UT_hash_handle hh;
};

struct lister {
	const struct jvm *jvm;
	struct memory *memory;
	const struct blob *blob;
	struct source *sources;
	line_list *lines;
};

static void lister_deinit(struct lister *lister)
{
	hash_drain(source, lister->sources) {
		free(source->path);
		free(source);
	}
}

/* From the root of the sources, where Java's compiler wants it. */
static char *source_path(const struct method_names *names)
{
	const char *dot = strrchr(names->class_name, '.');
	int package = dot ? dot + 1 - names->class_name : 0;
	char *path = xasprintf("%.*s%s", package, names->class_name, names->file);

	for (int i = 0; i < package; i++)
		if (path[i] == '.')
			path[i] = '/';
	return path;
}

static const struct source *lister_find_source(struct lister *lister, uint64_t address)
{
	cleanup(method_names_deinit) struct method_names names = { 0 };
	struct source *source;

	HASH_FIND(hh, lister->sources, &address, sizeof(address), source);
	if (source)
		return source;
	source = xzalloc(sizeof(*source));
	source->address = address;
	if (method_read(lister->jvm, lister->memory, address, &source->method) &&
	    method_read_names(lister->jvm, lister->memory, &source->method, &names) && names.file)
		source->path = source_path(&names);
	HASH_ADD(hh, lister->sources, address, sizeof(address), source);
	return source;
}

static bool lister_add(struct lister *lister, uint32_t offset, const struct scope *scope)
{
	const struct source *source = lister_find_source(lister, scope->method);
	uint32_t index = MAX(scope->bytecode_index, 0);
	uint32_t line =
		source->path && index < source->method.code_size
			? method_find_line(lister->jvm, lister->memory, &source->method, index)
			: 0;

	if (line)
		line_list_add(lister->lines, offset, source->path, line);
	return line;
}

/* Generated glue has no lines, and takes its caller's. */
static bool lister_add_innermost(struct lister *lister, uint32_t offset, uint32_t next)
{
	struct scope scope;

	for (unsigned i = 0; next && i < INLINED_MAX; i++, next = scope.next) {
		if (!blob_read_scope(lister->jvm, lister->memory, lister->blob, next, &scope))
			return false;
		if (lister_add(lister, offset, &scope))
			return true;
	}
	return false;
}

/* A record is at the end of the instructions that it tells of. */
static void blob_list_lines(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
			    struct code_record *record)
{
	cleanup(lister_deinit) struct lister lister = { jvm, memory, blob, NULL, &record->lines };
	struct peek peek = { memory, false };
	uint64_t at = blob_part(&peek, blob, jvm->layout.nmethod.pcs) + PC_RECORD_SIZE;
	uint64_t end = blob_part(&peek, blob, jvm->layout.nmethod.pcs_end);
	uint32_t covered = 0;

	for (unsigned i = 0; at < end && i < PC_RECORDS_MAX; i++, at += PC_RECORD_SIZE) {
		uint32_t offset = peek_u32(&peek, at),
			 scope = peek_u32(&peek, at + PC_RECORD_SCOPE);

		if (peek.failed)
			return line_list_deinit(&record->lines);
		if (offset > covered && offset <= record->size &&
		    lister_add_innermost(&lister, covered, scope))
			covered = offset;
	}
	if (!record->lines.count &&
	    method_is_one_line(jvm, memory, &lister_find_source(&lister, blob->method)->method))
		lister_add(&lister, 0, &(struct scope){ .method = blob->method });
}

void stub_export(struct memory *memory, struct code_record origin, struct code_sink *sink)
{
	cleanup(freep) void *bytes = sink->wants_detail && origin.size <= CODE_BYTES_MAX
					     ? memory_dup(memory, origin.start, origin.size)
					     : NULL;

	origin.bytes = bytes;
	sink->add(sink, &origin);
}

/* The compilers assemble their code in blobs too, where it never runs. */
static bool name_is_buffer(const char *name)
{
	static const char *const parts[] = { "temporary", "scratch", "Compile::", "install_code" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

/* Later JDKs have the address in such a class's own name. */
static bool class_is_anonymous(const struct jvm *jvm, struct memory *memory, uint64_t class)
{
	struct peek peek = { memory, jvm->build->major != 11 };

	return peek_field(&peek, class, jvm->layout.class.flags) & CLASS_ANONYMOUS;
}

/* As `jcmd Compiler.codelist` has it. */
static char *method_read_full_name(const struct jvm *jvm, struct memory *memory, uint64_t address,
				   struct method *method)
{
	cleanup(method_names_deinit) struct method_names names = { 0 };

	if (!method_read(jvm, memory, address, method) ||
	    !method_read_names(jvm, memory, method, &names) || !names.signature)
		return NULL;
	if (class_is_anonymous(jvm, memory, names.class))
		return xasprintf("%s/0x%016jx.%s%s", names.class_name, (uintmax_t)names.class,
				 names.name, names.signature);
	return xasprintf("%s.%s%s", names.class_name, names.name, names.signature);
}

bool blob_export(const struct jvm *jvm, struct memory *memory, const struct blob *blob,
		 struct code_record origin, bool is_sure, struct code_sink *sink)
{
	struct peek peek = { memory, false };
	uint64_t end = blob->address + peek_field(&peek, blob->address, jvm->layout.blob.code_end);
	struct method method = { 0 };
	cleanup(freep) char *name =
		blob->method ? method_read_full_name(jvm, memory, blob->method, &method)
			     : blob_read_name(jvm, memory, blob);

	if (blob->code < blob->address || end <= blob->code || end > blob->end ||
	    end - blob->code > CODE_BYTES_MAX || (!name && !is_sure) ||
	    (name && !blob->method && name_is_buffer(name)))
		return false;
	origin.start = blob->code;
	origin.size = end - blob->code;
	origin.name = name;
	if (!blob->method || method.is_native)
		origin.kind = CODE_STUB;
	else if (name && sink->wants_detail)
		blob_list_lines(jvm, memory, blob, &origin);
	stub_export(memory, origin, sink);
	line_list_deinit(&origin.lines);
	return true;
}

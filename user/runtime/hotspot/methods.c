#include "runtime/hotspot/methods.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "runtime/hotspot/classes.h"

#define ACCESS_NATIVE 0x100
#define HAS_LINE_TABLE 0x1
#define LINE_LONG_FORM 0xff

bool method_read(const struct jvm *jvm, struct memory *memory, uint64_t address, struct method *ret)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	uint64_t vtable = peek_u64(&peek, address);

	if (vtable != jvm->method_vtable && vtable - jvm->base >= LIBRARY_SPAN)
		return false;
	ret->address = address;
	ret->body = peek_field(&peek, address, layout->method.body);
	ret->code = ret->body + layout->method.body_size.offset;
	ret->code_size = peek_field(&peek, ret->body, layout->method.code_size);
	ret->is_native = peek_field(&peek, address, layout->method.access) & ACCESS_NATIVE;
	return !peek.failed;
}

static uint32_t peek_signed(const struct jvm *jvm, struct peek *peek, uint64_t *at)
{
	uint32_t value = peek_compressed(jvm, peek, at);

	return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes, and holds steps of index and line. */
struct line_walk {
	struct peek peek;
	uint64_t at, end;
	uint32_t index, line;
};

static struct line_walk line_walk_make(const struct jvm *jvm, struct memory *memory,
				       const struct method *method)
{
	uint64_t start = method->code + method->code_size;
	struct line_walk walk = { { memory, false }, start, start + LINE_TABLE_BYTES_MAX, 0, 0 };

	if (!(peek_field(&walk.peek, method->body, jvm->layout.method.flags) & HAS_LINE_TABLE))
		walk.peek.failed = true;
	return walk;
}

static bool line_walk_next(const struct jvm *jvm, struct line_walk *walk)
{
	walk->peek.failed |= walk->at >= walk->end;

	uint8_t step = peek_uint(&walk->peek, walk->at++, 1);
	bool is_long = step == LINE_LONG_FORM;
	walk->index += is_long ? peek_signed(jvm, &walk->peek, &walk->at) : step >> 3U;
	walk->line += is_long ? peek_signed(jvm, &walk->peek, &walk->at) : step & 7U;
	return step && !walk->peek.failed;
}

uint32_t method_find_line(const struct jvm *jvm, struct memory *memory, const struct method *method,
			  uint32_t wanted)
{
	struct line_walk walk = line_walk_make(jvm, memory, method);
	uint32_t best_index = 0, best_line = 0;

	while (line_walk_next(jvm, &walk)) {
		if (walk.index == wanted)
			return walk.line;
		if (walk.index < wanted && walk.index >= best_index) {
			best_index = walk.index;
			best_line = walk.line;
		}
	}
	return walk.peek.failed ? 0 : best_line;
}

bool method_is_one_line(const struct jvm *jvm, struct memory *memory, const struct method *method)
{
	struct line_walk walk = line_walk_make(jvm, memory, method);

	for (uint32_t last = 0; line_walk_next(jvm, &walk); last = walk.line)
		if (last && walk.line != last)
			return false;
	return !walk.peek.failed;
}

static char *class_read_source_file(const struct jvm *jvm, struct memory *memory, uint64_t class)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	uint64_t pool = peek_field(&peek, class, layout->class.pool);
	uint64_t index = layout->pool.source_file.width
				 ? peek_field(&peek, pool, layout->pool.source_file)
				 : peek_field(&peek, class, layout->class.source_file);

	return pool_read_symbol(jvm, memory, pool, index);
}

/* The glue that the JDK generates for lambdas and method handles. */
static bool class_is_glue(const char *name)
{
	return strstr(name, "$$Lambda") ||
	       (text_starts_with(name, "java.lang.invoke.") &&
		(strstr(name, "LambdaForm$") || strstr(name, "$Holder")));
}

bool method_read_names(const struct jvm *jvm, struct memory *memory, const struct method *method,
		       struct method_names *ret)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };
	uint64_t pool = peek_field(&peek, method->body, layout->method.pool);
	uint64_t class = peek_field(&peek, pool, layout->pool.holder);

	ret->class = class;
	ret->class_name = class_read_name(jvm, memory, class);
	ret->name = pool_read_symbol(jvm, memory, pool,
				     peek_field(&peek, method->body, layout->method.name));
	ret->signature = pool_read_symbol(
		jvm, memory, pool, peek_field(&peek, method->body, layout->method.signature));
	ret->file = class_read_source_file(jvm, memory, class);
	return ret->class_name && ret->name;
}

void method_names_deinit(struct method_names *names)
{
	free(names->class_name);
	free(names->name);
	free(names->signature);
	free(names->file);
}

bool method_describe(const struct jvm *jvm, struct memory *memory, uint64_t address,
		     int32_t bytecode_index, json_t *json)
{
	cleanup(method_names_deinit) struct method_names names = { 0 };
	struct method method;

	if (!method_read(jvm, memory, address, &method) ||
	    !method_read_names(jvm, memory, &method, &names))
		return false;
	json_object_set_new(json, "name", json_sprintf("%s.%s", names.class_name, names.name));
	json_set_text(json, "signature", names.signature);
	if (class_is_glue(names.class_name))
		json_object_set_new(json, "hidden", json_true());
	if (method.is_native) {
		json_object_set_new(json, "native_method", json_true());
		return true;
	}

	uint32_t index = bytecode_index == -1 ? 0 : bytecode_index;
	json_set_text(json, "file", names.file);
	if (index >= method.code_size)
		return true;

	uint32_t line = method_find_line(jvm, memory, &method, index);
	json_set_int(json, "bytecode_index", index);
	if (line)
		json_set_int(json, "line", line);
	return true;
}

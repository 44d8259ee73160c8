#include "runtime/hotspot/recipes.h"

#include <sys/param.h>

#include "memory/recipe_writer.h"
#include "runtime/hotspot/classes.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/unwind.h"

/* The instructions around an address that has no record, for arch/trace.c to follow. */
#define CODE_BEFORE 16
#define CODE_AFTER_RETURN 384
#define CODE_AFTER_REGISTER 1536

#define CHUNK_WORDS_MAX 8192
#define METADATA_MAX 4096
#define ANCHOR_BYTES 24

enum label {
	L_END,
	L_REGISTER,
	L_REGISTER_CODE,
	L_CODE,
	L_CODE_HEAP,
	L_HOP = L_CODE_HEAP + CODE_HEAPS_MAX,
	L_HOP_AGAIN,
	L_BLOCK,
	L_INSTRUCTIONS,
	L_COMPILED,
	L_SEARCH,
	L_SEARCH_MIDDLE,
	L_SEARCH_ABOVE,
	L_SEARCH_FOUND,
	L_SCOPE,
	L_SCOPE_NEXT,
	L_SCOPE_METHOD,
	L_TEXT,
	L_SLOT,
	L_METHOD,
	L_METHOD_PROVEN,
	L_POOL,
	L_SYMBOL,
	L_THREAD,
	L_VTABLE,
	L_VM_NAME,
	L_MONITOR,
	L_OWN_OBJECT,
	L_MOUNTED,
	L_CARRIER,
	L_CHUNK,
	L_CHUNK_WORD,
	L_THREAD_OBJECT,
	L_THREAD_NAME,
	L_STATUS,
	L_BLOCKER,
	L_OBJECT_CLASS,
	L_CLASS,
	L_COUNTERS,
	L_DEATH,
	L_BLOB,
	L_BLOB_METHODS,
	L_METADATA,
	L_CODE_EVENT,
	L_UNLOAD_EVENT,
	L_CODE_RANGE,
	L_NMETHOD_RANGE,
	L_CLASS_EVENT,
	L_THROW_EVENT,
};

enum {
	LOW = RECIPE_SPARE,
	HIGH,
	BASE,
	HOME, /* the structure that the visit keeps coming back to */
	INDEX,
	NEXT,
	SCOPES,
	METADATA,
	VALUE, /* these three are scratch */
	SCALE,
	BYTE,
};

struct writer {
	const struct jvm *jvm;
	const struct layout *layout;
	VEC(struct recipe_step) source;
};

#define WRITE(...)                                                  \
	do {                                                        \
		const struct recipe_step steps[] = { __VA_ARGS__ }; \
		writer_add(writer, steps, ARRAY_SIZE(steps));       \
	} while (0)

#define R_FIELD(field) R_LOAD((field).offset, (field).width)

static void writer_add(struct writer *writer, const struct recipe_step *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&writer->source, steps[i]);
}

/* clang-format off */

/* As blob_part(), of the blob in HOME. */
static void write_blob_part(struct writer *writer, struct blob_part part, uint8_t to)
{
	WRITE(R_GO(HOME));
	if (part.base.width)
		WRITE(R_FIELD(part.base));
	WRITE(R_STORE(to));
	if (part.offset.width)
		WRITE(R_FIELD(part.offset), R_ADD(to, 0), R_STORE(to));
}

/* As peek_compressed(). */
static void write_compressed(struct writer *writer, enum label loop)
{
	WRITE(R_CONSTANT(VALUE, 0), R_CONSTANT(SCALE, 1),
	R_LABEL(loop),
		R_LOAD(0, 1), R_STORE(BYTE), R_ADVANCE(1, 0),
		R_SUBTRACT(RECIPE_ZERO, compressed_bias(writer->jvm)), R_MULTIPLY(SCALE, 0),
		R_ADD(VALUE, 0), R_STORE(VALUE),
		R_SET(RECIPE_ZERO, 1 << COMPRESSED_DIGIT_BITS), R_MULTIPLY(SCALE, 0), R_STORE(SCALE),
		R_SET(RECIPE_ZERO, COMPRESSED_MORE - 1), R_IF_BELOW(BYTE, 0, loop),
		R_SET(VALUE, 0));
}

/* For blob_find(). The object is any word that may be an address of code. */
static void write_blob_search(struct writer *writer)
{
	const struct layout *layout = writer->layout;
	const struct jvm *jvm = writer->jvm;

	WRITE(R_LABEL(L_REGISTER), R_VISIT_AT(L_METHOD), R_VISIT_AT(L_CODE));
	for (size_t i = 0; i < jvm->heap_count; i++)
		WRITE(R_SET(RECIPE_OBJECT, -jvm->heaps[i].low),
		      R_IF_BELOW(RECIPE_ZERO, jvm->heaps[i].size, L_REGISTER_CODE));
	WRITE(R_END,
	R_LABEL(L_REGISTER_CODE),
		R_COPY(-CODE_BEFORE, CODE_BEFORE + CODE_AFTER_REGISTER), R_END,
	R_LABEL(L_CODE),
		R_SET(RECIPE_OBJECT, -jvm->interpreter),
		R_IF_BELOW(RECIPE_ZERO, jvm->interpreter_size, L_END));
	for (size_t i = 0; i < jvm->heap_count; i++)
		WRITE(R_SET(RECIPE_OBJECT, -jvm->heaps[i].low),
		      R_IF_BELOW(RECIPE_ZERO, jvm->heaps[i].size, L_CODE_HEAP + i));
	WRITE(R_END);
	for (size_t i = 0; i < jvm->heap_count; i++)
		WRITE(R_LABEL(L_CODE_HEAP + i), R_ONCE, R_BITS(jvm->log2_segment, UINT64_MAX), R_STORE(INDEX),
		      R_CONSTANT(LOW, jvm->heaps[i].low), R_CONSTANT(BASE, jvm->heaps[i].map), R_GOTO(L_HOP));
	WRITE(R_LABEL(L_HOP_AGAIN),
		R_STORE(VALUE), R_SET(INDEX, 0), R_SUBTRACT(VALUE, 0), R_STORE(INDEX),
	R_LABEL(L_HOP),
		R_SET(INDEX, 0), R_ADD(BASE, 0), R_STORE(RECIPE_AT), R_LOAD(0, 1),
		R_IF(SEGMENT_FREE, L_END), R_IF(0, L_BLOCK), R_GOTO(L_HOP_AGAIN),
	R_LABEL(L_BLOCK),
		R_SET(INDEX, 0), R_MULTIPLY(RECIPE_ZERO, 1ULL << jvm->log2_segment), R_ADD(LOW, 0),
		R_STORE(RECIPE_AT), R_FIELD(layout->code.block_used), R_IF(0, L_END),
		R_ADVANCE(layout->code.block_size.offset, 0), R_KEEP(RECIPE_AT, HOME),
		R_FIELD(layout->blob.header_size), R_IF(layout->nmethod.size.offset, L_COMPILED),
		R_COPY(0, layout->blob.size.offset), R_VISIT(layout->blob.name.offset, L_TEXT),
	R_LABEL(L_INSTRUCTIONS),
		R_GO(RECIPE_OBJECT), R_COPY(-CODE_BEFORE, CODE_BEFORE + CODE_AFTER_RETURN), R_END,
	R_LABEL(L_TEXT),
		R_ONCE, R_STRING, R_END);
}

/* For blob_find_scope() and blob_read_scope(). */
static void write_scopes(struct writer *writer)
{
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_COMPILED),
		R_COPY(0, layout->nmethod.size.offset), R_VISIT(layout->nmethod.method.offset, L_METHOD));
	write_blob_part(writer, layout->blob.code, BASE);
	write_blob_part(writer, layout->nmethod.scopes, SCOPES);
	write_blob_part(writer, layout->nmethod.metadata, METADATA);
	write_blob_part(writer, layout->nmethod.pcs_end, HIGH);
	write_blob_part(writer, layout->nmethod.pcs, LOW);
	WRITE(R_SET(LOW, PC_RECORD_SIZE), R_STORE(LOW),
	R_LABEL(L_SEARCH),
		R_SET(LOW, 0), R_IF_BELOW(HIGH, 0, L_SEARCH_MIDDLE), R_GOTO(L_INSTRUCTIONS),
	R_LABEL(L_SEARCH_MIDDLE),
		R_SET(HIGH, 0), R_SUBTRACT(LOW, 0), R_DIVIDE(RECIPE_ZERO, 2ULL * PC_RECORD_SIZE),
		R_MULTIPLY(RECIPE_ZERO, PC_RECORD_SIZE), R_ADD(LOW, 0), R_STORE(RECIPE_AT),
		R_LOAD(0, 4), R_ADD(BASE, 0), R_IF_SAME(RECIPE_OBJECT, L_SEARCH_FOUND),
		R_IF_BELOW(RECIPE_OBJECT, 0, L_SEARCH_ABOVE),
		R_KEEP(RECIPE_AT, HIGH), R_GOTO(L_SEARCH),
	R_LABEL(L_SEARCH_ABOVE),
		R_SET(RECIPE_AT, PC_RECORD_SIZE), R_STORE(LOW), R_GOTO(L_SEARCH),
	R_LABEL(L_SEARCH_FOUND),
		R_LOAD(PC_RECORD_SCOPE, 4), R_IF(0, L_INSTRUCTIONS),
	R_LABEL(L_SCOPE),
		R_IF(0, L_END), R_STORE(INDEX), R_ADD(SCOPES, 0), R_STORE(RECIPE_AT),
		R_COPY(0, SCOPE_BYTES_MAX));
	write_compressed(writer, L_SCOPE_NEXT);
	WRITE(R_STORE(NEXT));
	write_compressed(writer, L_SCOPE_METHOD);
	WRITE(R_MULTIPLY(RECIPE_ZERO, WORD_SIZE), R_ADD(METADATA, 0), R_STORE(RECIPE_AT),
		R_VISIT(-WORD_SIZE, L_METHOD),
		R_SET(NEXT, 0), R_IF_BELOW(INDEX, 0, L_SCOPE), R_END);
}

/* Visits entry `n` of the constant pool in BASE. */
static void write_pool_symbol(struct writer *writer)
{
	WRITE(R_MULTIPLY(RECIPE_ZERO, WORD_SIZE), R_ADD(BASE, 0), R_STORE(RECIPE_AT),
	      R_VISIT(writer->layout->pool.size.offset, L_SYMBOL));
}

/* For methods.c. A page of the class archive may be evicted, so what matters most comes first. */
static void write_methods(struct writer *writer)
{
	const struct layout *layout = writer->layout;
	uint64_t body_size = layout->method.body_size.offset;

	WRITE(R_LABEL(L_SLOT),
		R_PEEK(INTERPRETED_METHOD - INTERPRETED_SENDER_SP, 8), R_STORE(RECIPE_AT),
	R_LABEL(L_METHOD),
		R_PEEK(0, 8), R_IF(writer->jvm->method_vtable, L_METHOD_PROVEN),
		R_SUBTRACT(RECIPE_ZERO, writer->jvm->base),
		R_IF_BELOW(RECIPE_ZERO, LIBRARY_SPAN, L_METHOD_PROVEN), R_END,
	R_LABEL(L_METHOD_PROVEN),
		R_ONCE, R_COPY(0, layout->method.access.offset + layout->method.access.width),
		R_FOLLOW(layout->method.body.offset), R_COPY(0, body_size), R_KEEP(RECIPE_AT, HOME),
		R_VISIT(layout->method.pool.offset, L_POOL), R_FIELD(layout->method.pool), R_STORE(BASE),
		R_FIELD(layout->method.name));
	write_pool_symbol(writer);
	WRITE(R_GO(HOME), R_FIELD(layout->method.signature));
	write_pool_symbol(writer);
	WRITE(R_GO(HOME), R_FIELD(layout->method.code_size), R_ADD(RECIPE_ZERO, body_size), R_STORE(INDEX),
		R_FIELD(layout->method.words), R_MULTIPLY(RECIPE_ZERO, WORD_SIZE), R_IF_BELOW(INDEX, 0, L_END),
		R_SUBTRACT(INDEX, 0), R_LIMIT(LINE_TABLE_BYTES_MAX), R_STORE(VALUE),
		R_SET(INDEX, 0), R_ADVANCE(0, 1), R_SET(VALUE, 0), R_COPY_N(0, 1), R_END,
	R_LABEL(L_POOL),
		R_ONCE, R_FOLLOW(layout->pool.holder.offset), R_VISIT(layout->class.name.offset, L_SYMBOL),
		R_FIELD(layout->class.pool), R_STORE(BASE));
	if (writer->jvm->build->major == 11 && layout->class.flags.width)
		WRITE(R_FIELD(layout->class.flags), R_SET(BASE, 0));
	if (layout->pool.source_file.width)
		WRITE(R_STORE(RECIPE_AT), R_FIELD(layout->pool.source_file));
	else
		WRITE(R_FIELD(layout->class.source_file));
	write_pool_symbol(writer);
	WRITE(R_END,
	R_LABEL(L_SYMBOL),
		R_ONCE, R_FIELD(layout->symbol.length), R_LIMIT(SYMBOL_BYTES_MAX),
		R_COPY_N(layout->symbol.text.offset, 1), R_END);
}

/* These three move `at` to an object as heap.c does, and end the visit at null. */
static void write_root(struct writer *writer, uint32_t offset)
{
	if (!writer->jvm->heap.shifted_colours) {
		WRITE(R_FOLLOW(offset));
		return;
	}
	WRITE(R_LOAD(offset, 8), R_STORE(VALUE), R_BITS(COLOUR_SHIFT, COLOUR_MASK),
	      R_MULTIPLY(RECIPE_ZERO, 2 << COLOUR_SHIFT), R_STORE(SCALE), R_SET(VALUE, 0),
	      R_DIVIDE(SCALE, 0), R_IF(0, L_END), R_STORE(RECIPE_AT));
}

static void write_handle(struct writer *writer, struct field field)
{
	if (writer->layout->heap.handle.width)
		WRITE(R_FOLLOW(field.offset));
	write_root(writer, writer->layout->heap.handle.width ? 0 : field.offset);
}

static void write_reference(struct writer *writer, uint32_t offset)
{
	const struct heap_mode *heap = &writer->jvm->heap;

	if (heap->narrow_oops)
		WRITE(R_LOAD(offset, 4), R_IF(0, L_END), R_MULTIPLY(RECIPE_ZERO, 1ULL << heap->oop_shift),
		      R_ADD(RECIPE_ZERO, heap->oop_base), R_STORE(RECIPE_AT));
	else
		write_root(writer, offset);
}

/* Moves `at` from an object to its class. */
static void write_object_class(struct writer *writer)
{
	const struct heap_mode *heap = &writer->jvm->heap;

	if (heap->compact_headers)
		WRITE(R_LOAD(0, 8), R_BITS(COMPACT_CLASS_SHIFT, UINT64_MAX));
	else
		WRITE(R_LOAD(HEADER_CLASS, heap->narrow_classes ? 4 : 8));
	if (heap->narrow_classes)
		WRITE(R_MULTIPLY(RECIPE_ZERO, 1ULL << heap->class_shift), R_ADD(RECIPE_ZERO, heap->class_base));
	WRITE(R_STORE(RECIPE_AT));
}

/* For threads.c. The record need not be a JavaThread; then those visits find nothing. */
static void write_thread(struct writer *writer, struct record_key key)
{
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_THREAD));
	if (key.block)
		WRITE(R_FOLLOW(key.block));
	WRITE(R_FOLLOW(key.offset), R_VISIT(0, L_VTABLE), R_VISIT(layout->thread.name.offset, L_VM_NAME),
		R_FIELD(layout->thread.stack_base), R_FIELD(layout->thread.stack_size),
		R_COPY(layout->thread.anchor.offset, ANCHOR_BYTES));
	if (layout->thread.owner_id.width)
		WRITE(R_FIELD(layout->thread.owner_id));
	if (layout->thread.lock_stack.width)
		WRITE(R_COPY(layout->thread.lock_stack.offset, layout->monitor.stack_size.offset));
	if (writer->jvm->knows_objects)
		WRITE(R_VISIT(layout->thread.pending_monitor.offset, L_MONITOR),
		      R_VISIT(layout->thread.waiting_monitor.offset, L_MONITOR), R_VISIT_AT(L_OWN_OBJECT));
	if (writer->jvm->knows_objects && layout->thread.virtual_object.width)
		WRITE(R_VISIT_AT(L_MOUNTED), R_VISIT_AT(L_CARRIER));
	WRITE(R_END,
	R_LABEL(L_VTABLE),
		R_ONCE, R_COPY(0, VTABLE_BYTES), R_END,
	R_LABEL(L_VM_NAME),
		R_COPY(0, VM_THREAD_NAME_MAX), R_END);
}

static void write_thread_objects(struct writer *writer)
{
	const struct java_fields *fields = &writer->jvm->fields;
	uint32_t header = heap_header_size(writer->jvm);

	WRITE(R_LABEL(L_OWN_OBJECT));
	write_handle(writer, writer->layout->thread.object);
	WRITE(R_LABEL(L_THREAD_OBJECT),
		R_ONCE, R_VISIT_AT(L_STATUS), R_VISIT_AT(L_BLOCKER), R_LOAD(fields->thread.id, 8),
	R_LABEL(L_THREAD_NAME),
		R_LOAD(fields->thread.record, 8));
	write_reference(writer, fields->thread.name);
	WRITE(R_COPY(0, MAX(header, fields->string.coder + 1)));
	write_reference(writer, fields->string.value);
	WRITE(R_COPY(0, fields->string.array_items), R_LOAD(header, 4),
		R_MULTIPLY(RECIPE_ZERO, fields->string.array_item_size), R_LIMIT(STRING_BYTES_MAX),
		R_COPY_N(fields->string.array_items, 1), R_END,
	R_LABEL(L_STATUS));
	if (!fields->thread.status)
		write_reference(writer, fields->thread.holder);
	WRITE(R_LOAD(fields->thread.status ?: fields->holder_status, 4), R_END);
}

/* For locks.c */
static void write_locks(struct writer *writer)
{
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_BLOCKER));
	write_reference(writer, writer->jvm->fields.thread.blocker);
	WRITE(R_ONCE, R_VISIT_AT(L_OBJECT_CLASS));
	write_reference(writer, synchronizer_owner_offset(writer->jvm));
	WRITE(R_GOTO(L_THREAD_NAME),
	R_LABEL(L_MONITOR),
		R_ONCE, R_COPY(0, layout->monitor.size.offset));
	write_handle(writer, layout->monitor.object);
	WRITE(R_LABEL(L_OBJECT_CLASS));
	write_object_class(writer);
	WRITE(	R_LABEL(L_CLASS),
		R_ONCE, R_VISIT(layout->class.name.offset, L_SYMBOL),
		R_FOLLOW(layout->class.super.offset), R_GOTO(L_CLASS));
}

/* For frozen.c. A chunk is searched as a stack is. */
static void write_virtual_threads(struct writer *writer)
{
	const struct java_fields *fields = &writer->jvm->fields;
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_MOUNTED));
	write_handle(writer, layout->thread.virtual_object);
	WRITE(R_GOTO(L_THREAD_OBJECT),
	R_LABEL(L_CARRIER));
	write_handle(writer, layout->thread.object);
	write_reference(writer, fields->thread.continuation);
	WRITE(R_KEEP(RECIPE_AT, HOME), R_GO(RECIPE_OBJECT), R_COPY(0, layout->thread.size.offset),
		R_GO(HOME));
	write_reference(writer, fields->continuation_tail);
	WRITE(R_LABEL(L_CHUNK),
		R_ONCE, R_KEEP(RECIPE_AT, HOME), R_COPY(0, fields->chunk.stack),
		R_LOAD(fields->chunk.size, 4), R_ADD(RECIPE_ZERO, 2), R_STORE(HIGH),
		R_LOAD(fields->chunk.sp, 4), R_STORE(LOW), R_ADVANCE(fields->chunk.stack - 2 * WORD_SIZE, WORD_SIZE),
		R_SET(HIGH, 0), R_SUBTRACT(LOW, 0), R_LIMIT(CHUNK_WORDS_MAX), R_VISIT_EACH(0, L_CHUNK_WORD),
		R_COPY_N(0, WORD_SIZE), R_GO(HOME));
	write_reference(writer, fields->chunk.parent);
	WRITE(R_GOTO(L_CHUNK),
	R_LABEL(L_CHUNK_WORD),
		R_VISIT_AT(L_METHOD), R_GOTO(L_CODE));
}

/* For export_blob.c. The object is a new blob. */
static void write_new_blob(struct writer *writer)
{
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_BLOB),
		R_KEEP(RECIPE_AT, HOME), R_FIELD(layout->blob.total_size), R_COPY_N(0, 1),
		R_FIELD(layout->blob.header_size), R_IF(layout->nmethod.size.offset, L_BLOB_METHODS),
		R_VISIT(layout->blob.name.offset, L_TEXT), R_END,
	R_LABEL(L_BLOB_METHODS),
		R_VISIT(layout->nmethod.method.offset, L_METHOD));
	if (layout->nmethod.side_size.width)
		WRITE(R_FIELD(layout->nmethod.side_size), R_FOLLOW(layout->nmethod.pcs.base.offset), R_COPY_N(0, 1));
	write_blob_part(writer, layout->nmethod.metadata, LOW);
	write_blob_part(writer, layout->nmethod.metadata_end, HIGH);
	WRITE(R_GO(LOW), R_SET(HIGH, 0), R_SUBTRACT(LOW, 0), R_DIVIDE(RECIPE_ZERO, WORD_SIZE), R_LIMIT(METADATA_MAX),
		R_VISIT_EACH(0, L_METADATA),
		R_CONSTANT(RECIPE_AT, writer->jvm->compile_count), R_LOAD(0, 8), R_END,
	/* Where a method has its body, a class has no pointer, and a profile has one to a method. */
	R_LABEL(L_METADATA),
		R_PEEK(layout->method.body.offset, 8), R_STORE(RECIPE_AT), R_PEEK(0, 8),
		R_IF(writer->jvm->method_vtable, L_END), R_SUBTRACT(RECIPE_ZERO, writer->jvm->base),
		R_IF_BELOW(RECIPE_ZERO, LIBRARY_SPAN, L_END), R_GO(RECIPE_OBJECT), R_GOTO(L_METHOD));
}

/* Adds the symbol that the pointer at at+offset leads to. */
static void write_event_symbol(struct writer *writer, uint64_t offset)
{
	WRITE(R_FOLLOW(offset), R_FIELD(writer->layout->symbol.length),
	      R_EVENT_BYTES(writer->layout->symbol.text.offset));
}

/* These need only the layout. The class of a method that is unloaded may be gone. */
static void write_events(struct writer *writer)
{
	const struct layout *layout = writer->layout;

	WRITE(R_LABEL(L_UNLOAD_EVENT),
		R_CONSTANT(NEXT, 0), R_GOTO(L_CODE_RANGE),
	R_LABEL(L_CODE_EVENT),
		R_CONSTANT(NEXT, 1),
	R_LABEL(L_CODE_RANGE),
		R_FIELD(layout->blob.header_size), R_IF(layout->nmethod.size.offset, L_NMETHOD_RANGE),
	R_LABEL(L_END),
		R_END,
	R_LABEL(L_NMETHOD_RANGE),
		R_KEEP(RECIPE_AT, HOME));
	write_blob_part(writer, layout->blob.code, LOW);
	WRITE(R_EVENT_VALUE(0), R_SET(NEXT, 0), R_IF(0, L_END),
		R_GO(HOME), R_FOLLOW(layout->nmethod.method.offset), R_FOLLOW(layout->method.body.offset),
		R_FIELD(layout->method.name), R_STORE(INDEX), R_FOLLOW(layout->method.pool.offset),
		R_KEEP(RECIPE_AT, BASE), R_FOLLOW(layout->pool.holder.offset));
	write_event_symbol(writer, layout->class.name.offset);
	WRITE(R_EVENT_CHARS("."), R_GO(BASE), R_SET(INDEX, 0), R_ADVANCE(0, WORD_SIZE));
	write_event_symbol(writer, layout->pool.size.offset);
	WRITE(R_EVENT_SEAL(EVENT_SLASHES), R_END,
	R_LABEL(L_THROW_EVENT));
	if (writer->jvm->knows_objects) {
		WRITE(R_FOLLOW(0));
		write_object_class(writer);
	} else {
		WRITE(R_END);
	}
	WRITE(R_LABEL(L_CLASS_EVENT));
	write_event_symbol(writer, layout->class.name.offset);
	WRITE(R_EVENT_SEAL(EVENT_SLASHES), R_END);
}

static void write_all(struct writer *writer, struct record_key key)
{
	WRITE(R_LABEL(L_COUNTERS),
		R_CONSTANT(RECIPE_AT, writer->layout->counters.offset), R_LOAD(0, 8), R_STORE(LOW),
		R_CONSTANT(RECIPE_AT, writer->layout->counters_end.offset), R_LOAD(0, 8), R_STORE(HIGH),
		R_GO(LOW), R_SET(HIGH, 0), R_SUBTRACT(LOW, 0), R_LIMIT(COUNTER_BYTES_MAX), R_COPY_N(0, 1), R_END,
	R_LABEL(L_DEATH),
		R_CONSTANT(RECIPE_AT, writer->layout->counters.offset), R_VISIT_AT(L_COUNTERS),
		R_CONSTANT(RECIPE_AT, writer->jvm->heap.is_collecting), R_LOAD(0, 1),
		R_CONSTANT(RECIPE_AT, writer->jvm->virtual_thread_class),
		R_LOAD(writer->layout->class.state.offset, 1), R_END);
	write_blob_search(writer);
	write_scopes(writer);
	write_methods(writer);
	write_new_blob(writer);
	write_thread(writer, key);
	if (!writer->jvm->knows_objects)
		return;
	write_thread_objects(writer);
	write_locks(writer);
	if (writer->layout->thread.virtual_object.width)
		write_virtual_threads(writer);
}

/* clang-format on */

/* Adds the recipes of events to what has been written. */
static struct recipe_labels writer_finish(struct writer *writer, struct recipe_book *ret)
{
	write_events(writer);

	struct recipe_labels labels =
		recipe_book_write(ret, writer->source.items, writer->source.count);
	vec_deinit(&writer->source);
	ret->at_probe[HOTSPOT_PROBE_BLOB] = labels.step[L_BLOB];
	ret->at_probe[HOTSPOT_PROBE_CODE_EVENT] = labels.step[L_CODE_EVENT];
	ret->at_probe[HOTSPOT_PROBE_UNLOAD_EVENT] = labels.step[L_UNLOAD_EVENT];
	ret->at_probe[HOTSPOT_PROBE_CLASS_EVENT] = labels.step[L_CLASS_EVENT];
	ret->at_probe[HOTSPOT_PROBE_THROW_EVENT] = labels.step[L_THROW_EVENT];
	return labels;
}

void hotspot_write_early_recipes(const struct jvm *jvm, struct recipe_book *ret)
{
	writer_finish(&(struct writer){ .jvm = jvm, .layout = &jvm->layout }, ret);
}

void hotspot_write_recipes(const struct jvm *jvm, struct record_key key, struct recipe_book *ret)
{
	struct writer writer = { .jvm = jvm, .layout = &jvm->layout };
	uint64_t low = UINT64_MAX, high = 0;

	write_all(&writer, key);

	struct recipe_labels labels = writer_finish(&writer, ret);
	for (size_t i = 0; i < jvm->heap_count; i++) {
		low = MIN(low, jvm->heaps[i].low);
		high = MAX(high, jvm->heaps[i].low + jvm->heaps[i].size);
	}
	ret->at_death = labels.step[L_DEATH];
	ret->at_thread = key.offset ? labels.step[L_THREAD] : RECIPE_NONE;
	ret->at_register = labels.step[L_REGISTER];
	ret->filters[0] = (struct recipe_filter){ .low = low,
						  .size = high - low,
						  .entry = labels.step[L_CODE] };
	/* An interpreted frame holds its caller's stack pointer, two slots above its method. */
	ret->filters[1] =
		(struct recipe_filter){ .low = WORD_SIZE,
					.size = SENDER_SPAN,
					.entry = labels.step[L_SLOT],
					.is_relative = true,
					.link_entry = labels.step[L_METHOD],
					.link_offset = INTERPRETED_METHOD - INTERPRETED_SENDER_SP };
}

#include "fake_jvm.h"

#include <stdio.h>
#include <string.h>

#include "arch/regs.h"

#define LOG2_SEGMENT 6
#define SEGMENTS 32
#define BLOB_SEGMENTS 6
#define BLOB_CODE 128
#define BLOB_DATA 192
#define OOP_SHIFT 3
#define VTABLE (HEAP_BASE + 0x100000)
#define KEY_OFFSET 32
#define STATUS_RUNNABLE 5

struct java_field {
	const char *name;
	uint32_t offset;
	bool is_static;
};

uint64_t fake_offset(const struct fake_jvm *fake, const char *name)
{
	return jvm_tables_find(&fake->tables, name).field.offset;
}

void fake_set(struct fake_jvm *fake, uint64_t object, const char *name, uint64_t value)
{
	struct field field = jvm_tables_find(&fake->tables, name).field;

	if (field.width)
		heap_put(fake->heap, object + field.offset, value,
			 field.width < 8 ? field.width : 8);
}

/* Sets a field that moved between JDKs, by all of its names. */
#define fake_set_any(fake, object, value, ...)                                                  \
	for (const char *const *name_ = (const char *[]){ __VA_ARGS__, NULL }; *name_; name_++) \
	fake_set(fake, object, *name_, value)

static uint64_t fake_new(struct fake_jvm *fake, const char *type, size_t more)
{
	return heap_alloc(fake->heap, fake_offset(fake, type) + more);
}

uint8_t *fake_compress(const struct fake_jvm *fake, uint8_t *at, uint32_t value)
{
	unsigned bias = fake->major >= 21, low = 192 - bias;

	for (int i = 0; i < 4 && value >= low; i++, value = (value - low) / 64)
		*at++ = 192 + (value - low) % 64;
	*at++ = value + bias;
	return at;
}

uint64_t fake_symbol(struct fake_jvm *fake, const char *bytes)
{
	uint64_t symbol = fake_new(fake, "Symbol::_body", strlen(bytes));

	fake_set(fake, symbol, "Symbol::_length", strlen(bytes));
	heap_write(fake->heap, symbol + fake_offset(fake, "Symbol::_body"), bytes, strlen(bytes));
	return symbol;
}

/* The names get the indices from 1 on. */
static uint64_t fake_pool(struct fake_jvm *fake, uint64_t class, const char **names, size_t count)
{
	uint64_t pool = fake_new(fake, "ConstantPool", 8 * (count + 1));

	fake_set(fake, pool, "::_pool_holder", class);
	for (size_t i = 0; i < count; i++)
		heap_put_u64(fake->heap, pool + fake_offset(fake, "ConstantPool") + 8 * (i + 1),
			     fake_symbol(fake, names[i]));
	return pool;
}

static uint8_t *field_encode(struct fake_jvm *fake, uint8_t *at, const struct java_field *field,
			     uint16_t name)
{
	uint16_t access = field->is_static ? 8 : 2;
	const uint16_t slots[] = { access, name, 1, 0, field->offset << 2 | 1, 0 };
	/* The flag 1 says that the index of an initial value follows. */
	const uint32_t numbers[] = { name, 1, field->offset, access, field->is_static, 300 };

	if (fake->major < 21)
		return mempcpy(at, slots, sizeof(slots));
	for (int i = 0; i < 5 + field->is_static; i++)
		at = fake_compress(fake, at, numbers[i]);
	return at;
}

static void class_declare(struct fake_jvm *fake, uint64_t class, const struct java_field *fields,
			  size_t count)
{
	const char *names[16] = { "Cart.java" };
	uint8_t bytes[256] = { 0 }, *at = bytes + 4;

	if (fake->major >= 21)
		at = fake_compress(fake, fake_compress(fake, at, count), 0);
	for (size_t i = 0; i < count; i++) {
		names[i + 1] = fields[i].name;
		at = field_encode(fake, at, &fields[i], i + 2);
	}

	uint64_t pool = fake_pool(fake, class, names, count + 1);
	uint64_t table = heap_copy(fake->heap, bytes, at - bytes);
	fake_set(fake, pool, "ConstantPool::_source_file_name_index", 1);
	fake_set(fake, class, "InstanceKlass::_source_file_name_index", 1);
	fake_set(fake, class, "InstanceKlass::_constants", pool);
	fake_set(fake, class, "::_java_fields_count", count);
	fake_set_any(fake, class, table, "::_fields", "::_fieldinfo_stream");
}

uint64_t fake_class(struct fake_jvm *fake, const char *name, uint64_t super)
{
	uint64_t class = fake_new(fake, "InstanceKlass", 0);

	fake_set(fake, class, "Klass::_name", fake_symbol(fake, name));
	fake_set(fake, class, "Klass::_super", super);
	class_declare(fake, class, NULL, 0);
	return class;
}

#define KNOWN_CLASS(fake, key, name, ...)                                        \
	known_class(fake, key, name, (const struct java_field[]){ __VA_ARGS__ }, \
		    sizeof((struct java_field[]){ __VA_ARGS__ }) / sizeof(struct java_field))

static uint64_t known_class(struct fake_jvm *fake, const char *key, const char *name,
			    const struct java_field *fields, size_t count)
{
	cleanup(freep) char *slot =
		xasprintf("::%s_klass_knum%s]", key, fake->major >= 17 ? ")" : "");
	uint64_t class = fake_class(fake, name, fake->object_class);

	class_declare(fake, class, fields, count);
	fake_set(fake, 0, slot, class);
	return class;
}

uint64_t fake_method(struct fake_jvm *fake, uint64_t class, const char *name, const uint64_t *lines,
		     size_t count)
{
	uint8_t table[128], *at = table;

	for (size_t i = 0; i < count; i += 2) {
		int32_t index = lines[i] - (i ? lines[i - 2] : 0);
		int32_t line = lines[i + 1] - (i ? lines[i - 1] : 0);

		if (index >= 0 && index < 31 && line > 0 && line < 8) {
			*at++ = index << 3 | line;
			continue;
		}
		*at++ = 0xff;
		at = fake_compress(fake, at, index < 0 ? -2 * index - 1 : 2 * index);
		at = fake_compress(fake, at, line < 0 ? -2 * line - 1 : 2 * line);
	}

	uint64_t method = fake_new(fake, "Method", 0);
	uint64_t body = fake_new(fake, "ConstMethod", FAKE_BYTECODES + (at - table) + 1);
	heap_write(fake->heap, body + fake_offset(fake, "ConstMethod") + FAKE_BYTECODES, table,
		   at - table);
	fake_set(fake, method, "Method::vtable", VTABLE);
	fake_set(fake, method, "::_constMethod", body);
	fake_set(fake, body, "ConstMethod::_constants",
		 fake_pool(fake, class, (const char *[]){ name, "()V" }, 2));
	fake_set_any(fake, body, count > 0, "ConstMethod::_flags", "ConstMethod::_flags._flags");
	fake_set(fake, body, "::_code_size", FAKE_BYTECODES);
	fake_set(fake, body, "::_name_index", 1);
	fake_set(fake, body, "::_signature_index", 2);
	return method;
}

static bool has_narrow_oops(const struct fake_jvm *fake)
{
	return fake->major != 11 && fake->major != 21;
}

static uint32_t header_size(const struct fake_jvm *fake)
{
	return fake->major == 25 ? 8 : fake->major == 11 ? 16 : 12;
}

static uint64_t root_encode(const struct fake_jvm *fake, uint64_t object)
{
	return fake->major == 21 ? object << 14 | 1 << 13 : object;
}

void fake_set_reference(struct fake_jvm *fake, uint64_t address, uint64_t object)
{
	if (has_narrow_oops(fake))
		heap_put_u32(fake->heap, address, object ? (object - HEAP_BASE) >> OOP_SHIFT : 0);
	else
		heap_put_u64(fake->heap, address, root_encode(fake, object));
}

void fake_set_handle(struct fake_jvm *fake, uint64_t holder, const char *name, uint64_t object)
{
	uint64_t root = root_encode(fake, object);

	fake_set(fake, holder, name,
		 fake->major >= 17 ? heap_words(fake->heap, 0, WORDS(root)) : root);
}

uint64_t fake_object(struct fake_jvm *fake, uint64_t class, size_t size)
{
	uint64_t object = heap_alloc(fake->heap, size);

	heap_put_u64(fake->heap, object, fake->major == 25 ? (class - HEAP_BASE) << 42 | 1 : 1);
	if (fake->major == 11)
		heap_put_u64(fake->heap, object + 8, class);
	else if (fake->major != 25)
		heap_put_u32(fake->heap, object + 8, class - HEAP_BASE);
	return object;
}

uint64_t fake_string(struct fake_jvm *fake, const uint16_t *units)
{
	size_t count = 0, width = fake->major == 8 ? 2 : 1;

	for (; units[count]; count++)
		width = units[count] > 0xff ? 2 : width;

	uint64_t string = fake_object(fake, fake->string_class, JAVA_CODER + 1);
	uint64_t array = fake_object(fake, fake->array_class, JAVA_ITEMS + count * width);
	heap_put_u32(fake->heap, array + header_size(fake),
		     fake->major == 8 ? count : count * width);
	for (size_t i = 0; i < count; i++)
		heap_put(fake->heap, array + JAVA_ITEMS + i * width, units[i], width);
	heap_put(fake->heap, string + JAVA_CODER, width - 1, 1);
	fake_set_reference(fake, string + JAVA_VALUE, array);
	return string;
}

void fake_set_status(struct fake_jvm *fake, uint64_t thread_object, uint32_t status)
{
	uint64_t holder = thread_object;

	if (fake->major >= 21) {
		holder = fake_object(fake, fake->object_class, JAVA_STATUS + 4);
		fake_set_reference(fake, thread_object + JAVA_STATUS, holder);
	}
	heap_put_u32(fake->heap, holder + JAVA_STATUS, status);
}

uint64_t fake_thread_object(struct fake_jvm *fake, const uint16_t *name, uint64_t id)
{
	uint64_t object = fake_object(fake, fake->thread_class, JAVA_CONTINUATION + 8);

	fake_set_reference(fake, object + JAVA_NAME, fake_string(fake, name));
	heap_put_u64(fake->heap, object + JAVA_ID, id);
	fake_set_status(fake, object, STATUS_RUNNABLE);
	return object;
}

uint64_t fake_monitor(struct fake_jvm *fake, uint64_t object, const struct fake_thread *owner)
{
	uint64_t monitor = fake_new(fake, "ObjectMonitor", 0);

	fake_set_handle(fake, monitor, "ObjectMonitor::_object", object);
	if (owner)
		fake_set(fake, monitor, "::_owner",
			 fake->major == 25 ? 11 + (uint64_t)(owner - fake->threads)
					   : owner->record);
	return monitor;
}

uint64_t fake_synchronizer(struct fake_jvm *fake, const char *class_name, uint64_t owner_object)
{
	uint64_t root = fake_class(fake, "java/util/concurrent/locks/AbstractOwnableSynchronizer",
				   fake->object_class);
	uint64_t object = fake_object(fake, fake_class(fake, class_name, root), 24);

	fake_set_reference(fake, object + (has_narrow_oops(fake) ? header_size(fake) : 16),
			   owner_object);
	return object;
}

static void fake_add_flags(struct fake_jvm *fake)
{
	const struct {
		char name[32];
		bool value;
	} flags[] = {
		{ "UseCompressedOops", has_narrow_oops(fake) },
		{ "UseCompressedClassPointers", fake->major != 11 },
		{ "UseCompactObjectHeaders", fake->major == 25 },
		{ "UseZGC", fake->major == 21 },
		{ "ZGenerational", fake->major == 21 },
	};
	uint64_t table = heap_alloc(fake->heap, 16 * ARRAY_SIZE(flags));

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		uint64_t flag = heap_copy(fake->heap, &flags[i], sizeof(flags[i]));

		heap_write(fake->heap, table + 16 * i, (uint64_t[]){ flag, flag + 32 }, 16);
	}
	fake_set(fake, 0, "::flags", table);
	fake_set(fake, 0, "::numFlags", ARRAY_SIZE(flags));
	fake_set_any(fake, 0, HEAP_BASE, "::_narrow_oop._base", "CompressedOops::_base",
		     "::_narrow_klass._base", "CompressedKlassPointers::_base");
	fake_set_any(fake, 0, OOP_SHIFT, "::_narrow_oop._shift", "CompressedOops::_shift");
	fake->is_collecting = heap_alloc(fake->heap, 1);
	fake_set(fake, 0, "::_collectedHeap", fake->is_collecting);
}

static void fake_add_classes(struct fake_jvm *fake)
{
	bool has_loom = fake->major >= 21;

	fake->object_class = known_class(fake, "Object", "java/lang/Object", NULL, 0);
	fake->string_class =
		KNOWN_CLASS(fake, "String", "java/lang/String", { "value", JAVA_VALUE, false },
			    { fake->major == 8 ? "hash" : "coder", JAVA_CODER, false });
	fake->thread_class =
		KNOWN_CLASS(fake, "Thread", "java/lang/Thread", { "name", 1000, true },
			    { "name", JAVA_NAME, false }, { "eetop", JAVA_RECORD, false },
			    { "tid", JAVA_ID, false },
			    { has_loom ? "holder" : "threadStatus", JAVA_STATUS, false },
			    { "parkBlocker", JAVA_BLOCKER, false },
			    { has_loom ? "cont" : "group", JAVA_CONTINUATION, false });
	if (has_loom) {
		KNOWN_CLASS(fake, "Thread_FieldHolder", "java/lang/Thread$FieldHolder",
			    { "threadStatus", JAVA_STATUS, false });
		KNOWN_CLASS(fake, "Continuation", "jdk/internal/vm/Continuation",
			    { "tail", JAVA_TAIL, false });

		uint64_t chunk = KNOWN_CLASS(
			fake, "StackChunk", "jdk/internal/vm/StackChunk",
			{ "parent", JAVA_PARENT, false }, { "size", JAVA_CHUNK_SIZE, false },
			{ "sp", JAVA_CHUNK_SP, false },
			{ fake->major == 21 ? "argsize" : "bottom", JAVA_CHUNK_END, false });
		fake_set(fake, chunk, "::_layout_helper", JAVA_CHUNK_STACK | 1);
	}
	fake->array_class = fake_class(fake, fake->major == 8 ? "[C" : "[B", fake->object_class);
	fake_set(fake, fake->array_class, "::_layout_helper", 0xc0000000 | JAVA_ITEMS << 16);

	fake->shop_class = fake_class(fake, "shop/Cart", fake->object_class);
	fake->leaf = fake_method(fake, fake->shop_class, "leaf", WORDS(0, 11, 4, 12));
	fake->work = fake_method(fake, fake->shop_class, "work", WORDS(0, 21, 200, 22));
	fake->main = fake_method(fake, fake->shop_class, "main", WORDS(0, 31, 7, 32));
	fake_set(fake, fake->object_class, "::_methods",
		 heap_words(fake->heap, 8, WORDS(fake->main)));
}

/* Returns the blob. Its code is at BLOB_CODE. */
static uint64_t fake_add_blob(struct fake_jvm *fake, const char *name, const char *code,
			      size_t size)
{
	uint64_t block = fake->code_heap + (fake->code_used << LOG2_SEGMENT);
	uint64_t blob = block + fake_offset(fake, "HeapBlock");

	/* A search takes several hops. */
	for (uint64_t i = 0; i < BLOB_SEGMENTS; i++)
		heap_put(fake->heap, fake->code_map + fake->code_used++, i > 0, 1);
	fake_set(fake, block, "::_used", 1);
	fake_set(fake, blob, "CodeBlob::_name", heap_text(fake->heap, name));
	fake_set(fake, blob, "CodeBlob::_size", block + (BLOB_SEGMENTS << LOG2_SEGMENT) - blob);
	fake_set(fake, blob, "::_header_size", fake_offset(fake, "CodeBlob"));
	fake_set(fake, blob, "::_code_begin", blob + BLOB_CODE);
	fake_set(fake, blob, "::_code_offset", BLOB_CODE);
	fake_set(fake, blob, "CodeBlob::_data_offset", BLOB_DATA);
	heap_write(fake->heap, blob + BLOB_CODE, code, size);
	return blob;
}

#define ADD_BLOB(fake, name, code) fake_add_blob(fake, name, code, sizeof(code) - 1)

static void fake_add_compiled(struct fake_jvm *fake)
{
	uint64_t blob = ADD_BLOB(fake, "nmethod",
				 "\x55\x48\x83\xec\x10\xe8\0\0\0\0\x48\x83\xc4\x10\x5d\xc3\xf4");
	uint8_t scopes[32] = { 0xff }, *at = scopes + 1;

	/* Each is its caller's offset, 1 + the index of its method, and 1 + a bytecode index. */
	at = fake_compress(fake, fake_compress(fake, fake_compress(fake, at, 0), 1), 251);
	uint32_t inner = at - scopes;
	fake_compress(fake, fake_compress(fake, fake_compress(fake, at, 1), 2), 6);

	const uint32_t records[][4] = { { -1 }, { 3, 1 }, { AT_ADD, inner }, { 40, 1 }, { 99 } };
	uint64_t metadata = blob + BLOB_DATA, apart = fake->major == 25 ? metadata : blob;
	fake->compiled = blob + BLOB_CODE;
	fake->records = metadata + 16;
	fake->scopes = fake->records + sizeof(records);
	heap_write(fake->heap, metadata, (uint64_t[]){ fake->work, fake->leaf }, 16);
	heap_write(fake->heap, fake->records, records, sizeof(records));
	heap_write(fake->heap, fake->scopes, scopes, sizeof(scopes));

	fake_set(fake, blob, "::_header_size", fake_offset(fake, "nmethod"));
	fake_set(fake, blob, "::_frame_size", 4);
	fake_set(fake, blob, "::_method", fake->work);
	fake_set(fake, blob, "::_orig_pc_offset", 8);
	fake_set(fake, blob, "::_deopt_handler_begin", fake->compiled + AT_DEOPTIMIZE);
	fake_set_any(fake, blob, BLOB_CODE + AT_DEOPTIMIZE, "::_stub_offset",
		     "::_deoptimize_offset", "::_deopt_handler_offset");
	fake_set(fake, blob, "::_metadata_offset", BLOB_DATA);
	fake_set(fake, blob, "::_mutable_data", metadata - 24);
	fake_set(fake, blob, "::_relocation_size", 24);
	fake_set(fake, blob, "::_immutable_data", apart);
	fake_set(fake, blob, "::_scopes_pcs_offset", fake->records - apart);
	fake_set(fake, blob, "::_scopes_data_begin", fake->scopes);
	fake_set_any(fake, blob, fake->scopes - apart, "::_scopes_data_offset",
		     "::_dependencies_offset");
}

static void fake_add_code(struct fake_jvm *fake)
{
	struct heap *heap = fake->heap;
	uint64_t size = SEGMENTS << LOG2_SEGMENT, queue = heap_alloc(heap, 12);
	uint64_t list = heap_alloc(heap, 12);

	fake->code_heap = heap_alloc(heap, size);
	fake->code_map = heap_alloc(heap, SEGMENTS);
	for (size_t i = 0; i < SEGMENTS; i++)
		heap_put(heap, fake->code_map + i, 0xff, 1);

	uint64_t record = heap_words(
		heap, 0,
		WORDS(fake->code_heap, fake->code_heap + size, fake->code_map, 0, LOG2_SEGMENT));
	fake_set(fake, 0, "CodeCache::_heap", record);
	fake_set(fake, 0, "CodeCache::_heaps", list);
	fake_set(fake, list, "::_len", 1);
	fake_set(fake, list, "::_data", heap_words(heap, 0, WORDS(record)));

	/* jmp [r10 + 8 * rbx]; call rcx; mov rsp, [r15 + 8] */
	fake->interpreter = ADD_BLOB(fake, "Interpreter", "\x41\xff\x24\xda") + BLOB_CODE;
	fake->call_stub_return = ADD_BLOB(fake, "StubRoutines", "\xff\xd1\xf4") + BLOB_CODE + 2;
	fake->barrier = ADD_BLOB(fake, "barrier", "\x49\x8b\xa7\x08\0\0\0") + BLOB_CODE;
	fake->native_return = heap_words(heap, 16, WORDS(0xd1ff, 0)) + 18;
	fake_set(fake, 0, "AbstractInterpreter::_code", queue);
	fake_set(fake, queue, "::_stub_buffer", fake->interpreter);
	fake_set(fake, queue, "::_buffer_limit", 64);
	fake_set(fake, 0, "::_call_stub_return_address", fake->call_stub_return);
	fake_add_compiled(fake);
}

/* The slots of main() at its bytecode 9, up to its frame pointer. */
static void interpreted_fill(struct fake_jvm *fake, uint64_t bp, uint64_t sender_sp)
{
	struct peek peek = { fake->heap->memory, false };
	uint64_t body = peek_u64(&peek, fake->main + fake_offset(fake, "::_constMethod"));

	heap_put_u64(fake->heap, bp - 8, sender_sp);
	heap_put_u64(fake->heap, bp - 24, fake->main);
	heap_put_u64(fake->heap, bp - (fake->major == 8 ? 56 : 64),
		     body + fake_offset(fake, "ConstMethod") + 9);
}

static void thread_fill_stack(struct fake_jvm *fake, struct fake_thread *thread)
{
	uint64_t sp = thread->stack + 64, bp = sp + 128, stub_bp = bp + 128;

	heap_write(fake->heap, sp + 16, (uint64_t[]){ bp, fake->interpreter }, 16);
	interpreted_fill(fake, bp, bp + 16);
	heap_write(fake->heap, bp, (uint64_t[]){ stub_bp, fake->call_stub_return }, 16);
	heap_put_u64(fake->heap, stub_bp + 8, fake->native_return);
	thread->kernel.regs[DWARF_IP] = fake->compiled + AT_ADD;
	thread->kernel.regs[DWARF_SP] = sp;
	thread->kernel.regs[DWARF_BP] = bp;
}

static void fake_add_thread(struct fake_jvm *fake, unsigned i)
{
	struct fake_thread *thread = &fake->threads[i];
	uint64_t record = thread->record = fake_new(fake, "JavaThread", 0);
	uint64_t handle = heap_words(fake->heap, KEY_OFFSET - 8, WORDS(1, record));
	uint16_t name[] = u"worker 0";

	name[7] += i;
	thread->object = fake_thread_object(fake, name, 11 + i);
	thread->stack = heap_alloc(fake->heap, FAKE_STACK_SIZE);
	thread->kernel = (struct rec_thread){ .head = { .tid = 101 + i, .lane = LANE_SWEEP },
					      .ns_tid = 101 + i,
					      .thread_pointer = handle,
					      .stack_start = thread->stack,
					      .stack_top = thread->stack + FAKE_STACK_SIZE };
	thread_fill_stack(fake, thread);
	heap_put_u64(fake->heap, thread->object + JAVA_RECORD, record);
	fake_set(fake, record, "Thread::vtable", VTABLE);
	fake_set(fake, record, "::_osthread", heap_words(fake->heap, 0, WORDS(handle, 101 + i)));
	fake_set(fake, record, "::_stack_base", thread->kernel.stack_top);
	fake_set(fake, record, "::_stack_size", FAKE_STACK_SIZE);
	fake_set(fake, record, "::_next", i ? thread[-1].record : 0);
	fake_set(fake, record, "::_monitor_owner_id", 11 + i);
	fake_set_handle(fake, record, "::_threadObj", thread->object);
	fake_set_handle(fake, record, "::_vthread", thread->object);
}

static void fake_add_threads(struct fake_jvm *fake)
{
	uint64_t list = heap_alloc(fake->heap, 12),
		 items = heap_alloc(fake->heap, 8 * FAKE_THREADS);

	for (unsigned i = 0; i < FAKE_THREADS; i++) {
		fake_add_thread(fake, i);
		heap_put_u64(fake->heap, items + 8 * i, fake->threads[i].record);
	}
	fake_set(fake, 0, "Threads::_thread_list", fake->threads[FAKE_THREADS - 1].record);
	fake_set(fake, 0, "::_java_thread_list", list);
	fake_set(fake, list, "ThreadsList::_length", FAKE_THREADS);
	fake_set(fake, list, "ThreadsList::_threads", items);
}

static uint64_t fake_chunk(struct fake_jvm *fake, uint64_t parent)
{
	enum {
		SIZE = 24,
		SP = 2,
		BP = 20
	};
	uint64_t chunk = fake_object(fake, fake->object_class, JAVA_CHUNK_STACK + 8 * SIZE);
	uint64_t stack = chunk + JAVA_CHUNK_STACK;

	fake_set_reference(fake, chunk + JAVA_PARENT, parent);
	heap_write(fake->heap, chunk + JAVA_CHUNK_SIZE,
		   (uint32_t[]){ SIZE, SP, fake->major == 21 ? 0 : SIZE }, 12);
	heap_put_u64(fake->heap, stack + 8 * (SP - 1), fake->compiled + AT_ADD);
	heap_write(fake->heap, stack + 8 * (SP + 2),
		   (uint64_t[]){ BP - (SP + 2), fake->interpreter }, 16);
	interpreted_fill(fake, stack + 8 * BP, 2);
	heap_put_u64(fake->heap, stack + 8 * BP - 56, SIZE - 1 - BP); /* its locals */
	return chunk;
}

uint64_t fake_mount(struct fake_jvm *fake, struct fake_thread *carrier)
{
	uint64_t continuation = fake_object(fake, fake->object_class, JAVA_TAIL + 8);
	uint64_t sp = carrier->kernel.regs[DWARF_SP], entry = sp + 192;

	fake_set_reference(fake, continuation + JAVA_TAIL, fake_chunk(fake, fake_chunk(fake, 0)));
	fake_set_reference(fake, carrier->object + JAVA_CONTINUATION, continuation);
	fake_set_handle(fake, carrier->record, "::_vthread", fake_thread_object(fake, u"job", 77));

	/* The compiled frame returns to the barrier, and the entry lies in the outermost frame. */
	heap_put_u64(fake->heap, sp + 24, fake->barrier);
	heap_put_u64(fake->heap, entry + 16, continuation);
	fake_set(fake, carrier->record, "::_cont_entry", entry);
	return continuation;
}

bool fake_jvm_learn(struct fake_jvm *fake, struct memory *memory)
{
	struct jvm *jvm = &fake->jvm;

	thread_list_deinit(&fake->list);
	fake->list.key.offset = 0;
	*jvm = (struct jvm){ .build = &fake->tables.build, .base = HEAP_BASE };
	fake->view = (struct jvm_view){ jvm, &fake->list, &fake->target, memory, memory };
	jvm->knows_code = !layout_read(jvm->build, jvm->base, memory, &jvm->layout) &&
			  jvm_learn_code(jvm, memory);
	if (!jvm->knows_code)
		return false;
	jvm->knows_objects = jvm_learn_objects(jvm, memory);
	thread_list_update(&fake->list, jvm, memory);
	return true;
}

struct fake_jvm *fake_jvm_new(unsigned major)
{
	struct fake_jvm *fake = xzalloc(sizeof(*fake));

	fake->major = major;
	fake->heap = heap_new();
	jvm_tables_init(fake->heap, major, &fake->tables);
	fake_add_flags(fake);
	fake_add_classes(fake);
	fake_add_code(fake);
	fake_add_threads(fake);
	vec_push(
		&fake->mappings,
		(struct mapping){ .start = HEAP_BASE, .end = VTABLE, .flags = MAPPING_EXECUTABLE });
	fake->target.mappings = &fake->mappings;
	fake_jvm_learn(fake, fake->heap->memory);
	return fake;
}

void fake_jvm_free(struct fake_jvm *fake)
{
	if (!fake)
		return;
	vec_deinit(&fake->mappings);
	thread_list_deinit(&fake->list);
	jvm_tables_deinit(&fake->tables);
	heap_free(fake->heap);
	free(fake);
}

struct fake_jvm *fake_jvm_next(struct fake_jvm *fake)
{
	static const unsigned after[26] = { [8] = 11, [11] = 17, [17] = 21, [21] = 25 };
	unsigned major = after[fake->major];

	fake_jvm_free(fake);
	return major ? fake_jvm_new(major) : NULL;
}

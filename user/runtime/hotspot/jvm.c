#include "runtime/hotspot/jvm.h"

#include <string.h>

#include "base/text.h"
#include "runtime/hotspot/classes.h"
#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/thread_list.h"

#define FLAGS_MAX 8192
#define FLAG_NAME_MAX 32
#define KNOWN_CLASSES_MAX 256
#define INTERPRETER_BYTES_MAX (4 << 20)
#define POINTER_ARRAY_ITEMS 8
#define CLASS_INITIALIZED 4 /* at least; some updates of JDK 21 have one more state before it */
#define SOURCE_LAUNCHER "jdk.compiler/com.sun.tools.javac.launcher."

static void jvm_add_code_heap(struct jvm *jvm, struct peek *peek, uint64_t heap)
{
	const struct layout *layout = &jvm->layout;
	uint64_t space = heap + layout->code.memory.offset;
	uint64_t low = peek_field(peek, space, layout->code.space_low);

	jvm->heaps[jvm->heap_count++] = (struct code_heap){
		.low = low,
		.space = space,
		.size = peek_field(peek, space, layout->code.space_high) - low,
		.map = peek_field(peek, heap + layout->code.map.offset, layout->code.space_low),
	};
	jvm->log2_segment = peek_field(peek, heap, layout->code.log2_segment) % 32;
}

bool jvm_learn_code(struct jvm *jvm, struct memory *memory)
{
	const struct layout *layout = &jvm->layout;
	struct peek peek = { memory, false };

	jvm->heap_count = 0;
	if (layout->code.heaps.width) {
		uint64_t list = peek_field(&peek, 0, layout->code.heaps);
		uint64_t count = peek_field(&peek, list, layout->code.list_length);
		uint64_t items = peek_field(&peek, list, layout->code.list_items);

		for (uint64_t i = 0; i < count && i < CODE_HEAPS_MAX; i++)
			jvm_add_code_heap(jvm, &peek, peek_u64(&peek, items + 8 * i));
	} else {
		jvm_add_code_heap(jvm, &peek, peek_field(&peek, 0, layout->code.heap));
	}

	uint64_t queue = peek_field(&peek, 0, layout->code.interpreter);
	jvm->interpreter = peek_field(&peek, queue, layout->code.queue_start);
	jvm->interpreter_size = peek_field(&peek, queue, layout->code.queue_size);
	jvm->call_stub_return = peek_field(&peek, 0, layout->code.call_stub_return);

	uint64_t object = peek_field(&peek, 0, layout->class.object);
	uint64_t methods = peek_field(&peek, object, layout->class.methods);
	jvm->method_vtable = peek_u64(&peek, peek_u64(&peek, methods + POINTER_ARRAY_ITEMS));
	return !peek.failed && jvm->heap_count && jvm->interpreter_size <= INTERPRETER_BYTES_MAX;
}

static void jvm_read_flags(struct jvm *jvm, struct peek *peek)
{
	const struct layout *layout = &jvm->layout;
	uint64_t table = peek_field(peek, 0, layout->flag.table);
	uint64_t count = peek_field(peek, 0, layout->flag.count);
	bool zgc = false, generational = jvm->build->major > 21;
	const struct {
		const char *name;
		bool *value;
	} flags[] = {
		{ "DebugNonSafepoints", &jvm->has_fine_lines },
		{ "UseCompressedOops", &jvm->heap.narrow_oops },
		{ "UseCompressedClassPointers", &jvm->heap.narrow_classes },
		{ "UseCompactObjectHeaders", &jvm->heap.compact_headers },
		{ "UseZGC", &zgc },
		{ "ZGenerational", &generational },
	};

	for (uint64_t i = 0; i < count && i < FLAGS_MAX && !peek->failed; i++) {
		uint64_t flag = table + i * layout->flag.size.offset;
		uint64_t address = peek_field(peek, flag, layout->flag.name);
		char name[FLAG_NAME_MAX];

		if (!address || !memory_read(peek->memory, address, name, sizeof(name)))
			continue;
		for (size_t j = 0; j < ARRAY_SIZE(flags); j++)
			if (strncmp(name, flags[j].name, sizeof(name)) == 0)
				*flags[j].value = peek_uint(
					peek, peek_field(peek, flag, layout->flag.address), 1);
	}
	jvm->heap.shifted_colours = zgc && generational;
}

static void jvm_learn_heap(struct jvm *jvm, struct peek *peek)
{
	const struct layout *layout = &jvm->layout;

	jvm->heap = (struct heap_mode){
		.oop_base = peek_field(peek, 0, layout->heap.oop_base),
		.oop_shift = peek_field(peek, 0, layout->heap.oop_shift) % 32,
		.class_base = peek_field(peek, 0, layout->heap.class_base),
		.class_shift = peek_field(peek, 0, layout->heap.class_shift) % 32,
		.is_collecting =
			peek_field(peek, 0, layout->heap.heap) + layout->heap.is_collecting.offset,
	};
	jvm_read_flags(jvm, peek);
}

/* The tables name only a few entries of the JVM's array of classes, which starts with Object. */
static uint64_t jvm_find_known_class(const struct jvm *jvm, struct memory *memory, const char *name)
{
	for (uint64_t i = 0; i < KNOWN_CLASSES_MAX; i++) {
		struct peek peek = { memory, false };
		uint64_t class = peek_field(&peek, 8 * i, jvm->layout.class.object);

		if (class && class_is_named(jvm, memory, class, name))
			return class;
	}
	return 0;
}

static void jvm_learn_continuations(struct jvm *jvm, struct peek *peek)
{
	struct memory *memory = peek->memory;
	uint64_t owner = jvm_find_known_class(jvm, memory, "jdk/internal/vm/Continuation");
	uint64_t chunk = jvm_find_known_class(jvm, memory, "jdk/internal/vm/StackChunk");
	struct java_fields *fields = &jvm->fields;

	jvm->virtual_thread_class = jvm_find_known_class(jvm, memory, "java/lang/VirtualThread");
	fields->continuation_tail = class_find_field(jvm, memory, owner, "tail");
	fields->chunk.parent = class_find_field(jvm, memory, chunk, "parent");
	fields->chunk.size = class_find_field(jvm, memory, chunk, "size");
	fields->chunk.sp = class_find_field(jvm, memory, chunk, "sp");
	fields->chunk.bottom = class_find_field(jvm, memory, chunk, "bottom");
	fields->chunk.argument_words = class_find_field(jvm, memory, chunk, "argsize");
	/* For an instance, the layout helper is its size with a flag in the lowest bit. */
	fields->chunk.stack = peek_field(peek, chunk, jvm->layout.class.layout) & ~7U;
}

/* The array class is taken from the name of a thread, since no table lists it. */
static bool jvm_learn_strings(struct jvm *jvm, struct memory *memory, uint64_t record)
{
	struct java_fields *fields = &jvm->fields;
	struct peek peek = { memory, false };
	uint64_t thread = heap_handle(jvm, &peek, record + jvm->layout.thread.object.offset);
	uint64_t name = heap_reference(jvm, &peek, thread + fields->thread.name);
	uint64_t class =
		heap_class(jvm, &peek, heap_reference(jvm, &peek, name + fields->string.value));
	uint64_t helper = peek_field(&peek, class, jvm->layout.class.layout);

	fields->string.array_class = class;
	fields->string.array_items = helper >> 16 & 0xff;
	fields->string.array_item_size = fields->string.coder ? 1 : 2;
	return !peek.failed &&
	       class_is_named(jvm, memory, class, fields->string.coder ? "[B" : "[C");
}

bool jvm_learn_objects(struct jvm *jvm, struct memory *memory)
{
	const struct layout *layout = &jvm->layout;
	cleanup(address_list_deinit) address_list records = { 0 };
	struct java_fields *fields = &jvm->fields;
	struct peek peek = { memory, false };
	uint64_t thread = peek_field(&peek, 0, layout->class.thread);
	uint64_t holder = peek_field(&peek, 0, layout->class.thread_holder);

	jvm_learn_heap(jvm, &peek);
	fields->thread.name = class_find_field(jvm, memory, thread, "name");
	fields->thread.record = class_find_field(jvm, memory, thread, "eetop");
	fields->thread.id = class_find_field(jvm, memory, thread, "tid");
	fields->thread.status = class_find_field(jvm, memory, thread, "threadStatus");
	fields->thread.holder = class_find_field(jvm, memory, thread, "holder");
	fields->thread.blocker = class_find_field(jvm, memory, thread, "parkBlocker");
	fields->thread.continuation = class_find_field(jvm, memory, thread, "cont");
	fields->holder_status = class_find_field(jvm, memory, holder, "threadStatus");
	fields->string.class = peek_field(&peek, 0, layout->class.string);
	fields->string.value = class_find_field(jvm, memory, fields->string.class, "value");
	fields->string.coder = class_find_field(jvm, memory, fields->string.class, "coder");
	if (fields->thread.continuation)
		jvm_learn_continuations(jvm, &peek);
	if (peek.failed || !fields->thread.name || !fields->thread.record || !fields->string.value)
		return false;

	thread_records_read(jvm, memory, &records);
	vec_foreach(record, &records)
		if (jvm_learn_strings(jvm, memory, *record))
			return true;
	return false;
}

/* A blank may be part of a jar's path, but no argument may be taken for such a part. */
static char *command_name_end(char *command)
{
	char *blank = strchrnul(command, ' '), *jar = strstr(blank, ".jar");
	char *last = memrchr(command, '/', blank - command);

	if (*command != '/' || !jar || memchr(last, '.', blank - last) ||
	    memmem(blank, jar - blank, " -", 2) || memchr(blank, '=', jar - blank))
		return blank;
	return strchrnul(jar, ' ');
}

/* The command is the jar's path, the class, or module/class; and then the arguments. */
void jvm_learn_service(struct jvm *jvm, struct memory *memory)
{
	struct peek peek = { memory, false };
	cleanup(freep) char *command = peek_string(&peek, jvm->layout.command.offset);
	char *start = command;

	if (!command)
		return;
	if (text_starts_with(start, SOURCE_LAUNCHER) && strchr(start, ' '))
		start = strchr(start, ' ') + 1;

	*command_name_end(start) = '\0';
	snprintf(jvm->service, sizeof(jvm->service), "%s", text_basename(start));
}

bool jvm_uses_virtual_threads(const struct jvm *jvm, struct memory *memory)
{
	struct peek peek = { memory, !jvm->layout.class.state.width };
	/* Its type is an enum of one byte, which the tables may list as wider. */
	uint64_t state =
		peek_uint(&peek, jvm->virtual_thread_class + jvm->layout.class.state.offset, 1);

	return jvm->virtual_thread_class && (peek.failed || state >= CLASS_INITIALIZED);
}

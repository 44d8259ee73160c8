#include "runtime/hotspot/layout.h"

#include "base/hash.h"
#include "base/text.h"

#define ENTRIES_MAX 8192
#define NAME_MAX_BYTES 128

/* A field as "Owner::name", or a type. */
struct entry {
	char *name;
	struct field field;
	UT_hash_handle hh;
};

struct spec {
	size_t place;
	bool required;
	const char *names[3]; /* the first that this JVM has counts */
};

#define NEED(member, ...)                              \
	{                                              \
		offsetof(struct layout, member), true, \
		{                                      \
			__VA_ARGS__                    \
		}                                      \
	}
#define MAYBE(member, ...)                              \
	{                                               \
		offsetof(struct layout, member), false, \
		{                                       \
			__VA_ARGS__                     \
		}                                       \
	}
#define KNOWN_CLASS(name)                                                        \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]", \
		"SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

static const struct spec specs[] = {
	MAYBE(code.heap, "CodeCache::_heap"),
	MAYBE(code.heaps, "CodeCache::_heaps"),
	NEED(code.list_length, "GrowableArrayBase::_len", "GenericGrowableArray::_len"),
	NEED(code.list_items, "GrowableArray<int>::_data"),
	NEED(code.memory, "CodeHeap::_memory"),
	NEED(code.map, "CodeHeap::_segmap"),
	NEED(code.log2_segment, "CodeHeap::_log2_segment_size"),
	NEED(code.space_low, "VirtualSpace::_low_boundary"),
	NEED(code.space_high, "VirtualSpace::_high_boundary"),
	MAYBE(code.space_committed, "VirtualSpace::_high"),
	NEED(code.block_size, "HeapBlock"),
	NEED(code.block_used, "HeapBlock::Header::_used"),
	NEED(code.interpreter, "AbstractInterpreter::_code"),
	NEED(code.queue_start, "StubQueue::_stub_buffer"),
	NEED(code.queue_size, "StubQueue::_buffer_limit"),
	NEED(code.call_stub_return, "StubRoutines::_call_stub_return_address"),
	NEED(code.wrapper_anchor, "JavaCallWrapper::_anchor"),

	NEED(blob.size, "CodeBlob"),
	NEED(blob.name, "CodeBlob::_name"),
	NEED(blob.header_size, "CodeBlob::_header_size"),
	NEED(blob.total_size, "CodeBlob::_size"),
	NEED(blob.frame_words, "CodeBlob::_frame_size"),
	MAYBE(blob.code_end, "CodeBlob::_data_offset"),
	MAYBE(blob.code.base, "CodeBlob::_code_begin"),
	MAYBE(blob.code.offset, "CodeBlob::_code_offset"),

	NEED(nmethod.size, "nmethod"),
	NEED(nmethod.method, "nmethod::_method", "CompiledMethod::_method"),
	NEED(nmethod.original_pc, "nmethod::_orig_pc_offset"),
	MAYBE(nmethod.compile_id, "nmethod::_compile_id"),
	MAYBE(nmethod.side_size, "nmethod::_immutable_data_size"),
	NEED(nmethod.stubs.offset, "nmethod::_stub_offset"),
	MAYBE(nmethod.pcs.base, "nmethod::_immutable_data"),
	NEED(nmethod.pcs.offset, "nmethod::_scopes_pcs_offset"),
	MAYBE(nmethod.pcs_end.base, "nmethod::_immutable_data"),
	NEED(nmethod.pcs_end.offset, "nmethod::_dependencies_offset",
	     "nmethod::_scopes_data_offset"),
	MAYBE(nmethod.scopes.base, "CompiledMethod::_scopes_data_begin",
	      "nmethod::_immutable_data"),
	MAYBE(nmethod.scopes.offset, "nmethod::_scopes_data_offset"),
	MAYBE(nmethod.metadata.base, "CodeBlob::_mutable_data"),
	NEED(nmethod.metadata.offset, "nmethod::_metadata_offset", "CodeBlob::_relocation_size"),
	MAYBE(nmethod.metadata_end.base, "CodeBlob::_mutable_data",
	      "CompiledMethod::_scopes_data_begin"),
	MAYBE(nmethod.metadata_end.offset, "CodeBlob::_mutable_data_size",
	      "nmethod::_scopes_data_offset"),
	MAYBE(nmethod.deopt.base, "CompiledMethod::_deopt_handler_begin"),
	MAYBE(nmethod.deopt.offset, "nmethod::_deoptimize_offset",
	      "nmethod::_deopt_handler_offset"),
	MAYBE(nmethod.deopt_handle.base, "CompiledMethod::_deopt_mh_handler_begin"),
	MAYBE(nmethod.deopt_handle.offset, "nmethod::_deoptimize_mh_offset",
	      "nmethod::_deopt_mh_handler_offset"),

	MAYBE(method.code, "Method::_code"),
	MAYBE(method.entry, "Method::_from_compiled_entry"),
	NEED(method.body, "Method::_constMethod"),
	NEED(method.access, "Method::_access_flags"),
	NEED(method.body_size, "ConstMethod"),
	NEED(method.pool, "ConstMethod::_constants"),
	NEED(method.words, "ConstMethod::_constMethod_size"),
	NEED(method.flags, "ConstMethod::_flags._flags", "ConstMethod::_flags"),
	NEED(method.code_size, "ConstMethod::_code_size"),
	NEED(method.name, "ConstMethod::_name_index"),
	NEED(method.signature, "ConstMethod::_signature_index"),

	NEED(pool.size, "ConstantPool"),
	NEED(pool.holder, "ConstantPool::_pool_holder"),
	MAYBE(pool.source_file, "ConstantPool::_source_file_name_index"),
	NEED(symbol.length, "Symbol::_length"),
	NEED(symbol.text, "Symbol::_body"),

	NEED(class.name, "Klass::_name"),
	NEED(class.super, "Klass::_super"),
	NEED(class.layout, "Klass::_layout_helper"),
	NEED(class.pool, "InstanceKlass::_constants"),
	NEED(class.methods, "InstanceKlass::_methods"),
	MAYBE(class.source_file, "InstanceKlass::_source_file_name_index"),
	MAYBE(class.state, "InstanceKlass::_init_state"),
	MAYBE(class.flags, "InstanceKlass::_misc_flags"),
	MAYBE(class.fields, "InstanceKlass::_fields"),
	MAYBE(class.field_count, "InstanceKlass::_java_fields_count"),
	MAYBE(class.field_stream, "InstanceKlass::_fieldinfo_stream"),
	NEED(class.object, KNOWN_CLASS("Object")),
	NEED(class.string, KNOWN_CLASS("String")),
	NEED(class.thread, KNOWN_CLASS("Thread")),
	MAYBE(class.thread_holder, KNOWN_CLASS("Thread_FieldHolder")),

	NEED(thread.size, "JavaThread"),
	NEED(thread.count, "Threads::_number_of_threads"),
	MAYBE(thread.first, "Threads::_thread_list"),
	MAYBE(thread.next, "JavaThread::_next"),
	MAYBE(thread.list, "ThreadsSMRSupport::_java_thread_list"),
	MAYBE(thread.list_length, "ThreadsList::_length"),
	MAYBE(thread.list_items, "ThreadsList::_threads"),
	NEED(thread.stack_base, "JavaThread::_stack_base", "Thread::_stack_base"),
	NEED(thread.stack_size, "JavaThread::_stack_size", "Thread::_stack_size"),
	NEED(thread.anchor, "JavaThread::_anchor"),
	NEED(thread.object, "JavaThread::_threadObj"),
	MAYBE(thread.virtual_object, "JavaThread::_vthread"),
	NEED(thread.name, "NamedThread::_name"),
	NEED(thread.os_thread, "JavaThread::_osthread", "Thread::_osthread"),
	NEED(thread.os_id, "OSThread::_thread_id"),
	NEED(thread.os_handle, "OSThread::_pthread_id"),
	NEED(thread.pending_monitor, "JavaThread::_current_pending_monitor",
	     "Thread::_current_pending_monitor"),
	NEED(thread.waiting_monitor, "JavaThread::_current_waiting_monitor",
	     "Thread::_current_waiting_monitor"),
	MAYBE(thread.owner_id, "JavaThread::_monitor_owner_id"),
	MAYBE(thread.lock_stack, "JavaThread::_lock_stack"),

	NEED(monitor.size, "ObjectMonitor"),
	NEED(monitor.object, "ObjectMonitor::_object"),
	NEED(monitor.owner, "ObjectMonitor::_owner"),
	MAYBE(monitor.stack_locker, "ObjectMonitor::_stack_locker"),
	MAYBE(monitor.stack_size, "LockStack"),
	MAYBE(monitor.stack_top, "LockStack::_top"),
	MAYBE(monitor.stack_items, "LockStack::_base[0]"),

	NEED(heap.heap, "Universe::_collectedHeap"),
	NEED(heap.is_collecting, "CollectedHeap::_is_gc_active",
	     "CollectedHeap::_is_stw_gc_active"),
	MAYBE(heap.handle, "OopHandle::_obj"),
	NEED(heap.oop_base, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
	     "Universe::_narrow_oop._base"),
	NEED(heap.oop_shift, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
	     "Universe::_narrow_oop._shift"),
	NEED(heap.class_base, "CompressedKlassPointers::_base",
	     "CompressedKlassPointers::_narrow_klass._base", "Universe::_narrow_klass._base"),
	NEED(heap.class_shift, "CompressedKlassPointers::_shift",
	     "CompressedKlassPointers::_narrow_klass._shift", "Universe::_narrow_klass._shift"),

	NEED(flag.table, "JVMFlag::flags", "Flag::flags"),
	NEED(flag.count, "JVMFlag::numFlags", "Flag::numFlags"),
	NEED(flag.size, "JVMFlag", "Flag"),
	NEED(flag.name, "JVMFlag::_name", "Flag::_name"),
	NEED(flag.address, "JVMFlag::_addr", "Flag::_addr"),
	NEED(command, "Arguments::_java_command"),
	MAYBE(counters, "PerfMemory::_start"),
	MAYBE(counters_end, "PerfMemory::_top"),
};

static void entries_free(struct entry **entries)
{
	hash_drain(entry, *entries) {
		free(entry->name);
		free(entry);
	}
}

static struct field entries_find(struct entry *entries, const char *name)
{
	struct entry *entry;

	HASH_FIND_STR(entries, name, entry);
	return entry ? entry->field : (struct field){ 0 };
}

/* Takes over `name`. The first of a name counts: JDK 17 lists a second, false JavaThread. */
static void entries_add(struct entry **entries, char *name, struct field field)
{
	if (entries_find(*entries, name).width)
		return free(name);

	struct entry *entry = xzalloc(sizeof(*entry));
	*entry = (struct entry){ .name = name, .field = field };
	HASH_ADD_STR(*entries, name, entry);
}

static char *name_read(struct memory *memory, uint64_t address)
{
	struct peek peek = { memory, false };
	uint64_t pointer = peek_u64(&peek, address);

	return pointer ? memory_string(memory, pointer, NAME_MAX_BYTES) : NULL;
}

static void types_read(struct peek *peek, const uint64_t *values, struct entry **entries)
{
	for (uint64_t i = 0; i < ENTRIES_MAX; i++) {
		uint64_t at = values[EXPORT_TYPES] + i * values[EXPORT_TYPE_STRIDE];
		char *name = name_read(peek->memory, at + values[EXPORT_TYPE_NAME]);

		if (!name)
			return;
		entries_add(entries, name,
			    (struct field){ peek_u64(peek, at + values[EXPORT_TYPE_SIZE]), 1 });
	}
}

/* What is not listed as a narrower number is a pointer, or a structure that starts there. */
static unsigned type_width(struct entry *entries, const char *type)
{
	if (type && text_starts_with(type, "const "))
		type += strlen("const ");

	uint64_t size = type ? entries_find(entries, type).offset : 0;
	return size && size < sizeof(uint64_t) ? size : sizeof(uint64_t);
}

static void fields_read(struct peek *peek, const uint64_t *values, struct entry **entries)
{
	for (uint64_t i = 0; i < ENTRIES_MAX; i++) {
		uint64_t at = values[EXPORT_FIELDS] + i * values[EXPORT_FIELD_STRIDE];
		cleanup(freep) char *owner =
			name_read(peek->memory, at + values[EXPORT_FIELD_OWNER]);
		cleanup(freep) char *name = name_read(peek->memory, at + values[EXPORT_FIELD_NAME]);
		cleanup(freep) char *type = name_read(peek->memory, at + values[EXPORT_FIELD_TYPE]);

		if (!owner || !name)
			return;

		bool is_static = peek_u32(peek, at + values[EXPORT_FIELD_IS_STATIC]);
		uint64_t offset = values[is_static ? EXPORT_FIELD_ADDRESS : EXPORT_FIELD_OFFSET];
		entries_add(
			entries, xasprintf("%s::%s", owner, name),
			(struct field){ peek_u64(peek, at + offset), type_width(*entries, type) });
	}
}

const char *layout_read(const struct hotspot_build *build, uint64_t base, struct memory *memory,
			struct layout *ret)
{
	cleanup(entries_free) struct entry *entries = NULL;
	struct peek peek = { memory, false };
	uint64_t values[EXPORT_COUNT];
	struct layout layout = { 0 };

	for (size_t i = 0; i < EXPORT_COUNT; i++)
		values[i] = peek_u64(&peek, base + build->exports[i]);
	types_read(&peek, values, &entries);
	fields_read(&peek, values, &entries);
	if (peek.failed || !entries)
		return "its tables";

	for (const struct spec *spec = specs; spec < specs + ARRAY_SIZE(specs); spec++) {
		struct field *field = (struct field *)((char *)&layout + spec->place);

		for (size_t i = 0; i < ARRAY_SIZE(spec->names) && spec->names[i] && !field->width;
		     i++)
			*field = entries_find(entries, spec->names[i]);
		if (spec->required && !field->width)
			return spec->names[0];
	}
	*ret = layout;
	return NULL;
}

#include "jvm_tables.h"

#include <string.h>

/* A row with no name starts a structure. Its fields follow each other, and a type ends there. */
struct row {
	const char *name;
	unsigned width; /* 0 for a type */
	unsigned first, last;
	bool is_static;
};

/* clang-format off */
#define ALL 8, 25
#define START { 0 }
#define FIELD(name, width, ...) { name, width, __VA_ARGS__, false }
#define STATIC(name, width, ...) { name, width, __VA_ARGS__, true }
#define TYPE(name, ...) { name, 0, __VA_ARGS__, false }
#define KNOWN(name) \
	STATIC("SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]", 8, 8, 11), \
	STATIC("vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]", 8, 17, 25)

static const struct row rows[] = {
	START, FIELD("u1::value", 1, ALL), TYPE("u1", ALL), FIELD("u2::rest", 1, ALL), TYPE("u2", ALL),
	FIELD("u4::rest", 2, ALL), TYPE("u4", ALL),

	KNOWN("Object"), KNOWN("String"), KNOWN("Thread"), KNOWN("Thread_FieldHolder"),
	KNOWN("Continuation"), KNOWN("StackChunk"),
	STATIC("CodeCache::_heap", 8, 8, 8), STATIC("CodeCache::_heaps", 8, 11, 25),
	STATIC("AbstractInterpreter::_code", 8, ALL),
	STATIC("StubRoutines::_call_stub_return_address", 8, ALL),
	STATIC("Threads::_number_of_threads", 4, ALL), STATIC("Threads::_thread_list", 8, 8, 11),
	STATIC("ThreadsSMRSupport::_java_thread_list", 8, 17, 25),
	STATIC("Universe::_collectedHeap", 8, ALL), STATIC("Arguments::_java_command", 8, ALL),
	STATIC("PerfMemory::_start", 8, ALL), STATIC("PerfMemory::_top", 8, ALL),
	STATIC("Universe::_narrow_oop._base", 8, 8, 11), STATIC("Universe::_narrow_oop._shift", 4, 8, 11),
	STATIC("Universe::_narrow_klass._base", 8, 8, 11),
	STATIC("Universe::_narrow_klass._shift", 4, 8, 11),
	STATIC("CompressedOops::_narrow_oop._base", 8, 17, 21),
	STATIC("CompressedOops::_narrow_oop._shift", 4, 17, 21),
	STATIC("CompressedKlassPointers::_narrow_klass._base", 8, 17, 21),
	STATIC("CompressedKlassPointers::_narrow_klass._shift", 4, 17, 21),
	STATIC("CompressedOops::_base", 8, 25, 25), STATIC("CompressedOops::_shift", 4, 25, 25),
	STATIC("CompressedKlassPointers::_base", 8, 25, 25),
	STATIC("CompressedKlassPointers::_shift", 4, 25, 25),
	STATIC("Flag::flags", 8, 8, 8), STATIC("Flag::numFlags", 8, 8, 8),
	STATIC("JVMFlag::flags", 8, 11, 25), STATIC("JVMFlag::numFlags", 8, 11, 25),

	START, FIELD("Flag::_name", 8, 8, 8), FIELD("Flag::_addr", 8, 8, 8), TYPE("Flag", 8, 8),
	FIELD("JVMFlag::_name", 8, 11, 25), FIELD("JVMFlag::_addr", 8, 11, 25), TYPE("JVMFlag", 11, 25),
	START, FIELD("GenericGrowableArray::_len", 4, 8, 11), FIELD("GrowableArrayBase::_len", 4, 17, 25),
	FIELD("GrowableArray<int>::_data", 8, ALL),
	START, FIELD("VirtualSpace::_low_boundary", 8, ALL), FIELD("VirtualSpace::_high_boundary", 8, ALL),
	START, FIELD("VirtualSpace::_low", 8, ALL), FIELD("VirtualSpace::_high", 8, ALL), /* all in use */
	START, FIELD("CodeHeap::_memory", 16, ALL), FIELD("CodeHeap::_segmap", 16, ALL),
	FIELD("CodeHeap::_log2_segment_size", 4, ALL),
	START, FIELD("HeapBlock::Header::_length", 7, ALL), FIELD("HeapBlock::Header::_used", 1, ALL),
	TYPE("HeapBlock", ALL),
	START, FIELD("StubQueue::_stub_buffer", 8, ALL), FIELD("StubQueue::_buffer_limit", 4, ALL),
	START, FIELD("JavaCallWrapper::_anchor", 24, ALL),
	START, FIELD("CollectedHeap::_is_gc_active", 1, 8, 21),
	FIELD("CollectedHeap::_is_stw_gc_active", 1, 25, 25),
	START, FIELD("OopHandle::_obj", 8, 17, 25),

	START, FIELD("CodeBlob::_name", 8, ALL), FIELD("CodeBlob::_size", 4, ALL),
	FIELD("CodeBlob::_header_size", 4, 8, 21), FIELD("CodeBlob::_header_size", 2, 25, 25),
	FIELD("CodeBlob::_data_offset", 4, ALL),
	FIELD("CodeBlob::_frame_size", 4, ALL), FIELD("CodeBlob::_code_begin", 8, 11, 21),
	FIELD("CodeBlob::_code_offset", 4, 8, 8), FIELD("CodeBlob::_code_offset", 4, 25, 25),
	FIELD("CodeBlob::_mutable_data", 8, 25, 25), FIELD("CodeBlob::_relocation_size", 4, 25, 25),
	TYPE("CodeBlob", ALL),
	FIELD("nmethod::_method", 8, 8, 8), FIELD("CompiledMethod::_method", 8, 11, 21),
	FIELD("nmethod::_method", 8, 25, 25), FIELD("nmethod::_immutable_data", 8, 25, 25),
	FIELD("nmethod::_scopes_data_offset", 4, 8, 8), FIELD("nmethod::_scopes_data_offset", 4, 25, 25),
	FIELD("CompiledMethod::_scopes_data_begin", 8, 11, 21),
	FIELD("nmethod::_deoptimize_offset", 4, 8, 8), FIELD("nmethod::_deopt_handler_offset", 4, 25, 25),
	FIELD("CompiledMethod::_deopt_handler_begin", 8, 11, 21),
	FIELD("nmethod::_metadata_offset", 4, 8, 21), FIELD("nmethod::_dependencies_offset", 4, 8, 21),
	FIELD("nmethod::_scopes_pcs_offset", 4, ALL), FIELD("nmethod::_stub_offset", 4, ALL),
	FIELD("nmethod::_orig_pc_offset", 4, ALL), TYPE("nmethod", ALL),

	START, FIELD("Method::vtable", 8, ALL), FIELD("Method::_constMethod", 8, ALL),
	FIELD("Method::_code", 8, ALL), FIELD("Method::_from_compiled_entry", 8, ALL),
	FIELD("Method::_access_flags", 4, ALL), TYPE("Method", ALL),
	START, FIELD("ConstMethod::_constants", 8, ALL), FIELD("ConstMethod::_constMethod_size", 4, ALL),
	FIELD("ConstMethod::_flags", 2, 8, 17), FIELD("ConstMethod::_flags._flags", 4, 21, 25),
	FIELD("ConstMethod::_code_size", 2, ALL), FIELD("ConstMethod::_name_index", 2, ALL),
	FIELD("ConstMethod::_signature_index", 2, ALL), TYPE("ConstMethod", ALL),
	START, FIELD("ConstantPool::_pool_holder", 8, ALL),
	FIELD("ConstantPool::_source_file_name_index", 2, 17, 25), TYPE("ConstantPool", ALL),
	START, FIELD("Symbol::_length", 2, ALL), FIELD("Symbol::_body", 1, ALL),
	START, FIELD("Klass::_name", 8, ALL), FIELD("Klass::_super", 8, ALL),
	FIELD("InstanceKlass::_constants", 8, ALL), FIELD("InstanceKlass::_methods", 8, ALL),
	FIELD("InstanceKlass::_fields", 8, 8, 17), FIELD("InstanceKlass::_fieldinfo_stream", 8, 21, 25),
	FIELD("InstanceKlass::_java_fields_count", 2, 8, 17), FIELD("Klass::_layout_helper", 4, ALL),
	FIELD("InstanceKlass::_source_file_name_index", 2, 8, 11), TYPE("InstanceKlass", ALL),

	START, FIELD("ThreadsList::_length", 4, 17, 25), FIELD("ThreadsList::_threads", 8, 17, 25),
	START, FIELD("OSThread::_pthread_id", 8, ALL), FIELD("OSThread::_thread_id", 4, ALL),
	START, FIELD("LockStack::_top", 4, 21, 25), FIELD("LockStack::_base[0]", 32, 21, 25),
	TYPE("LockStack", 21, 25),
	START, FIELD("Thread::vtable", 8, ALL), FIELD("JavaThread::_cont_entry", 8, ALL),
	FIELD("JavaThread::_stack_base", 8, ALL), FIELD("JavaThread::_stack_size", 8, ALL),
	FIELD("JavaThread::_osthread", 8, 8, 21), FIELD("Thread::_osthread", 8, 25, 25),
	FIELD("NamedThread::_name", 8, ALL), FIELD("JavaThread::_next", 8, 8, 11),
	FIELD("JavaThread::_anchor", 24, ALL), FIELD("JavaThread::_threadObj", 8, ALL),
	FIELD("JavaThread::_vthread", 8, 21, 25), FIELD("JavaThread::_monitor_owner_id", 8, 25, 25),
	FIELD("Thread::_current_pending_monitor", 8, 8, 11),
	FIELD("Thread::_current_waiting_monitor", 8, 8, 11),
	FIELD("JavaThread::_current_pending_monitor", 8, 17, 25),
	FIELD("JavaThread::_current_waiting_monitor", 8, 17, 25),
	FIELD("JavaThread::_lock_stack", 40, 21, 25), TYPE("JavaThread", ALL),
	START, TYPE("JavaThread", 17, 17), /* a false one, as in the real table */
	START, FIELD("ObjectMonitor::_object", 8, ALL), FIELD("ObjectMonitor::_owner", 8, ALL),
	FIELD("ObjectMonitor::_stack_locker", 8, 25, 25), TYPE("ObjectMonitor", ALL),
};
/* clang-format on */

static void tables_lay_out(struct jvm_tables *tables, unsigned major)
{
	uint64_t offset = 0;

	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!row->name)
			offset = 0;
		if (major < row->first || major > row->last)
			continue;

		struct field field = { row->is_static ? heap_alloc(tables->heap, 8) : offset,
				       row->width };
		vec_push(&tables->entries, (struct table_entry){ row->name, field, 0 });
		offset += row->is_static ? 0 : row->width;
	}
}

static void entry_write(struct heap *heap, const struct table_entry *entry)
{
	const char *name = memrchr(entry->name, ':', strcspn(entry->name, "["));
	bool is_static = entry->field.offset >= HEAP_BASE;
	cleanup(freep) char *owner =
		xasprintf("%.*s", name ? (int)(name - 1 - entry->name) : -1, entry->name);
	cleanup(freep) char *type =
		xasprintf("%su%u", is_static ? "const " : "", entry->field.width);

	heap_put_u64(heap, entry->address + COLUMN_OWNER, heap_text(heap, owner));
	heap_put_u64(heap, entry->address + (is_static ? COLUMN_ADDRESS : COLUMN_OFFSET),
		     entry->field.offset);
	if (!name)
		return;
	heap_put_u64(heap, entry->address + COLUMN_NAME, heap_text(heap, name + 1));
	heap_put_u64(heap, entry->address + COLUMN_TYPE, heap_text(heap, type));
	heap_put_u32(heap, entry->address + COLUMN_IS_STATIC, is_static);
}

/* Writes the table of types or that of fields, which ends in a zeroed row. */
static uint64_t tables_write(struct jvm_tables *tables, bool of_types)
{
	size_t count = 0;

	vec_foreach(entry, &tables->entries)
		count += !entry->field.width == of_types;

	uint64_t table = heap_alloc(tables->heap, (count + 1) * ROW_SIZE), at = table;
	vec_foreach(entry, &tables->entries) {
		if (!entry->field.width != of_types)
			continue;
		entry->address = at;
		entry_write(tables->heap, entry);
		at += ROW_SIZE;
	}
	return table;
}

void jvm_tables_init(struct heap *heap, unsigned major, struct jvm_tables *ret)
{
	*ret = (struct jvm_tables){ .heap = heap, .build.major = major };
	tables_lay_out(ret, major);

	uint64_t fields = tables_write(ret, false), types = tables_write(ret, true);
	const uint64_t values[EXPORT_COUNT] = {
		[EXPORT_FIELDS] = fields,
		[EXPORT_FIELD_STRIDE] = ROW_SIZE,
		[EXPORT_FIELD_OWNER] = COLUMN_OWNER,
		[EXPORT_FIELD_NAME] = COLUMN_NAME,
		[EXPORT_FIELD_TYPE] = COLUMN_TYPE,
		[EXPORT_FIELD_IS_STATIC] = COLUMN_IS_STATIC,
		[EXPORT_FIELD_OFFSET] = COLUMN_OFFSET,
		[EXPORT_FIELD_ADDRESS] = COLUMN_ADDRESS,
		[EXPORT_TYPES] = types,
		[EXPORT_TYPE_STRIDE] = ROW_SIZE,
		[EXPORT_TYPE_NAME] = COLUMN_OWNER,
		[EXPORT_TYPE_SIZE] = COLUMN_OFFSET,
	};
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		ret->build.exports[i] = heap_words(heap, 0, WORDS(values[i])) - HEAP_BASE;
}

void jvm_tables_deinit(struct jvm_tables *tables)
{
	vec_deinit(&tables->entries);
}

struct table_entry jvm_tables_find(const struct jvm_tables *tables, const char *name)
{
	vec_foreach(entry, &tables->entries) {
		const char *own = *name == ':' ? strstr(entry->name, name) : entry->name;

		if (own && strcmp(own, name) == 0)
			return *entry;
	}
	return (struct table_entry){ 0 };
}

#include "runtime/hotspot/threads.h"

#include "arch/instruction.h"
#include "arch/regs.h"
#include "base/json.h"
#include "base/text.h"
#include "runtime/hotspot/heap.h"

#define NAME_FUNCTION_BYTES 48

/* A stack pointer may be past the end of an overflowed stack, or on an alternate one. */
static uint64_t thread_stack_address(const struct rec_thread *thread)
{
	uint64_t sp = thread->regs[DWARF_SP];

	if (!thread->stack_start || (sp >= thread->stack_start && sp < thread->stack_top))
		return sp;
	return thread->stack_start;
}

uint64_t thread_find_record(const struct jvm_view *view, const struct rec_thread *thread)
{
	const struct layout *layout = &view->jvm->layout;
	struct record_key key = view->threads->key;
	struct peek peek = { view->memory, !key.offset };
	uint64_t address = thread_stack_address(thread);
	uint64_t block = key.block ? peek_u64(&peek, thread->thread_pointer + key.block)
				   : thread->thread_pointer;
	uint64_t record = block ? peek_u64(&peek, block + key.offset) : 0;

	if (!peek.failed && !record)
		return 0;

	uint64_t base = peek_field(&peek, record, layout->thread.stack_base);
	if (address < base &&
	    base - address <= peek_field(&peek, record, layout->thread.stack_size))
		return record;

	/* The list may be older than the thread, which may have got an ended one's stack. */
	const struct listed_thread *listed = thread_list_find(view->threads, address);
	return listed && (listed->ns_tid == thread->ns_tid || !thread->ns_tid) ? listed->record : 0;
}

bool thread_is_java(const struct jvm_view *view, uint64_t record)
{
	struct peek peek = { view->memory, !record };

	if (thread_list_has_vtable(view->threads, peek_u64(&peek, record)))
		return true;
	return !peek.failed && thread_read_object(view->jvm, view->memory, record);
}

uint64_t thread_read_mounted(const struct jvm_view *view, uint64_t record)
{
	const struct layout *layout = &view->jvm->layout;
	struct peek peek = { view->memory, !layout->thread.virtual_object.width };
	uint64_t own = heap_handle(view->jvm, &peek, record + layout->thread.object.offset);
	uint64_t current =
		heap_handle(view->jvm, &peek, record + layout->thread.virtual_object.offset);

	/* Each of the two handles may lead to another copy of one object, while it is moved. */
	if (peek.failed || !current || current == own ||
	    peek_u64(&peek, current + view->jvm->fields.thread.record))
		return 0;
	return peek.failed ? 0 : current;
}

uint32_t thread_object_status(const struct jvm *jvm, struct peek *peek, uint64_t object)
{
	if (jvm->fields.thread.status)
		return peek_u32(peek, object + jvm->fields.thread.status);
	return peek_u32(peek, heap_reference(jvm, peek, object + jvm->fields.thread.holder) +
				      jvm->fields.holder_status);
}

/* As jstack prints it. */
static const char *status_name(uint32_t status)
{
	static const struct {
		uint32_t status;
		const char *name;
	} names[] = {
		{ 0x000, "NEW" },
		{ 0x002, "TERMINATED" },
		{ 0x005, "RUNNABLE" },
		{ 0x0e1, "TIMED_WAITING (sleeping)" },
		{ 0x191, "WAITING (on object monitor)" },
		{ 0x1a1, "TIMED_WAITING (on object monitor)" },
		{ 0x291, "WAITING (parking)" },
		{ 0x2a1, "TIMED_WAITING (parking)" },
		{ THREAD_STATUS_BLOCKED, "BLOCKED (on object monitor)" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].status == status)
			return names[i].name;
	return NULL;
}

static bool name_agrees_with_kernel(const char *name, const struct rec_thread *thread)
{
	return strncmp(name, thread->comm, COMM_SIZE - 1) == 0;
}

/* While a collector runs, a reference may lead to where another thread's name is now. */
static void describe_name(const struct jvm_view *view, const struct rec_thread *thread,
			  uint64_t object, json_t *json)
{
	const struct listed_thread *listed =
		thread_list_find(view->threads, thread_stack_address(thread));
	const char *cached = listed && listed->ns_tid == thread->ns_tid ? listed->name : NULL;
	cleanup(freep) char *name = thread_object_read_name(view->jvm, view->memory, object);

	if (name &&
	    (!heap_is_collecting(view->jvm, view->memory) ||
	     (cached ? strcmp(name, cached) == 0 : name_agrees_with_kernel(name, thread)))) {
		json_object_del(json, "name");
		json_set_text(json, "name", name);
		return;
	}
	json_set_text(json, "name", cached);
	json_set_text(json, "name_source", cached ? "cache" : "kernel");
}

static void describe_mounted(const struct jvm_view *view, uint64_t mounted, json_t *json)
{
	cleanup(freep) char *name = thread_object_read_name(view->jvm, view->memory, mounted);
	json_t *virtual = json_ensure_object(json, "virtual_thread");
	struct peek peek = { view->memory, false };
	uint64_t id = peek_u64(&peek, mounted + view->jvm->fields.thread.id);

	if (!name || peek.failed)
		return;
	json_set_text(virtual, "name", name);
	json_set_int(virtual, "id", (int64_t)id);
}

static void describe_java_thread(const struct jvm_view *view, const struct rec_thread *thread,
				 uint64_t record, json_t *json)
{
	uint64_t object = thread_read_object(view->jvm, view->memory, record);
	struct peek peek = { view->memory, !object };
	uint64_t id = peek_u64(&peek, object + view->jvm->fields.thread.id);

	json_object_set_new(json, "managed", json_true());
	describe_name(view, thread, object, json);
	if (peek.failed)
		return;
	json_set_int(json, "managed_id", (int64_t)id);
	json_set_hex(json, "runtime_object", object);

	const char *status = status_name(thread_object_status(view->jvm, &peek, object));
	json_set_text(json, "runtime_state", peek.failed ? NULL : status);

	uint64_t mounted = thread_read_mounted(view, record);
	if (mounted)
		describe_mounted(view, mounted, json);
}

/* Of the JVM's threads that have no name field, those whose names the kernel cuts. */
static bool name_is_fixed(const char *name)
{
	return strcmp(name, "VM Periodic Task Thread") == 0 ||
	       strcmp(name, "JFR Thread Sampler") == 0 || strcmp(name, "JFR Sampler Thread") == 0;
}

/* If the function is a thread's name(), this returns what it would. */
static char *function_read_name(const struct jvm_view *view, uint64_t function, uint64_t record)
{
	uint64_t field = view->jvm->layout.thread.name.offset;
	struct peek peek = { view->memory, false };
	uint8_t code[NAME_FUNCTION_BYTES];
	struct instruction insn;

	if (!memory_read(view->metadata, function, code, sizeof(code)))
		return NULL;
	for (size_t at = 0;
	     instruction_decode(code + at, sizeof(code) - at, function + at, &insn) &&
	     insn.form != INSN_RETURN && insn.form != INSN_JUMP;
	     at += insn.length) {
		if (insn.form == INSN_ACCESS_FIELD && insn.target == field)
			return memory_string(view->memory, peek_u64(&peek, record + field),
					     VM_THREAD_NAME_MAX);
		if (insn.form != INSN_ADDRESS_GLOBAL)
			continue;

		cleanup(freep) char *name =
			memory_string(view->metadata, insn.target, VM_THREAD_NAME_MAX);
		if (name && name_is_fixed(name))
			return take_ptr(name);
	}
	return NULL;
}

static bool name_is_plain(const char *name)
{
	while (*name >= ' ' && *name <= '~')
		name++;
	return !*name;
}

/* Only a NamedThread has the name field, and nothing but its methods tells that it is one. */
static void describe_vm_thread(const struct jvm_view *view, uint64_t record, json_t *json)
{
	struct peek peek = { view->memory, false };
	uint64_t vtable = peek_u64(&peek, record);

	for (uint64_t slot = 0; slot < VTABLE_BYTES; slot += WORD_SIZE) {
		uint64_t function = peek_u64(&peek, vtable + slot);

		if (peek.failed || !target_is_code(view->target, function))
			break;

		cleanup(freep) char *name = function_read_name(view, function, record);
		if (name && name_is_plain(name))
			return json_set_text(json, "name", name);
	}
	json_set_text(json, "name_source", "kernel");
}

uint64_t thread_describe(const struct jvm_view *view, const struct rec_thread *thread, json_t *json)
{
	uint64_t record = thread_find_record(view, thread);
	const struct listed_thread *listed =
		thread_list_find(view->threads, thread_stack_address(thread));

	if (!record)
		return 0;
	json_set_hex(json, "runtime_record", record);
	if (!thread_is_java(view, record) &&
	    !(listed && listed->record == record && listed->ns_tid == thread->ns_tid)) {
		describe_vm_thread(view, record, json);
		return 0;
	}
	describe_java_thread(view, thread, record, json);
	return record;
}

#include "runtime/hotspot/locks.h"

#include <sys/param.h>

#include "arch/regs.h"
#include "base/text.h"
#include "runtime/hotspot/classes.h"
#include "runtime/hotspot/threads.h"

#define OWNER_ANONYMOUS 1 /* it took the lock before that had a monitor */
#define LOCK_STACK_BYTES_MAX 512
#define SYNCHRONIZER "java/util/concurrent/locks/AbstractOwnableSynchronizer"
#define LOCK_PACKAGE "java.util.concurrent.locks."

static bool thread_stack_holds(const struct layout *layout, struct peek *peek, uint64_t record,
			       uint64_t address)
{
	uint64_t base = peek_field(peek, record, layout->thread.stack_base);

	return address < base &&
	       base - address <= peek_field(peek, record, layout->thread.stack_size);
}

/* Its top is an offset from the thread's record. */
static bool lock_stack_holds(const struct layout *layout, struct peek *peek, uint64_t record,
			     uint64_t object)
{
	uint64_t stack = record + layout->thread.lock_stack.offset;
	uint64_t end = stack + MIN(layout->monitor.stack_size.offset, LOCK_STACK_BYTES_MAX);
	uint64_t top = record + peek_field(peek, stack, layout->monitor.stack_top);

	for (uint64_t slot = stack + layout->monitor.stack_items.offset;
	     slot >= stack && slot < top && slot < end; slot += WORD_SIZE)
		if (peek_u64(peek, slot) == object)
			return true;
	return false;
}

/* The owner is a thread's id since JDK 24; before, its record or an address on its stack. */
static bool thread_owns(const struct layout *layout, struct peek *peek, uint64_t record,
			uint64_t owner, uint64_t locker, uint64_t object)
{
	if (owner == OWNER_ANONYMOUS)
		return locker ? thread_stack_holds(layout, peek, record, locker)
			      : lock_stack_holds(layout, peek, record, object);
	if (layout->thread.owner_id.width)
		return peek_field(peek, record, layout->thread.owner_id) == owner;
	return record == owner || thread_stack_holds(layout, peek, record, owner);
}

static char *object_read_class_name(const struct jvm_view *view, uint64_t object)
{
	struct peek peek = { view->memory, !object };
	uint64_t class = heap_class(view->jvm, &peek, object);

	return peek.failed ? NULL : class_read_name(view->jvm, view->metadata, class);
}

static void monitor_read(const struct jvm_view *view, struct peek *peek,
			 const address_list *threads, uint64_t monitor, struct runtime_wait *wait)
{
	const struct layout *layout = &view->jvm->layout;
	uint64_t owner = peek_field(peek, monitor, layout->monitor.owner);
	uint64_t locker = peek_field(peek, monitor, layout->monitor.stack_locker);

	wait->kind = "monitor";
	wait->address = heap_handle(view->jvm, peek, monitor + layout->monitor.object.offset);
	wait->class_name = object_read_class_name(view, wait->address);
	vec_foreach(record, threads) {
		struct peek other = { view->memory, !owner };

		if (thread_owns(layout, &other, *record, owner, locker, wait->address) &&
		    !other.failed) {
			wait->owner = *record;
			return;
		}
	}
}

static bool class_is_synchronizer(const struct jvm_view *view, struct peek *peek, uint64_t class)
{
	struct peek metadata = { view->metadata, false };

	for (int i = 0; i < CLASS_DEPTH_MAX && class; i++) {
		if (class_is_named(view->jvm, view->metadata, class, SYNCHRONIZER))
			return true;
		class = peek_field(&metadata, class, view->jvm->layout.class.super);
	}
	peek->failed |= metadata.failed;
	return false;
}

/* The JDK's own locks are, so none of them waits for its owner. */
static bool class_is_reentrant(const char *name)
{
	return name && text_starts_with(name, LOCK_PACKAGE);
}

/* Latches and semaphores are synchronizers too, but no locks: nobody ever owns them. */
static void blocker_read(const struct jvm_view *view, struct peek *peek, uint64_t blocker,
			 struct runtime_wait *wait)
{
	const struct jvm *jvm = view->jvm;

	if (!class_is_synchronizer(view, peek, heap_class(jvm, peek, blocker)))
		return;

	uint64_t owner = heap_reference(jvm, peek, blocker + synchronizer_owner_offset(jvm));
	cleanup(freep) char *class_name = object_read_class_name(view, blocker);
	if (!owner && !class_is_reentrant(class_name))
		return;
	wait->kind = "lock";
	wait->address = blocker;
	wait->class_name = take_ptr(class_name);
	if (!owner)
		return;
	wait->owner = peek_u64(peek, owner + jvm->fields.thread.record);
	wait->owner_name = thread_object_read_name(jvm, view->memory, owner);
}

bool locks_find_wait(const struct jvm_view *view, const address_list *threads, uint64_t record,
		     struct runtime_wait *ret)
{
	const struct jvm *jvm = view->jvm;
	struct peek peek = { view->memory, !jvm->knows_objects };
	uint64_t object = thread_read_object(jvm, view->memory, record);
	uint64_t monitor = peek_field(&peek, record, jvm->layout.thread.pending_monitor);

	*ret = (struct runtime_wait){ 0 };
	/* A thread that is being attached has no object yet. */
	if (!object)
		return !heap_handle(jvm, &peek, record + jvm->layout.thread.object.offset) &&
		       !peek.failed;

	/* One that was notified has to take its monitor again. */
	if (!monitor && thread_object_status(jvm, &peek, object) == THREAD_STATUS_BLOCKED)
		monitor = peek_field(&peek, record, jvm->layout.thread.waiting_monitor);

	uint64_t current = thread_read_mounted(view, record) ?: object;
	uint64_t blocker = heap_reference(jvm, &peek, current + jvm->fields.thread.blocker);
	if (monitor)
		monitor_read(view, &peek, threads, monitor, ret);
	else if (blocker)
		blocker_read(view, &peek, blocker, ret);
	/* It has got the lock, and has yet to note that. */
	if (ret->owner == record && (monitor || class_is_reentrant(ret->class_name)))
		ret->kind = NULL;
	return !peek.failed;
}

/*
 * A small JVM in a fake heap, laid out as its own tables say. Each JDK has another kind of heap:
 * 8 and 17 compress references, 11 compresses nothing, 21 is generational ZGC, and 25 has compact
 * headers.
 */
#pragma once

#include "jvm_tables.h"
#include "runtime/hotspot/view.h"

/* Declares `fake` as a new JVM of each JDK in turn. */
#define foreach_jdk(fake) \
	for (struct fake_jvm * (fake) = fake_jvm_new(8); (fake); (fake) = fake_jvm_next(fake))

#define FAKE_THREADS 3
#define FAKE_STACK_SIZE 512
#define FAKE_BYTECODES 300 /* in each method */

/* The fields of Java objects. */
enum {
	JAVA_NAME = 16,
	JAVA_RECORD = 24,
	JAVA_ID = 32,
	JAVA_STATUS = 40, /* or the holder, which has it at the same place */
	JAVA_BLOCKER = 48,
	JAVA_CONTINUATION = 56,

	JAVA_VALUE = 16,
	JAVA_CODER = 24,
	JAVA_ITEMS = 24,

	JAVA_TAIL = 16,
	JAVA_PARENT = 16,
	JAVA_CHUNK_SIZE = 24,
	JAVA_CHUNK_SP = 28,
	JAVA_CHUNK_END = 32, /* its bottom, or in JDK 21 the size of its arguments */
	JAVA_CHUNK_STACK = 40,
};

/* The compiled method's instructions. Its frame has four words. */
enum {
	AT_PUSH = 0,
	AT_SUBTRACT = 1,
	AT_CALL = 5,
	AT_ADD = 10, /* here it is in leaf(), at line 12, called from line 22 of work() */
	AT_POP = 14,
	AT_RETURN = 15,
	AT_DEOPTIMIZE = 16,
};

/* Thread i has the ids 101 + i in the kernel and 11 + i in Java, and the name "worker i". */
struct fake_thread {
	uint64_t record, object, stack;
	struct rec_thread kernel; /* at AT_ADD, called by an interpreted main() at line 32 */
};

struct fake_jvm {
	unsigned major;
	struct heap *heap;
	struct jvm_tables tables;

	uint64_t object_class, string_class, array_class, thread_class, shop_class;
	uint64_t leaf, work, main; /* methods of shop.Cart */
	uint64_t code_heap, code_map, code_used;
	uint64_t interpreter, call_stub_return, native_return, barrier, compiled;
	uint64_t records, scopes; /* of the compiled method */
	uint64_t is_collecting;
	struct fake_thread threads[FAKE_THREADS];

	/* What the adapter has learnt. */
	struct jvm jvm;
	struct thread_list list;
	mapping_list mappings;
	struct target target;
	struct jvm_view view;
};

struct fake_jvm *fake_jvm_new(unsigned major);
void fake_jvm_free(struct fake_jvm *fake);
DEFINE_CLEANUP(struct fake_jvm *, fake_jvm_free)

/* Frees `fake`, and returns one of the next JDK, or NULL. */
struct fake_jvm *fake_jvm_next(struct fake_jvm *fake);

/* Has the adapter learn all anew from `memory`. False if it finds no code. */
bool fake_jvm_learn(struct fake_jvm *fake, struct memory *memory);

/* These take a name as jvm_tables_find() does. Setting a field that the JDK lacks does nothing. */
uint64_t fake_offset(const struct fake_jvm *fake, const char *name);
void fake_set(struct fake_jvm *fake, uint64_t object, const char *name, uint64_t value);
void fake_set_handle(struct fake_jvm *fake, uint64_t holder, const char *name, uint64_t object);

void fake_set_reference(struct fake_jvm *fake, uint64_t address, uint64_t object);
void fake_set_status(struct fake_jvm *fake, uint64_t thread_object, uint32_t status);

/* Writes an UNSIGNED5 number at `at`, and returns where it ends. */
uint8_t *fake_compress(const struct fake_jvm *fake, uint8_t *at, uint32_t value);

/* Each of these returns the address of a new one. */
uint64_t fake_symbol(struct fake_jvm *fake, const char *bytes);
uint64_t fake_class(struct fake_jvm *fake, const char *name, uint64_t super);
uint64_t fake_object(struct fake_jvm *fake, uint64_t class, size_t size);
uint64_t fake_string(struct fake_jvm *fake, const uint16_t *units);
uint64_t fake_thread_object(struct fake_jvm *fake, const uint16_t *name, uint64_t id);
uint64_t fake_monitor(struct fake_jvm *fake, uint64_t object, const struct fake_thread *owner);
uint64_t fake_synchronizer(struct fake_jvm *fake, const char *class_name, uint64_t owner_object);

/* `lines` holds pairs of a bytecode index and its line. */
uint64_t fake_method(struct fake_jvm *fake, uint64_t class, const char *name, const uint64_t *lines,
		     size_t count);

/* Mounts a virtual thread with two chunks, each like a thread's stack. Returns its continuation. */
uint64_t fake_mount(struct fake_jvm *fake, struct fake_thread *carrier);

/*
 * The JVM's list of Java threads, with their names as last seen. A watcher keeps it fresh, for the
 * death at which a collector is moving the names.
 */
#pragma once

#include "runtime/hotspot/jvm.h"

typedef VEC(uint64_t) address_list;

static inline void address_list_deinit(address_list *list)
{
	vec_deinit(list);
}

struct listed_thread {
	uint64_t record; /* the JavaThread */
	uint64_t stack_low, stack_high;
	uint32_t ns_tid;
	char *name; /* or NULL */
};

/* The way from a thread pointer to its thread's record, which the JVM keeps under a pthread key. */
struct record_key {
	uint64_t block; /* where a pointer to the key's block is; 0 if the thread itself holds it */
	uint64_t offset; /* 0 if the way is unknown */
};

/* A zeroed one is empty. */
struct thread_list {
	VEC(struct listed_thread) by_stack;
	address_list vtables; /* of JavaThread and its subclasses */
	struct record_key key;
};

/* Appends the address of each JavaThread. False if the list could not be read whole. */
bool thread_records_read(const struct jvm *jvm, struct memory *memory, address_list *records);

/* Leaves the list as it was, and returns false, if the JVM's could not be read. */
bool thread_list_update(struct thread_list *list, const struct jvm *jvm, struct memory *memory);
void thread_list_deinit(struct thread_list *list);

/* The thread whose stack holds `address`, or NULL. */
const struct listed_thread *thread_list_find(const struct thread_list *list, uint64_t address);
bool thread_list_has_vtable(const struct thread_list *list, uint64_t vtable);

/* The thread's java.lang.Thread, if that points back at `record`; else 0. */
uint64_t thread_read_object(const struct jvm *jvm, struct memory *memory, uint64_t record);

/* The malloc'ed name in a java.lang.Thread, or NULL. */
char *thread_object_read_name(const struct jvm *jvm, struct memory *memory, uint64_t object);

/* Whether a collector may be moving objects with all threads stopped, as far as is known. */
bool heap_is_collecting(const struct jvm *jvm, struct memory *memory);

/* Matches a kernel thread to the JVM's record of it, and reads its name and state. */
#pragma once

#include <jansson.h>

#include "base/shared.h"
#include "runtime/hotspot/view.h"

#define VTABLE_BYTES 256 /* enough to hold a thread's name() */
#define VM_THREAD_NAME_MAX 64

#define THREAD_STATUS_BLOCKED 0x401

/* The JVM's Thread whose stack the thread is on, or 0. */
uint64_t thread_find_record(const struct jvm_view *view, const struct rec_thread *thread);
bool thread_is_java(const struct jvm_view *view, uint64_t record);

/* The virtual thread that is mounted on it, or 0. */
uint64_t thread_read_mounted(const struct jvm_view *view, uint64_t record);

/* Of a java.lang.Thread. */
uint32_t thread_object_status(const struct jvm *jvm, struct peek *peek, uint64_t object);

/* Returns the record if it is a Java thread; else 0. */
uint64_t thread_describe(const struct jvm_view *view, const struct rec_thread *thread,
			 json_t *json);

/* Which monitor or java.util.concurrent lock a Java thread waits for, and who holds it. */
#pragma once

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/view.h"
#include "runtime/runtime.h"

#define CLASS_DEPTH_MAX 16

/* The owner is the only field of AbstractOwnableSynchronizer, whose superclass is Object. */
static inline uint32_t synchronizer_owner_offset(const struct jvm *jvm)
{
	uint32_t width = jvm->heap.narrow_oops ? 4 : 8;

	return (heap_header_size(jvm) + width - 1) / width * width;
}

/* `threads` are all the Java threads' records. False if something could not be read. */
bool locks_find_wait(const struct jvm_view *view, const address_list *threads, uint64_t record,
		     struct runtime_wait *ret);

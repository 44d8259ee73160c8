/* A JVM as one report sees it. */
#pragma once

#include "runtime/hotspot/thread_list.h"
#include "target/target.h"

struct jvm_view {
	const struct jvm *jvm;
	const struct thread_list *threads;
	const struct target *target;
	struct memory *memory;	 /* for the heap and the threads' records */
	struct memory *metadata; /* for code and classes, which earlier copies and files fill in */
};

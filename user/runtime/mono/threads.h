/* Mono's records of its threads, matched to the kernel's threads by their stack ranges. */
#pragma once

#include "runtime/mono/build.h"

struct mono_thread {
	uint64_t stack_low;
	uint64_t stack_high;
	uint64_t object; /* MonoInternalThread */
	uint64_t info;	 /* MonoThreadInfo */
};

struct mono_threads {
	const struct mono_thread_layout *layout;
	struct memory *memory;
	VEC(struct mono_thread) list;
	bool incomplete; /* some of the table could not be read */
};

void mono_threads_init(const struct runtime *runtime, struct memory *memory,
		       struct mono_threads *ret);
void mono_threads_deinit(struct mono_threads *threads);

void mono_threads_describe(const struct mono_threads *threads, const struct rec_thread *thread,
			   json_t *json);

/* The registers of the innermost managed frame above `sp` that called native code. */
bool mono_threads_find_call_out(const struct mono_threads *threads, const struct rec_thread *thread,
				struct memory *stack, uint64_t sp, struct regs *ret);

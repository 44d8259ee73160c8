/* The one unwinder. It asks the runtime about each address, and then the module's CFI. */
#pragma once

#include "runtime/runtime.h"
#include "target/frame.h"
#include "target/target.h"

struct walk_input {
	struct target *target;
	struct runtime *runtime; /* or NULL */
	const struct rec_thread *thread;
	struct memory *stack;
};

struct walk {
	frame_list frames;
	bool has_hole;	   /* frames are missing between two that were found */
	bool used_records; /* some frames came from the runtime's records, and not from the stack */
	const char *stop_code; /* NULL if the walk reached the thread's root */
	char stop_message[256];
};

/* Walks from `regs`, which are the thread's own or those of an earlier moment on its stack. */
void walk_init(const struct walk_input *input, const __u64 *regs, struct walk *ret);
void walk_deinit(struct walk *walk);

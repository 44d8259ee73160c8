/* What the parts of a report are made from. */
#pragma once

#include "compose/compose.h"
#include "target/tls.h"
#include "unwind/walk.h"

struct known_frame;

struct stack_base {
	uint64_t address;
};

struct scene {
	const struct compose_input *input;
	struct target *target;
	struct memory *memory;	 /* all that is known of the process's memory */
	struct runtime *runtime; /* or NULL */
	struct tls_layout tls;
	VEC(struct stack_base) stack_bases; /* in order, while the threads are described */
	struct known_frame *known_frames;
	bool has_unknown_code; /* a frame lies in generated code that nothing lists */
};

/* Readies the runtime, if there is one. Returns whether all compiled code is known. */
bool scene_prepare_runtime(struct scene *scene);

/* Walks a thread's stack from `regs`. */
void scene_walk(const struct scene *scene, const struct captured_thread *thread, const __u64 *regs,
		struct walk *ret);

void json_set_comm(json_t *object, const char *key, const char comm[COMM_SIZE]);

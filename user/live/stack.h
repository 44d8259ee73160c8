/* Finds and copies a living thread's stack, by the rules that bpf/stack.h applies at a death. */
#pragma once

#include "live/maps.h"
#include "memory/pieces.h"

#include "live.h"

/* Once this much of a process's stacks is copied, further ones keep only short ends. */
#define STACKS_WHOLE_MAX (256 << 20)

/* Also sets the flags and the extent of the stack in `look->thread`. */
struct pieces *stack_copy(struct thread_look *look, const struct maps *maps, struct memory *memory,
			  uint64_t bytes_so_far);

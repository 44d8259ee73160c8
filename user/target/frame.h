/* A walked stack, before its frames have names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* What a runtime learns of a frame as it steps out of it, where the address does not tell it. */
struct frame_detail {
	uint64_t method;
	uint64_t position;
};

struct frame {
	uint64_t ip;
	uint64_t sp;
	uint64_t bp;
	bool interrupted;    /* `ip` is the next instruction to run, not a return address */
	bool signal_frame;   /* a signal handler returns here */
	bool from_exception; /* `ip` lies inside its call, as an exception's trace has it */
	struct frame_detail detail;
	const char *gap; /* if set, this stands for frames that are missing, and says why */
	uint64_t gap_bytes;
};

#define GAP_OF_RETHROW "the exception was caught here, and thrown again from the next frame"

typedef VEC(struct frame) frame_list;

/* An address inside the instruction that the frame is at. */
static inline uint64_t frame_address(const struct frame *frame)
{
	return frame->ip - !(frame->interrupted || frame->from_exception);
}

/*
 * Finds out what code that has no unwind rules is about to do to its stack, by following its
 * instructions on a model of the registers. Nothing is run. Conditions are not evaluated: every
 * path through sound code leaves a frame in the same way.
 */
#pragma once

#include "arch/regs.h"
#include "memory/memory.h"

#define TRACE_WRITES_MAX 48

enum trace_stop {
	TRACE_CALL,   /* before it; going on takes it to have returned */
	TRACE_LEAVE,  /* before the frame pointer is restored */
	TRACE_RETURN, /* after it; going on follows `target`, as for the jumps */
	TRACE_JUMP,
	TRACE_JUMP_REGISTER,
	TRACE_JUMP_MEMORY,
	TRACE_JUMP_TABLE,
	TRACE_END, /* the path is too long, or its code is not at hand */
};

enum trace_verdict {
	TRACE_GO_ON,
	TRACE_ABANDON, /* this path; another is tried */
	TRACE_ACCEPT,
};

struct trace_write {
	uint64_t address;
	uint64_t value;
	bool known;
};

/* The state on one path. The instruction pointer is that of the next instruction. */
struct trace {
	struct memory *data;
	struct regs regs;
	uint64_t target; /* 0 if unknown */
	unsigned length;
	unsigned write_count; /* of all time; the latest are kept */
	struct trace_write writes[TRACE_WRITES_MAX];
};

typedef enum trace_verdict trace_judge(void *context, enum trace_stop event,
				       const struct trace *trace);

/* Starts a path at `regs`, on which nothing has been written. */
void trace_init(struct memory *data, const struct regs *regs, struct trace *ret);

/* Follows paths from `start` until the judge accepts one. False if it accepts none. */
bool trace_run(const struct trace *start, struct memory *code, trace_judge *judge, void *context);

/* Reads a word as it would be at this point of the path. */
bool trace_read(const struct trace *trace, uint64_t address, uint64_t *ret);

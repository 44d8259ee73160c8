/* Reads the wrapping buffers that BPF keeps. Any thread may, at any time. */
#pragma once

#include "base/vec.h"
#include "kernel/kernel.h"

struct recorded {
	uint64_t process_key;
	bool is_reserved;	   /* it is in the exception buffer */
	struct trace_event *event; /* with its text */
};

typedef VEC(struct recorded) recorded_list;

void recorded_list_deinit(recorded_list *list);

/* The events of a process, or of all for 0, in order of time. One in two buffers comes once. */
void recorder_read(const struct kernel *kernel, uint64_t process_key, recorded_list *ret);

/* All is 0 for a process that has had no event. */
void recorder_read_state(const struct kernel *kernel, uint64_t process_key,
			 struct trace_state *ret);

/* Frees the buffers and the state of a process that has ended. */
void recorder_forget(const struct kernel *kernel, uint64_t process_key);

/* Attaches BPF programs. Each function returns the link's descriptor, or a negative errno. */
#pragma once

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>

/* Silences libbpf, unless JITSCOPE_BPF_LOG is set. */
void links_set_log(void);

/* Room for the verifier's words, if JITSCOPE_BPF_LOG is set; else NULL. */
#define LINKS_LOG_BYTES (4 << 20)
char *links_log_new(void);

/* The instructions of `return 0`. */
#define EMPTY_PROGRAM                                    \
	{                                                \
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K }, \
		{                                        \
			.code = BPF_JMP | BPF_EXIT       \
		}                                        \
	}

#define ANY_THREAD UINT32_MAX /* only for a uprobe, whose program then runs on every CPU */

int link_perf_event(int program_fd, struct perf_event_attr *event, uint32_t tid, uint64_t cookie);

/* Runs the program in a timer interrupt, many times a millisecond, while the thread is on a CPU. */
int link_sampler(int program_fd, uint32_t tid);

/* Reading each bpf_iter_create() of the link runs the program on the tasks in the scope. */
int link_iterator(int program_fd, union bpf_iter_link_info *scope);

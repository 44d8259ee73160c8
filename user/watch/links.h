/* Attaches BPF programs. Each function returns a bare descriptor, or a negative errno. */
#pragma once

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdint.h>

/* Silences libbpf, unless JITSCOPE_BPF_LOG is set. */
void links_set_log(void);

int link_perf_event(const struct bpf_program *program, struct perf_event_attr *event, uint32_t tid,
		    uint64_t cookie);

/* Runs the program in a timer interrupt, many times a millisecond, while the thread is on a CPU. */
int link_sampler(const struct bpf_program *program, uint32_t tid);

/* Reading the descriptor runs the program on each task in the scope. */
int link_iterator(const struct bpf_program *program, union bpf_iter_link_info *scope);

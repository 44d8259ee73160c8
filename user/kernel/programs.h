/*
 * The programs of a BPF object, each given to the kernel only when it is wanted, and several at
 * once. The kernel's check of them is most of a watcher's start, and libbpf would do one by one.
 */
#pragma once

#include <bpf/libbpf.h>

struct programs;

struct programs *programs_new(void);
void programs_free(struct programs *programs);

/* The object has to be opened with these, and to outlive `programs`. */
struct bpf_object_open_opts programs_open_options(const struct programs *programs);

/* Makes the object's maps and relocates its programs. */
int programs_prepare(struct programs *programs, struct bpf_object_skeleton *object);

/* Has other CPUs begin to load these, first to last, but for those that are not to be loaded. */
void programs_load_ahead(struct programs *programs, struct bpf_program *const *list, size_t count);

/* Takes part in that until it is the turn of `end`. */
void programs_help(struct programs *programs, const struct bpf_program *end);

/* Loads the program, or waits for the thread that does. The descriptor is not the caller's. */
int programs_fd(struct programs *programs, const struct bpf_program *program);

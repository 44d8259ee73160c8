/* The loaded BPF programs, their maps and their ring. Any thread may call these but the drain. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/shared.h"

#define RING_BYTES_MIN (4U << 20)
#define RING_BYTES_DEFAULT (64U << 20)
#define RING_BYTES_MAX (1U << 30)
#define ROOTS_MAX 1024

struct kernel;

struct kernel_options {
	uint32_t ring_bytes;	   /* a power of two */
	uint64_t snapshot_signals; /* bit N-1 for signal N */
	uint32_t thread_slots;	   /* of one thread's trace buffer */
	bool has_host_scope;
	uint64_t cgroup_id; /* which narrows that; or 0 */
};

typedef int kernel_record_handler(void *context, void *record, size_t size);

/* Loads and attaches. Logs nothing. */
int kernel_open(struct kernel_options options, kernel_record_handler *handler, void *context,
		struct kernel **ret);
void kernel_free(struct kernel *kernel);
DEFINE_CLEANUP(struct kernel *, kernel_free)

/* Readable while the ring holds records. */
int kernel_ring_fd(const struct kernel *kernel);
void kernel_drain(struct kernel *kernel);

/* How many forks could not be followed, since too many processes were in scope. */
uint64_t kernel_unwatched_processes(const struct kernel *kernel);

/* How many records found the ring full. */
uint64_t kernel_lost_records(const struct kernel *kernel);

struct sent_signal kernel_sent_signal(const struct kernel *kernel, int number);

/* In these, NULL removes the entry. */
int kernel_set_book(struct kernel *kernel, const struct file_id *file,
		    const struct recipe_book *book);
int kernel_set_site(struct kernel *kernel, uint64_t cookie, const struct probe_site *site);
void kernel_set_file_kind(struct kernel *kernel, const struct file_key *key,
			  const enum file_kind *kind);

void kernel_set_root(struct kernel *kernel, uint64_t key, bool is_held);

/* BPF reads it where it is. */
struct host_config *kernel_host_config(struct kernel *kernel);

/* A NULL `book` removes the process's. */
int kernel_set_process_book(struct kernel *kernel, const struct process_book_key *key,
			    const struct recipe_book *book);

/* A NULL `control` says that the process has no probes. */
void kernel_set_control(struct kernel *kernel, uint64_t process_key,
			const struct process_control *control);

/* BPF counts for a process from the first of these to the second, which removes its plan too. */
int kernel_add_tally(struct kernel *kernel, uint64_t process_key);
void kernel_remove_tally(struct kernel *kernel, uint64_t process_key);
int kernel_get_tally(struct kernel *kernel, uint64_t process_key, struct tally *ret);

int kernel_set_plan(struct kernel *kernel, uint64_t process_key, const struct counter_plan *plan);
int kernel_get_plan(struct kernel *kernel, uint64_t process_key, struct counter_plan *ret);

/* These return a descriptor, and the program runs until it is closed. */
int kernel_attach_uprobe(struct kernel *kernel, uint32_t tid, int file_fd, uint64_t file_offset,
			 uint64_t cookie);
/* One link for many uprobes, tied to the main thread. -EOPNOTSUPP before about Linux 6.10. */
int kernel_attach_uprobe_set(struct kernel *kernel, uint32_t pid, int file_fd,
			     const uint64_t *file_offsets, const uint64_t *cookies, size_t count);
int kernel_attach_sampler(struct kernel *kernel, uint32_t tid);

/* BPF reads the settings where they are, so a change counts at once. */
struct trace_config *kernel_trace_config(struct kernel *kernel);
struct hook_news kernel_hook_news(const struct kernel *kernel);

/* The descriptors of the recorder's maps. */
struct trace_maps {
	int states, thread_slots, process_slots, breakpoints;
};

struct trace_maps kernel_trace_maps(const struct kernel *kernel);

/* Attaches or detaches the program for threads' names. One thread at a time may call it. */
int kernel_follow_renames(struct kernel *kernel, bool follows);

/* These two load their program when it is first needed, and return a link's descriptor. */
int kernel_attach_hook(struct kernel *kernel, int file_fd, uint64_t offset);
int kernel_attach_breakpoint(struct kernel *kernel, uint32_t tid, uint64_t address);

/* Runs the iterator over a process's threads. Returns how many bytes it printed, up to `size`. */
ssize_t kernel_sweep(struct kernel *kernel, uint32_t pid, struct sweep_request request,
		     void *printed, size_t size);

/* The names of the programs' functions, for which nothing is loaded. */
struct own_programs *own_programs_new(void);
void own_programs_free(struct own_programs *programs);
DEFINE_CLEANUP(struct own_programs *, own_programs_free)
bool own_programs_have(const struct own_programs *programs, const char *function);

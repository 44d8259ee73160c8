/* The maps: which processes are in scope, what is known of them, and what user space asks for. */
#pragma once

#include "pid.h"

#include "host.h"
#include "tally.h"
#include "tracing.h"

#define PROCESSES_MAX 8192

/* A thread in a handler that may end the process without passing a probe on a fatal path. */
struct suspect {
	struct task_struct *task; /* NULL once that thread has ended */
	struct pt_regs *regs;	  /* where the kernel keeps its user registers */
	__u32 tid;
	__u32 unused;
	struct signal_event fault;
};

struct process {
	__u64 key;
	__u64 verdict_ns;  /* not 0 once it is known to die */
	__u64 provisional; /* the verdict holds only while the suspect is in its handler */
	__u64 suspect_credit_ns;
	__u64 interrupts_off_ns;
	__u32 flags; /* enum process_flag */
	__u32 exec_count;
	__u32 lost_records;
	__u32 unbound_tid; /* the last thread that ended while uprobes hung on it */
	__u32 sent_signal; /* the last deadly signal sent to it, and by whom */
	struct signal_origin origin;
	struct suspect suspect;
};

struct thread {
	__u64 captured_ns;	   /* the verdict that it has been copied for */
	__u64 snapshot_ns;	   /* likewise, the snapshot */
	struct signal_event fault; /* its last handled one, which may be abort()'s SIGABRT */
	struct signal_event trap;  /* the last that an instruction raised */
};

struct mapped_file {
	__u64 process_key;
	__u64 exec_count;
	struct file_id file;
};

#define DEFINE_HASH(name, map_type, key_type, value_type, capacity, flags) \
	struct {                                                           \
		__uint(type, map_type);                                    \
		__uint(max_entries, capacity);                             \
		__uint(map_flags, flags);                                  \
		__type(key, key_type);                                     \
		__type(value, value_type);                                 \
	} name SEC(".maps")

/* By the kernel's own tgid, which is the cheapest test of scope. */
DEFINE_HASH(processes, BPF_MAP_TYPE_HASH, __u32, struct process, PROCESSES_MAX, 0);
DEFINE_HASH(controls, BPF_MAP_TYPE_HASH, __u64, struct process_control, PROCESSES_MAX,
	    BPF_F_NO_PREALLOC);
DEFINE_HASH(threads, BPF_MAP_TYPE_TASK_STORAGE, int, struct thread, 0, BPF_F_NO_PREALLOC);
DEFINE_HASH(mapped_files, BPF_MAP_TYPE_LRU_HASH, struct mapped_file, __u8, 8192, 0);
DEFINE_HASH(books, BPF_MAP_TYPE_HASH, struct file_id, struct recipe_book, 1024, BPF_F_NO_PREALLOC);
DEFINE_HASH(process_books, BPF_MAP_TYPE_HASH, struct process_book_key, struct recipe_book,
	    PROCESSES_MAX, BPF_F_NO_PREALLOC);
DEFINE_HASH(tallies, BPF_MAP_TYPE_HASH, __u64, struct tally, PROCESSES_MAX, BPF_F_NO_PREALLOC);
DEFINE_HASH(plans, BPF_MAP_TYPE_HASH, __u64, struct counter_plan, PROCESSES_MAX, BPF_F_NO_PREALLOC);
DEFINE_HASH(sites, BPF_MAP_TYPE_HASH, __u64, struct probe_site, 8192, BPF_F_NO_PREALLOC);
DEFINE_HASH(requests, BPF_MAP_TYPE_HASH, __u32, struct sweep_request, 256, 0);

struct host_config host;
struct sent_signal sent_signals[64];  /* by number, less one */
struct signal_origin own_signals[64]; /* those last sent to jitscope, which may pass them on */
__u64 last_process_key;
__u64 unwatched_processes; /* forks that found the table full */

/* jitscope's own process and pid namespace, learnt when it enrols its first process. */
__u32 own_tgid;
__u64 own_program;
__u64 own_pid_namespace;
__u32 own_pid_level;

static __always_inline struct process *process_of(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return bpf_map_lookup_elem(&processes, &tgid);
}

/* Returns NULL unless uprobes are in place for the program that the process now runs. */
static __always_inline struct process_control *process_control(struct process *process)
{
	struct process_control *control = bpf_map_lookup_elem(&controls, &process->key);

	if (!control || control->exec_count != process->exec_count ||
	    control->bound_tid == process->unbound_tid)
		return NULL;
	return control;
}

static __always_inline bool process_code_is_known(struct process *process)
{
	struct process_control *control = process_control(process);

	return control && control->code_is_known && control->lost_records == process->lost_records;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

__noinline __u32 pid_find_own_number(__u64 address)
{
	struct pid *pid = (void *)address;
	struct upid *number = pid_number(pid, own_pid_level);

	if (BPF_CORE_READ(pid, level) < own_pid_level ||
	    (__u64)BPF_CORE_READ(number, ns) != own_pid_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

/* The id as jitscope sees it, or 0 for a task outside its pid namespace. */
static __always_inline __u32 task_tid(struct task_struct *task)
{
	return pid_find_own_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline void pid_namespace_learn(struct task_struct *own_task)
{
	struct pid *pid = BPF_CORE_READ(own_task, thread_pid);

	own_program = (__u64)BPF_CORE_READ(own_task, mm, exe_file, f_inode);
	own_pid_level = BPF_CORE_READ(pid, level);
	struct upid *number = pid_number(pid, own_pid_level);
	own_pid_namespace = (__u64)BPF_CORE_READ(number, ns);
	own_tgid = own_task->tgid;
}

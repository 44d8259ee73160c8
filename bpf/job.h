/*
 * A job is the working memory of one program run, and its way into the ring.
 *
 * Uprobes and iterators can be preempted, so a per-CPU buffer would not do: jobs come from a pool.
 * Loops keep their state in the job and not on the stack, and the larger routines are global
 * functions that take the job's number. The verifier then checks each of them once.
 */
#pragma once

#include "state.h"

#define JOBS_PER_CPU 8
#define JOB_TRIES 64
#define VISITS_MAX 128
#define SCAN_WORDS 128
#define MAPLE_NODE_WORDS 32
#define RECORD_FILL_MAX (sizeof(struct rec_mapping) + MAPPING_PATH_MAX)
#define WAKE_BYTES (256 << 10)

struct visit {
	__u64 address;
	__u32 left; /* for an array of pointers or a stack, the words that remain; else 0 */
	__u32 step;
};

struct recipe_state {
	struct file_id book; /* its inode is 0 for the process's own book */
	struct process_book_key process;
	__u64 base, verdict_ns;
	union {
		__u64 registers[RECIPE_REGISTERS];
		struct {
			__u64 zero, at, object, n;
		};
	};
	__u64 copied_start, copied_end; /* the last copy, which loads need not repeat */
	__u64 held_start, held_end;	/* its last piece, while that is still in the job */
	__u64 held_at;			/* where in `bytes` */
	__u64 read_at, read_size;	/* what the current step waits for */
	struct recipe_step current;
	__u32 step, depth, progress, cut;
	__u64 is_quiet; /* it sends nothing of what it reads */
	struct visit visits[VISITS_MAX];
	struct recipe_filter filters[RECIPE_FILTERS];
	__u64 words_at, words_end; /* the part of a stack that `words` holds */
	__u64 words[SCAN_WORDS];
};

struct vma_cursor {
	__u64 address; /* what is looked for */
	__u64 node;
	__u64 node_last; /* the highest address that the node covers */
	__u64 slot_last;
	__u64 entry;
	__u32 slot;
	__u32 in_leaf;
	__u64 words[MAPLE_NODE_WORDS];
};

struct path_walk {
	struct path root;
	struct dentry *dentry;
	struct vfsmount *vfsmount;
	struct file *last_file;
	__u32 reached_root;
	__u32 mapping_count;
};

#define DEATH_BOOKS_MAX 4

struct death_book {
	struct file_id file;
	__u64 base;
};

struct job_trace {
	struct rec_event record;
	char text[2 * EVENT_TEXT_MAX + 8]; /* it follows the record */
	__u32 sealed_size;		   /* of the text */
	__u32 method_triggers;
	__u32 is_selected; /* else it is of a method that only a trigger names */

	/* While it goes into a buffer. */
	__u32 is_minimal, has_failed;
	__u32 capacity;
	__u64 first_slot;
	struct slot_key key;
	struct buffer_slot slot;
};

/* The pause that the job's probe has seen end. */
struct job_pause {
	__u64 ns;			     /* 0 if its start was not seen */
	char collector[COLLECTOR_NAME_SIZE]; /* empty unless one counted a collection in it */
};

struct job {
	__u64 busy;
	__u32 number;
	__u32 tier; /* enum ring_tier */
	__u32 lost_records;
	__u32 used; /* of `bytes` */
	struct rec_head head;
	struct task_struct *task;
	struct mm_struct *mm;
	__u64 copy_at, copy_end;
	__u64 stack_sp; /* where the copy of the thread's own stack starts */
	__u32 book_count;
	struct death_book books[DEATH_BOOKS_MAX];
	struct recipe_state recipe;
	struct vma_cursor vma;
	struct path_walk path;
	struct cgroup *cgroup;
	__u64 has_runtime;
	struct process newcomer; /* zeroed, but for its key and flags */
	struct pt_regs regs;
	struct rec_thread thread;
	struct rec_death death;
	struct job_trace trace;
	struct job_pause pause;
	union {
		struct rec_head out;
		struct rec_process process;
		struct rec_exit exit;
		struct rec_mapping mapping;
		struct rec_probe probe;
		struct rec_vitals sample;
		struct rec_stranger stranger;
		struct rec_flood flood;
		struct rec_oom oom;
		__u8 bytes[RECORD_FILL_MAX + sizeof(struct piece_head) + PIECE_MAX];
	};
};

/* User space sizes both maps and sets both constants. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct job);
} jobs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

const volatile __u32 job_count = 1;
const volatile __u64 tier_limit[TIER_COUNT];

__u64 lost_records;

/* bpf_loop passes its callbacks a pointer into the stack. */
struct job_loop {
	struct job *job;
};

static __always_inline struct job *job_at(__u32 number)
{
	return bpf_map_lookup_elem(&jobs, &number);
}

static __always_inline void process_count_loss(struct process *process, __u32 count)
{
	__sync_fetch_and_add(&lost_records, count);
	__sync_fetch_and_add(&process->lost_records, count);
}

/* Returns the number of a job that is now ours, or -1. */
__noinline int job_claim(void)
{
	__u32 first = bpf_get_smp_processor_id() * JOBS_PER_CPU;

	for (__u32 i = 0; i < JOB_TRIES; i++) {
		__u32 number = (first + i) % job_count;
		struct job *job = job_at(number);

		if (job && __sync_val_compare_and_swap(&job->busy, 0, 1) == 0) {
			job->number = number;
			return (int)number;
		}
	}
	return -1;
}

static __always_inline struct job *job_try(const struct process *process, struct task_struct *task,
					   __u32 tid)
{
	struct job *job = job_at(job_claim());

	if (!job)
		return NULL;
	job->tier = TIER_VERDICT;
	job->lost_records = 0;
	job->used = sizeof(struct rec_head);
	job->head.lane = LANE_LIVE;
	job->head.tid = tid;
	job->head.process_key = process->key;
	job->head.time_ns = bpf_ktime_get_boot_ns();
	job->task = task;
	job->mm = task->mm;
	job->recipe.cut = 0;
	job->recipe.process = (struct process_book_key){ process->key, process->exec_count };
	job->book_count = 0;
	return job;
}

/* Likewise, where the lack of a job may cost a report something. */
static __always_inline struct job *job_begin(struct process *process, struct task_struct *task)
{
	struct job *job = job_try(process, task, task_tid(task));

	if (!job)
		process_count_loss(process, 1);
	return job;
}

static __always_inline void job_end(struct job *job, struct process *process)
{
	if (job->lost_records)
		process_count_loss(process, job->lost_records);
	__sync_lock_test_and_set(&job->busy, 0);
}

/* For a job that ran with interrupts off. */
static __always_inline void job_end_timed(struct job *job, struct process *process)
{
	__u64 ns = bpf_ktime_get_boot_ns() - job->head.time_ns,
	      longest = process->interrupts_off_ns;

	if (ns > longest)
		__sync_val_compare_and_swap(&process->interrupts_off_ns, longest, ns);
	job_end(job, process);
}

static __always_inline __u64 ring_fill(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
}

/* Fills in the record's head and sends it. Waking the reader costs an interrupt, so few do. */
static __always_inline void job_send(struct job *job, struct rec_head *record, __u16 kind,
				     __u64 size, bool wake)
{
	__u64 fill = ring_fill(), tier = job->tier;
	__u64 flags = BPF_RB_NO_WAKEUP;

	*record = job->head;
	record->kind = kind;
	if (wake || (fill + size) / WAKE_BYTES != fill / WAKE_BYTES)
		flags = BPF_RB_FORCE_WAKEUP;
	if (tier >= TIER_COUNT || fill + size > tier_limit[tier] ||
	    bpf_ringbuf_output(&records, record, size, flags))
		job->lost_records++;
}

/* Sends what has been gathered in `bytes`. */
__noinline int job_flush(__u32 number, __u32 kind, __u32 wake)
{
	struct job *job = job_at(number);

	if (!job)
		return 0;

	__u64 used = job->used;
	job->used = sizeof(struct rec_head);
	if (used <= sizeof(struct rec_head))
		return 0;
	opaque(used);
	if (used <= sizeof(job->bytes))
		job_send(job, &job->out, kind, used, wake);
	return 0;
}

static __always_inline void job_flush_memory(struct job *job)
{
	job_flush(job->number, REC_MEMORY, false);
}

/* Returns room for a piece of up to PIECE_MAX bytes, which job_add_piece() then keeps. */
static __always_inline struct piece_head *job_piece_room(struct job *job)
{
	if (job->used > RECORD_FILL_MAX)
		job_flush_memory(job);

	__u64 used = job->used;
	opaque(used);
	if (used > RECORD_FILL_MAX)
		return NULL;
	opaque(used); /* Else the sum is computed before the check, where it has no bound. */
	return (void *)job->bytes + used;
}

static __always_inline void job_add_piece(struct job *job, struct piece_head *piece, __u64 address,
					  __u32 size)
{
	piece->address = address;
	piece->size = size;
	job->used += sizeof(*piece) + size;
}

/*
 * Under a scope of the host or a cgroup, a process is a stranger, with no state, until it maps a
 * runtime or dies. User space says which files are runtimes.
 */
#pragma once

#include "process.h"

const volatile __u32 has_host_scope;

struct ignored_key {
	__u64 tgid, start_ns, exec_id, epoch;
};

DEFINE_HASH(file_kinds, BPF_MAP_TYPE_LRU_HASH, struct file_key, __u32, 1, 0);
DEFINE_HASH(held_roots, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0);
DEFINE_HASH(ignored, BPF_MAP_TYPE_LRU_HASH, struct ignored_key, __u32, 1, 0);

static __always_inline struct ignored_key task_ignored_key(struct task_struct *task)
{
	return (struct ignored_key){ BPF_CORE_READ(task, tgid),
				     BPF_CORE_READ(task, group_leader, start_boottime),
				     BPF_CORE_READ(task, self_exec_id), host.epoch };
}

/* Never jitscope's own program: a worker that a target's file crashes would be reported for ever.
 */
__noinline int task_at_is_in_host_scope(__u64 address)
{
	struct task_struct *task = (void *)address;
	__u64 program = (__u64)BPF_CORE_READ(task, mm, exe_file, f_inode);
	struct ignored_key key = task_ignored_key(task);

	return own_tgid && program && program != own_program && task_tid(task) &&
	       (!host.cgroup_id || cgroup_is_within((__u64)task_cgroup(task), host.cgroup_id)) &&
	       !bpf_map_lookup_elem(&ignored, &key);
}

/* A global function takes no pointer that the verifier knows, so the bytes of this one are copied.
 */
static __always_inline bool task_is_in_host_scope(struct task_struct *task)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return task_at_is_in_host_scope(address);
}

#define FILE_UNKNOWN (-1)

/* Returns an enum file_kind, or FILE_UNKNOWN. */
__noinline int file_find_kind(__u64 address)
{
	struct file *file = (void *)address;
	struct file_key key = {};

	if (BPF_CORE_READ(file, f_inode, i_size) < RUNTIME_BYTES_MIN)
		return FILE_PLAIN;
	file_read_id(file, &key.file);
	key.device = BPF_CORE_READ(file, f_inode, i_sb, s_dev);

	__u32 *kind = bpf_map_lookup_elem(&file_kinds, &key);
	return kind ? (int)*kind : FILE_UNKNOWN;
}

/* The job has no process key, and its tid is the pid. */
static __always_inline struct job *stranger_begin(struct task_struct *task)
{
	struct job *job =
		job_try(&blank_process, task, task_tid(BPF_CORE_READ(task, group_leader)));

	if (job)
		job->tier = TIER_ROUTINE;
	else
		__sync_fetch_and_add(&lost_records, 1);
	return job;
}

static __always_inline void stranger_end(struct job *job)
{
	__sync_fetch_and_add(&lost_records, job->lost_records);
	__sync_lock_test_and_set(&job->busy, 0);
}

/*
 * Puts the job's process in scope. Any of its threads may find it in the table at once, so it is
 * announced first, and taken back if another thread was quicker or the last one has gone.
 */
__noinline int stranger_enrol(__u32 number, __u32 event)
{
	struct job *job = job_at(number);

	if (!job)
		return false;

	struct task_struct *task = job->task;
	__u32 tgid = BPF_CORE_READ(task, tgid);

	job->newcomer.key = __sync_fetch_and_add(&last_process_key, 1) + 1;
	job->newcomer.flags = PROCESS_FOUND;
	job->head.process_key = job->newcomer.key;
	job->tier = TIER_VERDICT;
	process_announce(job, &job->newcomer, event, 0);
	if (job->lost_records) {
		__sync_fetch_and_add(&unwatched_processes, 1);
		return false;
	}

	long err = bpf_map_update_elem(&processes, &tgid, &job->newcomer, BPF_NOEXIST);
	if (!err && BPF_CORE_READ(task, signal, live.counter)) {
		if (event != PROCESS_DYING)
			process_send_mappings(job);
		return true;
	}
	if (!err)
		process_remove(tgid);
	else if (!bpf_map_lookup_elem(&processes, &tgid))
		__sync_fetch_and_add(&unwatched_processes, 1);
	process_send_left(job);
	return false;
}

/* Returns NULL unless it is in the host's scope. */
static __always_inline struct process *stranger_enrol_dying(struct task_struct *task)
{
	struct job *job = task_is_in_host_scope(task) ? stranger_begin(task) : NULL;

	if (!job)
		return NULL;
	stranger_enrol(job->number, PROCESS_DYING);
	stranger_end(job);
	return process_of(task);
}

static __always_inline void stranger_send(struct job *job, __u16 kind)
{
	job->stranger.root_key = task_root_key(job->task);
	job_send(job, &job->stranger.head, kind, sizeof(job->stranger), true);
}

/* A container's files go with its last process, unless user space holds its root by then. */
static __always_inline void stranger_tell_root(struct job *job)
{
	__u64 key = task_root_key(job->task);

	if (!bpf_map_lookup_elem(&held_roots, &key))
		stranger_send(job, REC_ROOT);
}

/* `job->mapping` says where the file is. Returns true if the process is now in scope. */
static __always_inline bool stranger_see_file(struct job *job, struct file *file, int kind,
					      __u32 event)
{
	if (kind == FILE_RUNTIME)
		return stranger_enrol(job->number, event);
	job->path.last_file = NULL;
	if (kind == FILE_UNKNOWN)
		mapping_send(job->number, (__u64)file, true);
	return false;
}

static __always_inline void stranger_on_exec(struct task_struct *task)
{
	struct file *program = BPF_CORE_READ(task, mm, exe_file);
	struct job *job = task_is_in_host_scope(task) ? stranger_begin(task) : NULL;

	if (!job)
		return;
	stranger_tell_root(job);
	job->mapping = (struct rec_mapping){ .flags = MAPPING_MAIN };
	stranger_see_file(job, program, file_find_kind((__u64)program), PROCESS_EXECUTED);
	stranger_end(job);
}

/* Returns the process, if that file has brought it into scope. */
static __always_inline struct process *stranger_on_mmap(struct task_struct *task, struct file *file)
{
	int kind = file_find_kind((__u64)file);
	struct job *job =
		kind != FILE_PLAIN && task_is_in_host_scope(task) ? stranger_begin(task) : NULL;

	if (!job)
		return NULL;
	job->mapping = (struct rec_mapping){};
	stranger_see_file(job, file, kind, PROCESS_EXECUTED);
	stranger_end(job);
	return process_of(task);
}

static long stranger_see_next(__u32 index __attribute__((unused)), struct job_loop *loop)
{
	struct job *job = loop->job;
	struct vm_area_struct *vma = vma_current(job);
	struct file *file = vma ? BPF_CORE_READ(vma, vm_file) : NULL;
	int kind = file ? file_find_kind((__u64)file) : FILE_PLAIN;

	if (kind == FILE_RUNTIME) {
		job->has_runtime = true;
		return 1;
	}
	job->mapping = (struct rec_mapping){ .start = BPF_CORE_READ(vma, vm_start),
					     .end = BPF_CORE_READ(vma, vm_end) };
	if (BPF_CORE_READ(vma, vm_flags) & VM_EXEC)
		stranger_see_file(job, file, kind, PROCESS_ENROLLED);
	return vma_advance(job) ? 0 : 1;
}

__noinline int stranger_see_mappings(__u32 number)
{
	struct job_loop loop = { job_at(number) };

	if (!loop.job || !vma_seek(number, 0))
		return false;
	loop.job->has_runtime = false;
	bpf_loop(VMA_SLOTS_MAX, stranger_see_next, &loop, 0);
	return (int)loop.job->has_runtime;
}

/*
 * For one that was there before jitscope knew its files, or before it was in the cgroup. Returns
 * true if it was looked at, and has no runtime.
 */
static __always_inline bool stranger_examine(struct task_struct *task)
{
	struct job *job = task_is_in_host_scope(task) ? stranger_begin(task) : NULL;

	if (!job)
		return false;
	stranger_tell_root(job);

	bool has_runtime = stranger_see_mappings(job->number);
	if (has_runtime)
		stranger_enrol(job->number, PROCESS_ENROLLED);
	stranger_end(job);
	return !has_runtime;
}

/* This is loaded only for a cgroup's scope. */
SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(const __u64 *args)
{
	struct task_struct *task = (void *)args[2];
	struct process *process = process_of(task);
	bool is_inside = task_is_in_host_scope(task);
	struct job *job = NULL;

	if (process ? !is_inside && task->mm && !process->verdict_ns : is_inside)
		job = stranger_begin(task);
	if (!job)
		return 0;
	if (process) {
		job->head.process_key = process->key;
		process_send_left(job);
		process_remove(task->tgid);
	} else {
		stranger_send(job, REC_MOVED);
	}
	stranger_end(job);
	return 0;
}

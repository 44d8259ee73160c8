// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Reads a thread of a living process, for `jitscope threads`, which has to wait for the verifier on
 * each run. So these programs do only what user space cannot, and share no code with the watcher's
 * that would lengthen the wait. User space asks for one thread at a time.
 */
#include "arch.h"
#include "pid.h"

#include "live.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SAMPLE_PAGES_MAX);
	__type(key, __u32);
	__type(value, struct sample_page);
} pages SEC(".maps");

struct thread_look look;
struct thread_sample sample;

/* For each pointer that a program loads directly, the verifier searches all the kernel's types. */
static __always_inline void task_look(struct task_struct *task, struct thread_look *ret)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct rec_thread *thread = &ret->thread;
	struct pt_regs regs;

	/* A thread counts a switch before it is off the CPU, so in this order no run is missed. */
	ret->is_on_cpu = task_is_on_cpu(task);
	ret->switches = task->nvcsw + task->nivcsw;
	bpf_probe_read_kernel(&regs, sizeof(regs), (void *)bpf_task_pt_regs(task));
	regs_convert(&regs, thread->regs);
	thread->head.time_ns = bpf_ktime_get_boot_ns();
	thread->thread_pointer = task_thread_pointer(task);
	thread->cpu_ns = task->se.sum_exec_runtime;
	thread->ns_tid = task_ns_tid(task);
	thread->kernel_state = task->__state;
	thread->syscall = regs_syscall(&regs);
	bpf_core_read(thread->comm, sizeof(thread->comm), &task->comm);
	ret->alternate_start = task->sas_ss_sp;
	ret->alternate_size = task->sas_ss_size;
	ret->first_stack_top = BPF_CORE_READ(task, mm, start_stack);
	ret->start_ns = BPF_CORE_READ(leader, start_boottime);
	ret->ns_pid = task_ns_tid(leader);
	ret->kernel_tid = task->pid;
	ret->is_64_bit = (__u16)regs.cs == USER_64_BIT_CS;
}

SEC("iter/task")
int on_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && BPF_CORE_READ(task, mm) && !(task->flags & PF_EXITING))
		task_look(task, &look);
	return 0;
}

/* Two runs of pages, which follow each other in `pages`. */
static __u64 first_start, first_count, second_start;

static __always_inline __u64 page_of(__u64 address)
{
	return address & ~(PAGE_SIZE - 1);
}

static __always_inline __u64 pages_between(__u64 start, __u64 end)
{
	return (end - start + PAGE_SIZE - 1) / PAGE_SIZE;
}

static long sample_copy_page(__u32 index, void *unused __attribute__((unused)))
{
	__u64 address = index < first_count ? first_start + index * PAGE_SIZE
					    : second_start + (index - first_count) * PAGE_SIZE;
	struct sample_page *page = bpf_map_lookup_elem(&pages, &index);

	if (!page)
		return 1;
	page->address = bpf_probe_read_user(page->bytes, PAGE_SIZE, (void *)address) ? 0 : address;
	return 0;
}

/*
 * Copies all that user space may want: a stack whole, both ends of a very large one, or, for a
 * thread that is on another stack, some of that one and the top of its own.
 */
__noinline int sample_plan(__u64 sp)
{
	__u64 low = sample.stack_low, top = sample.stack_top;
	__u64 first_end = sp + STACK_END_BYTES, second_bytes = top - low;

	if (sp < low || sp > top) {
		second_bytes = second_bytes < STACK_WHOLE_MAX ? second_bytes : STACK_WHOLE_MAX;
	} else if (top - sp > STACK_WHOLE_MAX) {
		second_bytes = STACK_END_BYTES;
	} else {
		first_end = top;
		second_bytes = 0;
	}
	first_start = page_of(sp - RED_ZONE);
	first_count = pages_between(first_start, first_end);
	second_start = page_of(top - second_bytes);
	return (int)(first_count + (second_bytes ? pages_between(second_start, top) : 0));
}

SEC("perf_event")
int on_sample(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 tid = task->pid;

	if (task->flags & PF_EXITING ||
	    __sync_val_compare_and_swap(&sample.kernel_tid, tid, 0) != tid)
		return 0;
	task_look(task, &sample.look);

	__u32 count = sample_plan(sample.look.thread.regs[DWARF_SP]);
	bpf_loop(count, sample_copy_page, NULL, 0);
	__sync_lock_test_and_set(&sample.page_count, count);
	return 0;
}

/* The kernel lends its memory-reading helpers only to GPL-compatible programs. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

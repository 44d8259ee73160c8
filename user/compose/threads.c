#include "compose/threads.h"

#include <seccomp.h>
#include <sys/param.h>

#include "base/json.h"
#include "compose/frames.h"

/* task_struct.__state */
#define TASK_INTERRUPTIBLE 1
#define TASK_UNINTERRUPTIBLE 2
#define TASK_STOPPED 4
#define TASK_TRACED 8

/* A dying thread has been woken to die, so its state says nothing. */
static const char *kernel_state(const struct rec_thread *thread)
{
	if (thread->head.lane == LANE_SAMPLE)
		return "running";
	if (thread->head.lane != LANE_SWEEP)
		return NULL;
	if (thread->kernel_state & TASK_TRACED)
		return "traced";
	if (thread->kernel_state & TASK_STOPPED)
		return "stopped";
	if (thread->kernel_state & TASK_UNINTERRUPTIBLE)
		return "disk-sleep";
	return thread->kernel_state & TASK_INTERRUPTIBLE ? "sleeping" : "running";
}

static void describe_tls(const struct tls_layout *tls, uint64_t thread_pointer, json_t *json)
{
	/* A thread that the C library did not start may have any thread pointer, or none. */
	if (!tls->size || thread_pointer < tls->size || thread_pointer % tls->alignment)
		return;

	json_t *block = json_ensure_object(json, "tls");
	json_set_hex(block, "address", thread_pointer - tls->size);
	json_set_int(block, "size", tls->size);
}

/* The C library puts a thread's own record in the last page of the stack that it makes. */
static uint64_t stack_base(const struct rec_thread *thread)
{
	return thread->stack_top == thread->thread_pointer
		       ? MIN((thread->thread_pointer | (MEMORY_PAGE - 1)) + 1, thread->stack_end)
		       : thread->stack_end;
}

static int address_compare(const void *left, const void *right)
{
	const struct stack_base *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static void scene_list_stacks(struct scene *scene)
{
	hash_foreach(thread, scene->input->capture->threads)
		vec_push(&scene->stack_bases, (struct stack_base){ stack_base(&thread->record) });
	if (scene->stack_bases.count)
		qsort(scene->stack_bases.items, scene->stack_bases.count, sizeof(struct stack_base),
		      address_compare);
}

/* Stacks with no guard page between them share one mapping. */
static void describe_stack(const struct scene *scene, const struct rec_thread *thread, json_t *json)
{
	uint64_t base = stack_base(thread);
	const struct stack_base *below = vec_floor(&scene->stack_bases, address, base - 1);

	json_set_hex(json, "base", base);
	json_set_int(json, "size", base - MAX(thread->stack_start, below ? below->address : 0));
}

static void describe_kernel_thread(const struct scene *scene, const struct rec_thread *thread,
				   json_t *json)
{
	json_set_text(json, "state", kernel_state(thread));
	if (thread->thread_pointer)
		json_set_hex(json, "handle", thread->thread_pointer);
	if (thread->cpu_ns)
		json_set_int(json, "cpu_ns", thread->cpu_ns);
	if (!scene->input->core)
		json_set_boot_time(json, "captured", thread->head.time_ns);
	if (thread->flags & (THREAD_IN_KERNEL | THREAD_NOT_64_BIT))
		return;

	if (thread->syscall >= 0) {
		cleanup(freep) char *name =
			seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, thread->syscall);

		json_set_text(json, "syscall", name);
	}
	if (thread->stack_start)
		describe_stack(scene, thread, json_ensure_object(json, "stack"));
	describe_tls(&scene->tls, thread->thread_pointer, json);
	for (unsigned i = DWARF_REGS; i-- > 0;)
		json_set_hex(json_ensure_object(json, "registers"), regs_name(i), thread->regs[i]);
}

static json_t *describe_thread(struct scene *scene, const struct rec_thread *thread,
			       const struct walk *walk, bool crashed)
{
	json_t *json = json_object();

	json_set_int(json, "tid", thread->head.tid);
	if (thread->ns_tid && thread->ns_tid != thread->head.tid)
		json_set_int(json, "ns_tid", thread->ns_tid);
	json_set_comm(json, "name", thread->comm);
	if (thread->head.tid == scene->input->process->pid)
		json_object_set_new(json, "main", json_true());
	if (crashed)
		json_object_set_new(json, "crashed", json_true());
	if (scene->runtime)
		scene->runtime->ops->describe_thread(scene->runtime, thread, json);
	describe_kernel_thread(scene, thread, json);
	json_object_set_new(json, "frames", compose_frames(scene, &walk->frames));
	if (walk->stop_code) {
		json_t *note = json_ensure_object(json, "incomplete");

		json_set_text(note, "code", walk->stop_code);
		json_set_text(note, "message", walk->stop_message);
	}
	return json;
}

static int thread_compare(const struct captured_thread *a, const struct captured_thread *b)
{
	return (a->record.head.tid > b->record.head.tid) -
	       (a->record.head.tid < b->record.head.tid);
}

json_t *compose_threads(struct scene *scene, const struct crash *crash, bool *ret_whole)
{
	struct capture *capture = scene->input->capture;
	bool whole = !crash->walk.stop_code && !crash->walk.has_hole;
	json_t *threads = json_array();

	scene->tls = tls_layout_read(scene->target, scene->memory);
	scene_list_stacks(scene);
	if (crash->has_thread)
		json_array_append_new(threads,
				      describe_thread(scene, &crash->thread, &crash->walk, true));
	HASH_SORT(capture->threads, thread_compare);
	hash_foreach(thread, capture->threads) {
		cleanup(walk_deinit) struct walk walk = { 0 };

		if (crash->has_thread && thread->record.head.tid == crash->thread.head.tid)
			continue;
		scene_walk(scene, thread, thread->record.regs, &walk);
		whole &= !walk.stop_code && !walk.has_hole;
		json_array_append_new(threads,
				      describe_thread(scene, &thread->record, &walk, false));
	}
	vec_deinit(&scene->stack_bases);
	*ret_whole = whole;
	return threads;
}

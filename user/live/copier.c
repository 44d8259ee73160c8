/*
 * A task iterator looks at a blocked thread before and after its stack is read, and the copy counts
 * only if the thread has not run. Each thread gets an iterator of its own, since one over the whole
 * process ends early if the thread that it is at exits.
 */
#include "live/copier.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/links.h"
#include "kernel/proc.h"
#include "kernel/requirements.h"
#include "live/loader.h"
#include "live/stack.h"

#include "live.skel.h"

#define RUNNING_WAIT_NS (300 * NS_PER_MS)
#define SAMPLE_WAIT_US 100

struct copier {
	struct live_bpf *bpf;
	struct loaded *loaded;
	struct live_bpf__bss *shared;
	uint64_t start_ticks;
	struct rec_process process;
};

static int copier_load(struct copier *copier)
{
	links_set_log();
	copier->bpf = live_bpf__open();

	int err = copier->bpf ? loaded_new(copier->bpf->obj, &copier->loaded) : -errno;
	if (err)
		return err;

	void *shared = mmap(NULL, sizeof(*copier->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			    loaded_map_fd(copier->loaded, copier->bpf->maps.bss), 0);
	if (shared == MAP_FAILED)
		return -errno;
	copier->shared = shared;
	return 0;
}

int copier_open(uint32_t pid, uint64_t start_ticks, struct copier **ret)
{
	cleanup(copier_freep) struct copier *copier = xzalloc(sizeof(*copier));

	*copier = (struct copier){ .start_ticks = start_ticks, .process.pid = pid };

	int err = copier_load(copier);
	if (err)
		return log_fail(err, "the BPF programs do not load (%s): %s", strerror(-err),
				err == -ENOMEM ? "free some memory" : requirement_load_mend(err));
	*ret = take_ptr(copier);
	return 0;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	if (copier->shared)
		munmap(copier->shared, sizeof(*copier->shared));
	loaded_free(copier->loaded);
	live_bpf__destroy(copier->bpf);
	free(copier);
}

static int copier_link_thread(const struct copier *copier, uint32_t tid)
{
	return link_iterator(loaded_program_fd(copier->loaded, copier->bpf->progs.on_thread),
			     &(union bpf_iter_link_info){ .task.tid = tid });
}

/* Passes on an error in `link`. */
static int copier_look(struct copier *copier, int link, struct thread_look *ret)
{
	cleanup(closep) int fd = link < 0 ? link : bpf_iter_create(link);
	struct thread_look *look = &copier->shared->look;
	char nothing;

	if (fd < 0)
		return fd;
	look->kernel_tid = 0;
	if (read(fd, &nothing, sizeof(nothing)) < 0)
		return -errno;
	/* Another process may have taken the id. */
	if (!look->kernel_tid || proc_ticks(look->start_ns) != copier->start_ticks)
		return -ESRCH;
	copier->process.ns_pid = look->ns_pid;
	copier->process.start_ns = look->start_ns;
	*ret = *look;
	return 0;
}

static void copy_add_look(const struct copy *copy, uint32_t tid, enum rec_lane lane,
			  const struct thread_look *look, struct pieces *stack)
{
	struct captured_thread *thread = xzalloc(sizeof(*thread));

	*thread = (struct captured_thread){ .record = look->thread, .stack = stack };
	thread->record.head.kind = REC_THREAD;
	thread->record.head.lane = lane;
	thread->record.head.tid = tid;
	*copy->bytes += stack->size;
	HASH_ADD(hh, copy->capture->threads, record.head.tid, sizeof(tid), thread);
}

/* Sets `look` unless the thread has ended. */
static int copier_try_blocked(struct copier *copier, int link, uint32_t tid,
			      const struct copy *copy, struct thread_look *look)
{
	struct thread_look after = { 0 };
	int err = copier_look(copier, link, look);

	if (err || look->is_on_cpu)
		return err ?: -EBUSY;

	cleanup(pieces_freep) struct pieces *stack =
		stack_copy(look, copy->maps, copy->memory, *copy->bytes);
	err = copier_look(copier, link, &after);
	if (err || after.is_on_cpu || after.switches != look->switches ||
	    after.kernel_tid != look->kernel_tid)
		return err ?: -EBUSY;
	copy_add_look(copy, tid, LANE_SWEEP, look, take_ptr(stack));
	return 0;
}

int copier_copy_blocked(struct copier *copier, uint32_t tid, const struct copy *copy)
{
	cleanup(closep) int link = copier_link_thread(copier, tid);
	struct thread_look look = { 0 };

	return copier_try_blocked(copier, link, tid, copy, &look);
}

/* Stale registers are good enough to tell which stack is the thread's own. */
static void copier_ask_for_sample(struct copier *copier, struct thread_look *look,
				  const struct copy *copy)
{
	struct thread_sample *sample = &copier->shared->sample;

	pieces_free(stack_copy(look, copy->maps, copy->memory, *copy->bytes));
	sample->stack_low = look->thread.stack_start;
	sample->stack_top = look->thread.stack_start ? look->thread.stack_top : 0;
	sample->page_count = 0;
	__atomic_store_n(&sample->kernel_tid, look->kernel_tid, __ATOMIC_RELEASE);
}

static bool copier_take_sample(struct copier *copier, uint32_t tid, const struct copy *copy)
{
	struct thread_sample *sample = &copier->shared->sample;
	uint64_t count = __atomic_load_n(&sample->page_count, __ATOMIC_ACQUIRE);
	cleanup(pieces_freep) struct pieces *pages = pieces_new();
	struct thread_look look = sample->look;
	int pages_fd = loaded_map_fd(copier->loaded, copier->bpf->maps.pages);
	struct sample_page page;

	if (!count)
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (!bpf_map_lookup_elem(pages_fd, &i, &page) && page.address)
			pieces_add(pages, page.address, page.bytes, sizeof(page.bytes));

	struct pieces *stack = stack_copy(&look, copy->maps, &pages->memory, *copy->bytes);
	copy_add_look(copy, tid, LANE_SAMPLE, &look, stack);
	return true;
}

int copier_copy_running(struct copier *copier, uint32_t tid, const struct copy *copy)
{
	cleanup(closep) int link = copier_link_thread(copier, tid);
	struct thread_look look = { 0 };
	int err = copier_try_blocked(copier, link, tid, copy, &look);

	if (err != -EBUSY)
		return err;
	copier_ask_for_sample(copier, &look, copy);

	cleanup(closep) int sampler =
		link_sampler(loaded_program_fd(copier->loaded, copier->bpf->progs.on_sample), tid);
	uint64_t deadline_ns = clock_now_ns() + RUNNING_WAIT_NS;
	while (err == -EBUSY && clock_now_ns() < deadline_ns) {
		usleep(SAMPLE_WAIT_US);
		if (copier_take_sample(copier, tid, copy))
			return 0;
		err = copier_try_blocked(copier, link, tid, copy, &look);
	}
	if (err != -EBUSY)
		return err;
	return sampler < 0 ? sampler : -EAGAIN;
}

void copier_describe_process(const struct copier *copier, struct rec_process *ret)
{
	*ret = copier->process;
}

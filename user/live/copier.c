/*
 * Each thread gets an iterator of its own. One over the whole process ends early if the thread that
 * it is at exits, and would need a ring with room for all stacks at once.
 */
#include "live/copier.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "live.h"
#include "watch/links.h"
#include "watch/requirements.h"

#include "live.skel.h"

#define RING_BYTES (2 * STACK_WHOLE_MAX)
#define JOBS 2 /* the iterator's and the timer's */
#define RUNNING_WAIT_NS (300 * NS_PER_MS)
#define SAMPLE_WAIT_MS 1

struct copier {
	struct live_bpf *bpf;
	struct ring_buffer *ring;
	struct capture *capture; /* where records go */
};

static int copier_take_record(void *context, void *record, size_t size)
{
	const struct copier *copier = context;

	capture_add(copier->capture, record, size);
	return 0;
}

static int copier_load(struct live_bpf *bpf)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf->obj)
		bpf_map__set_autocreate(map, bpf_map__is_internal(map) || map == bpf->maps.jobs ||
						     map == bpf->maps.records);
	bpf->rodata->job_count = JOBS;
	for (enum ring_tier tier = 0; tier < TIER_COUNT; tier++)
		bpf->rodata->tier_limit[tier] = RING_BYTES;
	return bpf_map__set_max_entries(bpf->maps.jobs, JOBS) ?:
	       bpf_map__set_max_entries(bpf->maps.records, RING_BYTES) ?:
									 live_bpf__load(bpf);
}

int copier_open(uint32_t pid, struct copier **ret)
{
	cleanup(copier_freep) struct copier *copier = xzalloc(sizeof(*copier));

	links_set_log();
	copier->bpf = live_bpf__open();

	int err = copier->bpf ? copier_load(copier->bpf) : -errno;
	if (!err) {
		copier->bpf->bss->facts.pid = pid;
		copier->ring = ring_buffer__new(bpf_map__fd(copier->bpf->maps.records),
						copier_take_record, copier, NULL);
		err = copier->ring ? 0 : -errno;
	}
	if (err)
		return log_fail(err, "cannot load the BPF programs: %s; %s", strerror(-err),
				err == -ENOMEM ? "free some memory" : requirement_load_mend(err));
	*ret = take_ptr(copier);
	return 0;
}

void copier_free(struct copier *copier)
{
	if (!copier)
		return;
	ring_buffer__free(copier->ring);
	live_bpf__destroy(copier->bpf);
	free(copier);
}

int copier_copy_blocked(struct copier *copier, uint32_t tid, struct capture *capture)
{
	union bpf_iter_link_info scope = { .task.tid = tid };
	cleanup(closep) int fd = link_iterator(copier->bpf->progs.on_thread, &scope);
	uint32_t outcome = LIVE_ENDED;

	if (fd < 0)
		return fd;
	if (TEMP_FAILURE_RETRY(read(fd, &outcome, sizeof(outcome))) < 0)
		return -errno;
	copier->capture = capture;
	ring_buffer__consume(copier->ring);
	if (capture_find_thread(capture, tid))
		return 0;
	return outcome == LIVE_ENDED ? -ESRCH : -EBUSY;
}

/* The iterator and the timer take turns, so that the ring holds one stack at most. */
int copier_copy_running(struct copier *copier, uint32_t tid, struct capture *capture)
{
	__u64 *wanted = &copier->bpf->bss->sample_wanted;
	int err = copier_copy_blocked(copier, tid, capture);

	if (err != -EBUSY)
		return err;

	cleanup(closep) int sampler = link_sampler(copier->bpf->progs.on_sample, tid);
	uint64_t deadline_ns = clock_now_ns() + RUNNING_WAIT_NS;
	while (err == -EBUSY && clock_now_ns() < deadline_ns) {
		__atomic_store_n(wanted, 1, __ATOMIC_SEQ_CST);
		ring_buffer__poll(copier->ring, SAMPLE_WAIT_MS);
		if (capture_find_thread(capture, tid))
			return 0;
		if (__atomic_exchange_n(wanted, 0, __ATOMIC_SEQ_CST))
			err = copier_copy_blocked(copier, tid, capture);
	}
	if (err != -EBUSY)
		return err;
	return sampler < 0 ? sampler : -EAGAIN;
}

void copier_describe_process(const struct copier *copier, struct rec_process *ret)
{
	const struct live_process_facts *facts = &copier->bpf->bss->facts;

	*ret = (struct rec_process){ .pid = facts->pid,
				     .ns_pid = facts->ns_pid,
				     .start_ns = facts->start_ns };
}

#include "watch/discovery.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "kernel/proc.h"
#include "watch/holdings.h"

#define AT_ONCE 8
#define STUCK_NS NS_PER_S /* after which an errand no longer holds up the others */
#define THREADS_MAX 128
#define SIGHTINGS_MAX 8192
#define MAPPING_WAIT_US 500000

enum errand_kind {
	ERRAND_FILE,
	ERRAND_ROOT,
	ERRAND_PROCESS,
	ERRAND_RELEASE,
};

struct sighting {
	uint32_t pid;
	struct mapping mapping;
};

/* One question, and the processes that have raised it. */
struct errand {
	struct errand_key {
		uint64_t kind;
		uint64_t number; /* a root's key, or a pid */
		struct file_key file;
	} key;
	struct discovery *discovery;
	VEC(struct sighting) sightings;
	size_t next_sighting;
	uint64_t begun_ns; /* 0 while it waits */
	UT_hash_handle hh;
};

struct discovery {
	struct kernel *kernel;
	struct files *files;
	struct roots *roots;
	int changed_fd;

	pthread_mutex_t lock;
	struct errand *errands; /* oldest first */
	size_t sighting_count;
	uint64_t dropped, dropped_when_told;
	bool is_awaited, is_stopped;
};

struct discovery *discovery_new(struct kernel *kernel, struct files *files, struct roots *roots,
				int changed_fd)
{
	struct discovery *discovery = xzalloc(sizeof(*discovery));

	*discovery = (struct discovery){ kernel, files, roots, changed_fd,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	free(discovery);
}

bool discovery_examine(struct discovery *discovery, uint32_t pid)
{
	return kernel_sweep(discovery->kernel, pid, (struct sweep_request){ .mode = SWEEP_EXAMINE },
			    &(char){ 0 }, 1) > 0;
}

/* A library is announced just before it is mapped. */
static void discovery_enrol(struct discovery *discovery, uint32_t pid)
{
	for (unsigned us = 1000; discovery_examine(discovery, pid) && us < MAPPING_WAIT_US; us *= 4)
		usleep(us);
}

/* Returns an enum file_kind, or an error if the file cannot be opened through that process. */
static int sighting_learn_kind(struct discovery *discovery, const struct sighting *sighting)
{
	cleanup(closep) int proc_fd = proc_open_any(sighting->pid);
	cleanup(holdings_deinit) struct holdings holdings;

	holdings_init(discovery->files, proc_fd, (struct root){ -1, -1 }, &holdings);

	const struct mapped_file *file = holdings_add(&holdings, &sighting->mapping);
	cleanup(closep) int fd = holdings_open(&holdings, &sighting->mapping);
	if (!file && fd != -ENOEXEC)
		return fd;

	enum file_kind kind = file && file->build ? FILE_RUNTIME : FILE_PLAIN;
	if (file && !file->is_examined)
		return -EAGAIN;
	kernel_set_file_kind(discovery->kernel,
			     &(struct file_key){ sighting->mapping.file, sighting->mapping.device },
			     &kind);
	return kind;
}

/* Call it with the lock. */
static void errand_remove(struct errand *errand)
{
	struct discovery *discovery = errand->discovery;

	HASH_DEL(discovery->errands, errand);
	discovery->sighting_count -= errand->sightings.count;
	vec_foreach(sighting, &errand->sightings)
		free(sighting->mapping.path);
	vec_deinit(&errand->sightings);
	free(errand);
	if (!discovery->errands && discovery->is_awaited)
		eventfd_write(discovery->changed_fd, 1);
}

static void discovery_begin_errands(struct discovery *discovery);

/* After the last, the errand is gone. */
static bool errand_take_sighting(struct errand *errand, struct sighting *ret)
{
	struct discovery *discovery = errand->discovery;

	lock_scope(&discovery->lock);
	if (errand->next_sighting < errand->sightings.count && !discovery->is_stopped) {
		*ret = errand->sightings.items[errand->next_sighting++];
		return true;
	}
	errand_remove(errand);
	discovery_begin_errands(discovery);
	return false;
}

static void *errand_run(void *context)
{
	struct errand *errand = context;
	struct discovery *discovery = errand->discovery;
	const struct errand_key key = errand->key;
	struct sighting sighting;
	int kind = -ENOENT;

	while (errand_take_sighting(errand, &sighting)) {
		if (key.kind == ERRAND_FILE && kind < 0)
			kind = sighting_learn_kind(discovery, &sighting);
		if (key.kind == ERRAND_ROOT)
			roots_add(discovery->roots, key.number, sighting.pid);
		else if (key.kind == ERRAND_RELEASE)
			roots_release(discovery->roots);
		else if (key.kind == ERRAND_PROCESS)
			discovery_examine(discovery, sighting.pid);
		else if (kind == FILE_RUNTIME)
			discovery_enrol(discovery, sighting.pid);
	}
	return NULL;
}

/* Call it with the lock. */
static void discovery_begin_errands(struct discovery *discovery)
{
	uint64_t now_ns = clock_now_ns();
	size_t threads = 0, lively = 0;

	hash_foreach(errand, discovery->errands) {
		if (!errand->begun_ns) {
			if (lively >= AT_ONCE || threads >= THREADS_MAX ||
			    thread_start(errand_run, errand))
				return;
			errand->begun_ns = now_ns;
		}
		threads++;
		lively += now_ns < errand->begun_ns + STUCK_NS;
	}
}

/* Takes over the sighting's path. */
static void discovery_add(struct discovery *discovery, struct errand_key key,
			  struct sighting sighting)
{
	struct errand *errand;

	lock_scope(&discovery->lock);
	if (discovery->is_stopped || discovery->sighting_count >= SIGHTINGS_MAX) {
		discovery->dropped += !discovery->is_stopped;
		free(sighting.mapping.path);
		return;
	}
	HASH_FIND(hh, discovery->errands, &key, sizeof(key), errand);
	if (!errand) {
		errand = xzalloc(sizeof(*errand));
		*errand = (struct errand){ .key = key, .discovery = discovery };
		HASH_ADD(hh, discovery->errands, key, sizeof(key), errand);
	}
	vec_push(&errand->sightings, sighting);
	discovery->sighting_count++;
	discovery_begin_errands(discovery);
}

void discovery_post(struct discovery *discovery, const struct rec_head *record, size_t size)
{
	struct errand_key key = { .kind = ERRAND_PROCESS, .number = record->tid };
	struct sighting sighting = { .pid = record->tid };
	mapping_list one = { 0 };

	if (record->kind == REC_MAPPING) {
		mapping_list_add(&one, (const struct rec_mapping *)record, size);
		sighting.mapping = one.items[0];
		key = (struct errand_key){ ERRAND_FILE,
					   .file = { one.items->file, one.items->device } };
		vec_deinit(&one);
	} else if (record->kind == REC_ROOT) {
		key.kind = ERRAND_ROOT;
		key.number = ((const struct rec_stranger *)record)->root_key;
	} else if (record->kind != REC_MOVED) {
		return;
	}
	discovery_add(discovery, key, sighting);
}

void discovery_tick(struct discovery *discovery)
{
	if (roots_review(discovery->roots))
		discovery_add(discovery, (struct errand_key){ .kind = ERRAND_RELEASE },
			      (struct sighting){ 0 });

	lock_scope(&discovery->lock);
	discovery_begin_errands(discovery);
	if (discovery->dropped > 2 * discovery->dropped_when_told) {
		discovery->dropped_when_told = discovery->dropped;
		log_line("%ju new programs and libraries so far came faster than they could be "
			 "examined, so a runtime may be unwatched",
			 (uintmax_t)discovery->dropped);
	}
}

bool discovery_is_idle(struct discovery *discovery)
{
	lock_scope(&discovery->lock);
	discovery->is_awaited = discovery->errands;
	return !discovery->errands;
}

void discovery_stop(struct discovery *discovery)
{
	struct errand *errand, *next;

	lock_scope(&discovery->lock);
	discovery->is_stopped = true;
	HASH_ITER(hh, discovery->errands, errand, next)
		if (!errand->begun_ns)
			errand_remove(errand);
}

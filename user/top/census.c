/*
 * Reading a process's mappings blocks while its memory is locked. A search that is held up so is
 * left behind, and a new one passes that process by.
 */
#include "top/census.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/thread.h"
#include "live/builds.h"
#include "live/maps.h"
#include "scope/cgroup.h"

#define SEARCH_PAUSE_NS (1500 * NS_PER_MS)
#define SILENT_NS NS_PER_S
#define SEARCHES_MAX 32

struct sighting {
	uint64_t key;
	uint32_t pid;
	uint64_t search;	 /* the last that saw it */
	uint64_t examined_bytes; /* its size then; loading a runtime changes that */
	uint64_t busy_ns;	 /* since when it is being examined; else 0 */
	bool is_on_board;
	UT_hash_handle hh;
};

struct census {
	pthread_mutex_t lock;
	unsigned users;	     /* the owner and the searches */
	struct board *board; /* NULL once the owner has gone */
	census_roots roots;
	char *cgroup_folder; /* or NULL */
	struct sighting *sightings;
	uint64_t search; /* the number of the newest */
	uint64_t due_ns; /* of the next; each step of the newest puts that off */
	bool is_ready;
};

struct search {
	struct census *census;
	uint64_t number;
};

struct census *census_new(struct board *board, const census_roots *roots, const char *cgroup_folder)
{
	struct census *census = xzalloc(sizeof(*census));

	*census = (struct census){ .lock = PTHREAD_MUTEX_INITIALIZER, .users = 1, .board = board };
	census->cgroup_folder = cgroup_folder ? xstrdup(cgroup_folder) : NULL;
	vec_foreach(root, roots)
		vec_push(&census->roots, *root);
	return census;
}

static void census_unref(struct census *census, bool is_owner)
{
	pthread_mutex_lock(&census->lock);
	if (is_owner)
		census->board = NULL;

	bool is_unused = !--census->users;
	pthread_mutex_unlock(&census->lock);
	if (!is_unused)
		return;
	hash_drain(sighting, census->sightings)
		free(sighting);
	vec_deinit(&census->roots);
	free(census->cgroup_folder);
	free(census);
}

void census_free(struct census *census)
{
	if (census)
		census_unref(census, true);
}

/* The sighting, marked as busy, if the process is to be examined. It lasts until it is settled. */
static struct sighting *search_claim(const struct search *search, uint32_t pid, uint64_t key,
				     uint64_t virtual_bytes)
{
	struct census *census = search->census;
	struct sighting *sighting;

	lock_scope(&census->lock);
	if (!census->board || search->number != census->search)
		return NULL;
	census->due_ns = clock_now_ns() + SILENT_NS;
	HASH_FIND(hh, census->sightings, &key, sizeof(key), sighting);
	if (!sighting) {
		sighting = xzalloc(sizeof(*sighting));
		*sighting = (struct sighting){ .key = key, .pid = pid };
		HASH_ADD(hh, census->sightings, key, sizeof(key), sighting);
	}
	sighting->search = search->number;
	if (sighting->is_on_board || sighting->busy_ns || sighting->examined_bytes == virtual_bytes)
		return NULL;
	sighting->examined_bytes = virtual_bytes;
	sighting->busy_ns = clock_now_ns();
	return sighting;
}

static void search_visit(const struct search *search, uint32_t pid)
{
	cleanup(closep) int proc_fd = proc_open_any(pid);
	cleanup(closep) int thread_fd = proc_fd < 0 ? -1 : proc_open_thread(proc_fd);
	cleanup(maps_deinit) struct maps maps = { 0 };
	struct census *census = search->census;
	const struct runtime_build *build;
	struct proc_status status;
	struct proc_stat stat;

	if (thread_fd < 0 || proc_read_stat(proc_fd, ".", &stat) ||
	    proc_read_status(thread_fd, &status))
		return;

	struct sighting *sighting =
		search_claim(search, pid, census_key(pid, stat.start_ticks), status.virtual_bytes);
	if (!sighting)
		return;

	bool is_runtime =
		maps_load(thread_fd, &maps) && builds_find(thread_fd, &maps.mappings, &build);
	lock_scope(&census->lock);
	sighting->busy_ns = 0;
	sighting->is_on_board = is_runtime;
	if (is_runtime && census->board)
		board_add(census->board, sighting->key, pid, proc_ticks_ns(stat.start_ticks),
			  proc_fd, 0);
}

/* The pid of a root that has ended may be another process's. */
static void census_list_roots(struct census *census, pid_list *pids)
{
	lock_scope(&census->lock);
	vec_foreach(root, &census->roots)
		if (census->board && board_process_lives(census->board, root->key))
			vec_push(pids, root->pid);
}

static void search_end(const struct search *search)
{
	struct census *census = search->census;
	struct sighting *kept = NULL;

	lock_scope(&census->lock);
	if (search->number != census->search)
		return;
	hash_drain(sighting, census->sightings) {
		if (sighting->search == search->number || sighting->busy_ns)
			HASH_ADD(hh, kept, key, sizeof(sighting->key), sighting);
		else
			free(sighting);
	}
	census->sightings = kept;
	census->is_ready = true;
	census->due_ns = clock_now_ns() + SEARCH_PAUSE_NS;
}

static void *search_run(void *context)
{
	cleanup(freep) struct search *search = context;
	pid_list pids = { 0 };

	census_list_roots(search->census, &pids);
	if (search->census->roots.count)
		proc_add_descendants(&pids);
	else if (search->census->cgroup_folder)
		cgroup_list_pids(search->census->cgroup_folder, &pids);
	else
		proc_list_all(&pids);
	vec_foreach(pid, &pids)
		search_visit(search, *pid);
	vec_deinit(&pids);
	search_end(search);
	census_unref(search->census, false);
	return NULL;
}

void census_step(struct census *census)
{
	lock_scope(&census->lock);
	if (clock_now_ns() < census->due_ns || census->users > SEARCHES_MAX)
		return;

	struct search *search = xzalloc(sizeof(*search));
	*search = (struct search){ census, ++census->search };
	census->due_ns = clock_now_ns() + SEARCH_PAUSE_NS;
	if (thread_start(search_run, search))
		free(search);
	else
		census->users++;
}

bool census_is_ready(struct census *census)
{
	lock_scope(&census->lock);
	return census->is_ready;
}

uint32_t census_find_silent(struct census *census)
{
	lock_scope(&census->lock);
	hash_foreach(sighting, census->sightings)
		if (sighting->busy_ns && clock_now_ns() >= sighting->busy_ns + SILENT_NS)
			return sighting->pid;
	return 0;
}

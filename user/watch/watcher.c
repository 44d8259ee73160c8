#include "watch/watcher.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/redaction.h"
#include "kernel/requirements.h"
#include "native/preload.h"
#include "trace/control.h"
#include "watch/discovery.h"
#include "watch/tracker.h"

#define SIGNAL_RECENT_NS (250 * NS_PER_MS)
#define DRAIN_US 40000
#define THREAD_DRAIN_US (2 * THREAD_WAKE_GAP_NS / NS_PER_US)
#define LAST_EVENTS_US 2000 /* for those that BPF is making as tracing stops */
#define FINISH_WAIT_NS (120 * NS_PER_S)
#define DISCOVERY_WAIT_NS (2 * NS_PER_S)

/* Processes can die faster than their reports are made. */
#define BACKLOG_BYTES_MAX (1ULL << 30)
#define BACKLOG_STRANGERS_MAX 1024

struct tracked {
	uint64_t key;
	uint32_t pid;
	bool enrolled; /* it was added by pid, and not found by a fork */
	bool is_living_descendant;
	bool is_stranger;
	uint64_t death_bytes;
	struct tracker *tracker;
	UT_hash_handle hh;
};

struct watcher {
	struct subject_context shared;
	int changed_fd;
	sd_event *event;
	struct server *server;	     /* or NULL */
	struct control *control;     /* likewise */
	struct discovery *discovery; /* NULL unless the scope is wide */
	const struct scope *scope;   /* likewise */
	struct preload *preload;
	sd_event_source *drain_timer;
	unsigned generation; /* of the trace settings that the trackers were told of */
	size_t survivors;
	struct tracked *table;
	const char *next_program; /* of the process that is being added */
	bool finishing;
	bool has_seen_thread; /* since the timer last drained the ring */
	uint64_t unwatched;   /* as last announced */
	uint64_t backlog_bytes, strangers;
	uint64_t unreported, unreported_when_told; /* strangers that found the backlog full */
	bool has_freed;				   /* a tracker, since the last tick */
};

static void watcher_track(struct watcher *watcher, const struct rec_process *process)
{
	bool enrolled = process->event == PROCESS_ENROLLED;
	bool is_stranger = process->event == PROCESS_DYING;

	if (is_stranger && (watcher->strangers >= BACKLOG_STRANGERS_MAX ||
			    watcher->backlog_bytes >= BACKLOG_BYTES_MAX / 2)) {
		watcher->unreported++;
		if (watcher->shared.board)
			board_count_loss(watcher->shared.board, LOSS_UNSTORED, 1);
		return;
	}
	watcher->strangers += is_stranger;

	struct tracker *tracker = tracker_new(&watcher->shared, watcher->changed_fd, process,
					      enrolled ? watcher->next_program : NULL);
	struct tracked *tracked = xzalloc(sizeof(*tracked));
	*tracked = (struct tracked){ .key = process->head.process_key,
				     .pid = process->pid,
				     .enrolled = enrolled,
				     .is_living_descendant =
					     !(process->flags & (PROCESS_NAMED | PROCESS_FOUND)),
				     .is_stranger = is_stranger,
				     .tracker = tracker };
	HASH_ADD(hh, watcher->table, key, sizeof(tracked->key), tracked);
}

static void watcher_clear_backlog(struct watcher *watcher, struct tracked *tracked)
{
	watcher->backlog_bytes -= tracked->death_bytes;
	tracked->death_bytes = 0;
}

static void watcher_pass_on(struct watcher *watcher, struct tracked *tracked,
			    const struct rec_head *record, size_t size)
{
	bool is_of_death = record->kind == REC_MEMORY && !record->snapshot &&
			   record->lane != LANE_LIVE && record->lane != LANE_SUSPECT;

	if (is_of_death && watcher->backlog_bytes >= BACKLOG_BYTES_MAX)
		return tracker_count_dropped(tracked->tracker);
	if (is_of_death) {
		tracked->death_bytes += size;
		watcher->backlog_bytes += size;
	}
	if (record->kind == REC_WITHDRAWN || record->kind == REC_PROCESS)
		watcher_clear_backlog(watcher, tracked);
	if (record->kind == REC_EXIT)
		tracked->is_living_descendant = false;
	tracker_post(tracked->tracker, record, size);
}

static void watcher_drain_after(struct watcher *watcher, uint64_t delay_us)
{
	sd_event_source_set_time_relative(watcher->drain_timer, delay_us);
	sd_event_source_set_time_accuracy(watcher->drain_timer, delay_us / 4);
	sd_event_source_set_enabled(watcher->drain_timer, SD_EVENT_ONESHOT);
}

static int watcher_on_record(void *context, void *data, size_t size)
{
	const struct rec_head *record = data;
	struct watcher *watcher = context;
	struct tracked *tracked;

	if (record->kind == REC_THREAD && !watcher->has_seen_thread) {
		watcher->has_seen_thread = true;
		watcher_drain_after(watcher, THREAD_DRAIN_US);
	}
	HASH_FIND(hh, watcher->table, &record->process_key, sizeof(tracked->key), tracked);
	if (tracked)
		watcher_pass_on(watcher, tracked, record, size);
	else if (!record->process_key && watcher->discovery)
		discovery_post(watcher->discovery, record, size);
	else if (record->kind == REC_PROCESS && !watcher->finishing)
		watcher_track(watcher, data);
	return 0;
}

static bool watcher_needs_drains(const struct watcher *watcher)
{
	return export_is_wanted(&watcher->shared.export.options) ||
	       watcher->shared.engine->is_streaming;
}

static int watcher_on_ring(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct watcher *watcher = context;

	(void)source, (void)fd, (void)events;
	kernel_drain(watcher->shared.kernel);
	return 0;
}

static void watcher_nudge_all(struct watcher *watcher)
{
	const struct rec_head nudge = { .kind = REC_NUDGE, .tid = watcher->generation };

	kernel_drain(watcher->shared.kernel);
	hash_foreach(tracked, watcher->table)
		tracker_post(tracked->tracker, &nudge, sizeof(nudge));
}

static void watcher_follow_settings(struct watcher *watcher)
{
	unsigned generation = watcher->shared.engine->generation;

	if (watcher->generation == generation)
		return;
	watcher->generation = generation;
	watcher_nudge_all(watcher);
	sd_event_source_set_enabled(watcher->drain_timer, SD_EVENT_ONESHOT);
}

static int watcher_on_change(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct watcher *watcher = context;
	struct tracked *tracked, *next;
	eventfd_t count;

	(void)source, (void)events;
	eventfd_read(fd, &count);
	watcher_follow_settings(watcher);
	HASH_ITER(hh, watcher->table, tracked, next) {
		if (tracker_is_done(tracked->tracker)) {
			HASH_DEL(watcher->table, tracked);
			watcher_clear_backlog(watcher, tracked);
			watcher->strangers -= tracked->is_stranger;
			watcher->has_freed = true;
			tracker_free(tracked->tracker);
			free(tracked);
		}
	}
	return 0;
}

static void watcher_warn_of_unwatched(struct watcher *watcher)
{
	uint64_t unwatched = kernel_unwatched_processes(watcher->shared.kernel);

	if (unwatched > 2 * watcher->unwatched) {
		watcher->unwatched = unwatched;
		log_line("%ju processes so far were not watched, since too many are in scope",
			 (uintmax_t)unwatched);
	}
	if (watcher->unreported > (watcher->finishing ? 1 : 2) * watcher->unreported_when_told) {
		watcher->unreported_when_told = watcher->unreported;
		log_line("%ju native processes so far have died with no report, since too many "
			 "others were waiting for theirs",
			 (uintmax_t)watcher->unreported);
	}
}

void watcher_check_counters(struct watcher *watcher)
{
	if (watcher->server)
		server_check_patterns(watcher->server);
}

static int watcher_on_tick(sd_event_source *source, uint64_t time_us, void *context)
{
	struct watcher *watcher = context;

	/* Not at the first tick, when the start is urgent and the command may be short. */
	if (time_us && watcher->shared.dir)
		preload_start(watcher->preload);
	hash_foreach(tracked, watcher->table)
		tracker_tick(tracked->tracker);
	watcher_warn_of_unwatched(watcher);
	watcher_check_counters(watcher);
	if (watcher->discovery)
		discovery_tick(watcher->discovery);
	if (watcher->has_freed)
		malloc_trim(0);
	watcher->has_freed = false;
	sd_event_source_set_time_relative(source, TRACKER_TICK_NS / NS_PER_US);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* Compilations, trace events and most dying threads do not wake the reader, which would slow them.
 */
static int watcher_on_drain_due(sd_event_source *source, uint64_t time_us, void *context)
{
	struct watcher *watcher = context;

	(void)source, (void)time_us;
	watcher->has_seen_thread = false;
	kernel_drain(watcher->shared.kernel);
	if (!watcher->has_seen_thread && watcher_needs_drains(watcher))
		watcher_drain_after(watcher, DRAIN_US);
	return 0;
}

/* A watcher holds many files, waits for its own children, and outlives a closed stderr. */
static void own_process_prepare(void)
{
	descriptors_raise_limit();
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	json_object_seed(0);
	/* Each arena keeps what was freed at its end, and threads come and go here. */
	mallopt(M_ARENA_MAX, 4);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

static int watcher_open_loop(struct watcher *watcher)
{
	struct subject_context *shared = &watcher->shared;

	watcher->changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int err = watcher->changed_fd < 0 ? -errno : sd_event_new(&watcher->event);
	if (err >= 0)
		err = sd_event_add_io(watcher->event, NULL, kernel_ring_fd(shared->kernel), EPOLLIN,
				      watcher_on_ring, watcher);
	if (err >= 0)
		err = sd_event_add_io(watcher->event, NULL, watcher->changed_fd, EPOLLIN,
				      watcher_on_change, watcher);
	if (err >= 0)
		err = sd_event_add_time(watcher->event, NULL, CLOCK_MONOTONIC, 0, 0,
					watcher_on_tick, watcher);
	if (err >= 0)
		err = sd_event_add_time(watcher->event, &watcher->drain_timer, CLOCK_MONOTONIC, 0,
					DRAIN_US / 4, watcher_on_drain_due, watcher);
	return err < 0 ? log_errno(err, "cannot start the event loop") : 0;
}

static int watcher_open_engine(struct watcher *watcher, const struct watch_options *options)
{
	struct engine_options trace = options->trace;

	trace.needs_pauses = serve_is_wanted(&options->serve);
	return engine_new(&trace, watcher->shared.kernel, watcher->changed_fd,
			  &watcher->shared.engine);
}

static int watcher_open_board(struct watcher *watcher, const struct watch_options *options)
{
	struct subject_context *shared = &watcher->shared;
	const struct board_options board = { serve_is_wanted(&options->serve),
					     options->agent.address.size ? &options->agent : NULL,
					     shared->kernel, watcher->changed_fd };

	if (!board.samples && !board.agent)
		return 0;
	shared->board = shared->publisher.board = board_new(&board);
	return board.samples ? server_new(&options->serve, shared->board, shared->engine->feed,
					  options->dir, options->private, &watcher->server)
			     : 0;
}

static int watcher_open_store(struct watcher *watcher, const struct watch_options *options)
{
	struct publisher *publisher = &watcher->shared.publisher;
	bool is_of_host = options->kernel.has_host_scope && !options->kernel.cgroup_id;
	int err = store_open(options->dir, true, &publisher->store)
			  ?: is_of_host ? store_claim(publisher->store)
					: 0;

	if (!err && options->read_group != NO_GROUP)
		err = store_share(publisher->store, options->read_group);
	if (err)
		return err;
	publisher->keeper = keeper_new(publisher->store, &options->keeping);
	publisher->hook = options->hook.program ? crash_hook_new(&options->hook) : NULL;
	return 0;
}

static void watcher_set_policy(struct watcher *watcher, const struct policy *policy)
{
	struct host_config *config = kernel_host_config(watcher->shared.kernel);

	shared_policy_set(&watcher->shared.policy, policy);
	config->probe_hits_max = (uint64_t)policy->probe_rate_max * PROBE_WINDOW_S;
	config->epoch++;
}

void watch_options_deinit(struct watch_options *options)
{
	vec_deinit(&options->serve.raw_patterns);
	agent_settings_deinit(&options->agent);
	policy_deinit(&options->policy);
	hook_folder_free(options->trace.hook);
	free(options->trace.settings);
}

int watcher_new(const struct watch_options *options,
		void (*notify)(void *context, const struct report_notice *notice), void *context,
		struct watcher **ret)
{
	cleanup(watcher_freep) struct watcher *watcher = xzalloc(sizeof(*watcher));
	struct subject_context *shared = &watcher->shared;
	const char *lack = requirement_privileges() ?: requirement_btf();
	struct kernel_options kernel = options->kernel;

	*shared = (struct subject_context){
		.publisher = { .private = options->private,
			       .notify = notify,
			       .context = context,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .log_format = options->log_format },
		.policy.lock = PTHREAD_MUTEX_INITIALIZER,
		.search.debuginfod = options->debuginfod,
		.dir = options->dir,
	};
	shared->search.preload = watcher->preload = preload_new();
	watcher->changed_fd = -1;
	if (lack)
		return log_fail(-EPERM, "%s", lack);
	own_process_prepare();
	redaction_add(options->redaction);

	int err = debug_search_check(&shared->search)
			  ?: export_context_init(&options->export, &shared->export);
	if (!err && options->dir)
		err = watcher_open_store(watcher, options);
	if (err)
		return err;
	if (options->trace.settings)
		kernel.thread_slots = options->trace.settings->buffer_bytes / SLOT_COST;
	err = kernel_open(kernel, watcher_on_record, watcher, &shared->kernel);
	if (err)
		return log_fail(err, "the BPF programs do not load (%s): %s", strerror(-err),
				requirement_load_mend(err));
	watcher_set_policy(watcher, &options->policy);
	shared->files =
		files_new(shared->kernel,
			  (struct probe_needs){ .deaths = true,
						.events = options->dir,
						.compilations = serve_is_wanted(&options->serve),
						.code = export_is_wanted(&options->export) });
	err = watcher_open_loop(watcher) ?: watcher_open_engine(watcher, options) ?: watcher_open_board(watcher, options);
	if (err)
		return err;
	if (options->trace.settings)
		watcher->control = control_new(shared->engine);
	*ret = take_ptr(watcher);
	return 0;
}

static bool watcher_has_discovered(struct watcher *watcher)
{
	return !watcher->discovery || discovery_is_idle(watcher->discovery);
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	if (!watcher->finishing && (watcher->table || watcher->discovery))
		watcher_finish(watcher);
	control_free(take_ptr(watcher->control));
	server_free(take_ptr(watcher->server));
	if (watcher->shared.board)
		board_close(watcher->shared.board);
	publisher_end_hook(&watcher->shared.publisher);
	/* A tracker that is stuck in a target's file system still uses all of it. */
	if (watcher->table || !watcher_has_discovered(watcher))
		return;
	discovery_free(watcher->discovery);
	roots_free(watcher->shared.roots);
	policy_deinit(&watcher->shared.policy.policy);
	keeper_free(watcher->shared.publisher.keeper);
	board_free(watcher->shared.board);
	engine_free(watcher->shared.engine);
	sd_event_source_unref(watcher->drain_timer);
	sd_event_unref(watcher->event);
	closep(&watcher->changed_fd);
	preload_free(watcher->preload);
	files_free(watcher->shared.files);
	kernel_free(watcher->shared.kernel);
	store_free(watcher->shared.publisher.store);
	export_context_deinit(&watcher->shared.export);
	free(watcher);
}

sd_event *watcher_event(struct watcher *watcher)
{
	return watcher->event;
}

struct store *watcher_store(struct watcher *watcher)
{
	return watcher->shared.publisher.store;
}

int watcher_add(struct watcher *watcher, uint32_t pid, uint32_t flags, const char *next_program)
{
	const struct sweep_request request = { .mode = SWEEP_ENROL, .flags = flags };
	uint64_t key;
	ssize_t size = kernel_sweep(watcher->shared.kernel, pid, request, &key, sizeof(key));

	if (size != sizeof(key))
		return size < 0 ? size : -ESRCH;
	watcher->next_program = next_program;
	kernel_drain(watcher->shared.kernel);
	watcher->next_program = NULL;
	return 0;
}

/* BPF looks at no stranger before it has met jitscope itself. */
static void watcher_examine_scope(struct watcher *watcher)
{
	pid_list pids = { 0 };

	discovery_examine(watcher->discovery, getpid());
	scope_list(watcher->scope, &pids);
	vec_foreach(pid, &pids) {
		discovery_examine(watcher->discovery, *pid);
		kernel_drain(watcher->shared.kernel);
	}
	vec_deinit(&pids);
}

void watcher_add_scope(struct watcher *watcher, const struct scope *scope)
{
	struct subject_context *shared = &watcher->shared;

	shared->roots = roots_new(shared->kernel);
	watcher->discovery =
		discovery_new(shared->kernel, shared->files, shared->roots, watcher->changed_fd);
	watcher->scope = scope;
	watcher_examine_scope(watcher);
}

void watcher_change(struct watcher *watcher, const struct watch_options *options)
{
	keeper_change(watcher->shared.publisher.keeper, &options->keeping);
	watcher_set_policy(watcher, &options->policy);
	watcher_nudge_all(watcher);
	if (watcher->discovery)
		watcher_examine_scope(watcher);
}

void watcher_step(struct watcher *watcher)
{
	sd_event_run(watcher->event, UINT64_MAX);
}

bool watcher_is_ready(struct watcher *watcher)
{
	if (!watcher_has_discovered(watcher))
		return false;
	kernel_drain(watcher->shared.kernel);
	hash_foreach(tracked, watcher->table)
		if (tracked->enrolled && !tracker_is_ready(tracked->tracker))
			return false;
	return !watcher->shared.board || board_is_ready(watcher->shared.board);
}

void watcher_finish(struct watcher *watcher)
{
	uint64_t deadline_ns = clock_now_ns() + FINISH_WAIT_NS;

	if (watcher->discovery)
		discovery_stop(watcher->discovery);
	control_free(take_ptr(watcher->control));
	engine_stop(watcher->shared.engine);
	if (watcher->shared.engine->is_streaming)
		usleep(LAST_EVENTS_US);
	kernel_drain(watcher->shared.kernel);
	watcher->finishing = true;
	hash_foreach(tracked, watcher->table) {
		watcher->survivors += tracked->is_living_descendant;
		tracker_stop(tracked->tracker);
	}
	while (watcher->table && clock_now_ns() < deadline_ns)
		sd_event_run(watcher->event, NS_PER_S / NS_PER_US);
	deadline_ns = clock_now_ns() + DISCOVERY_WAIT_NS;
	while (!watcher_has_discovered(watcher) && clock_now_ns() < deadline_ns)
		sd_event_run(watcher->event, NS_PER_S / NS_PER_US);
	hash_foreach(tracked, watcher->table)
		log_line("gave up on process %u, whose files or memory do not answer",
			 tracked->pid);
	engine_finish(watcher->shared.engine);
	if (watcher->survivors && watcher->shared.publisher.store)
		log_line("%zu descendant processes run on, and are no longer watched",
			 watcher->survivors);
	watcher_warn_of_unwatched(watcher);
}

bool watcher_saw_signal(struct watcher *watcher, int number, uint32_t sender)
{
	struct sent_signal sent = kernel_sent_signal(watcher->shared.kernel, number);

	return sent.pid == sender && clock_now_ns() < sent.time_ns + SIGNAL_RECENT_NS;
}

size_t watcher_count_survivors(const struct watcher *watcher)
{
	return watcher->survivors;
}

bool watcher_lost_output(const struct watcher *watcher)
{
	return watcher->shared.export.has_failed || watcher->shared.engine->has_failed;
}

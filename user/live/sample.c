#include "live/sample.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/warning.h"
#include "compose/scene.h"
#include "live/sample_broker.h"
#include "live/watchdog.h"
#include "report/query.h"
#include "scope/home.h"

#define TRIES 8
#define STALL_S 10

/* The kernel may skip a thread in its list while others exit. */
#define LISTINGS 2

void sample_free(struct sample *sample)
{
	if (!sample)
		return;
	capture_deinit(&sample->capture);
	maps_deinit(&sample->maps);
	live_memory_deinit(&sample->memory);
	json_decref(sample->home);
	closep(&sample->root_fd);
	vec_deinit(&sample->ended);
	vec_deinit(&sample->unread);
	free(sample);
}

static void pid_list_deinit(pid_list *list)
{
	vec_deinit(list);
}

static bool pid_list_has(const pid_list *list, uint32_t pid)
{
	vec_foreach(entry, list)
		if (*entry == pid)
			return true;
	return false;
}

static void sample_note_failure(struct sample *sample, uint32_t tid, int err)
{
	if (err == -ESRCH && tid == sample->live->pid) {
		sample->main_has_ended = true;
	} else if (err == -ESRCH) {
		vec_push(&sample->ended, tid);
	} else if (err) {
		vec_push(&sample->unread, tid);
		sample->unread_error = err;
	}
}

/* Blocked threads come first: they are quick to copy, and so lie close together in time. */
static void sample_copy_threads(struct sample *sample, const pid_list *tids,
				struct watchdog *watchdog)
{
	const struct copy copy = { &sample->maps, &sample->memory.memory, &sample->capture,
				   &sample->stack_bytes };
	cleanup(pid_list_deinit) pid_list running = { 0 };
	struct copier *copier = sample->live->copier;

	vec_foreach(tid, tids) {
		int err = copier_copy_blocked(copier, *tid, &copy);

		if (err == -EBUSY)
			vec_push(&running, *tid);
		else
			sample_note_failure(sample, *tid, err);
		watchdog_feed(watchdog);
	}
	vec_foreach(tid, &running) {
		sample_note_failure(sample, *tid, copier_copy_running(copier, *tid, &copy));
		watchdog_feed(watchdog);
	}
}

static void sample_list_new_threads(const struct sample *sample, pid_list *tids)
{
	cleanup(pid_list_deinit) pid_list all = { 0 };

	proc_list_threads(sample->live->proc_fd, &all);
	vec_foreach(tid, &all)
		if (!capture_find_thread(&sample->capture, *tid) &&
		    !(*tid == sample->live->pid && sample->main_has_ended) &&
		    !pid_list_has(&sample->ended, *tid) && !pid_list_has(&sample->unread, *tid))
			vec_push(tids, *tid);
}

static void sample_set_figures(struct sample *sample, const struct proc_status *status)
{
	struct rec_death *death = &sample->capture.death;
	uint64_t page = sysconf(_SC_PAGESIZE);
	struct proc_stat leader;

	sample->side_files.identity = status->identity;
	death->uid = status->uid;
	death->virtual_pages = status->virtual_bytes / page;
	death->file_pages = status->file_bytes / page;
	death->anonymous_pages = status->anonymous_bytes / page;
	death->shared_pages = status->shared_bytes / page;
	death->swap_pages = status->swap_bytes / page;
	if (proc_read_stat(sample->live->proc_fd, ".", &leader) == 0)
		memcpy(death->comm, leader.comm, sizeof(death->comm));
}

/* -ESRCH if the thread through which it is read has ended. */
static int sample_read_address_space(struct sample *sample)
{
	cleanup(closep) int thread_fd = proc_open_thread(sample->live->proc_fd);
	struct proc_status status;

	json_decref(sample->home);
	sample->home = home_of_process(thread_fd);
	closep(&sample->root_fd);
	sample->root_fd = openat(thread_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!maps_load(thread_fd, &sample->maps) || proc_read_status(thread_fd, &status) ||
	    !status.virtual_bytes)
		return -ESRCH;
	sample_set_figures(sample, &status);
	return 0;
}

/*
 * The mappings are read after the threads are listed, so they hold each thread's stack; and again
 * after the threads are copied, so they hold the code of each frame.
 */
static int sample_read(struct sample *sample, struct watchdog *watchdog)
{
	for (int listings = 0;; listings++) {
		cleanup(pid_list_deinit) pid_list tids = { 0 };

		if (listings < LISTINGS)
			sample_list_new_threads(sample, &tids);

		int err = sample_read_address_space(sample);
		if (err || !tids.count)
			return err;
		sample_copy_threads(sample, &tids, watchdog);
	}
}

/*
 * The memory is opened first and is still the process's at the end, so no exec came between the
 * stacks and the mappings. -ESRCH: try again, if the process lives.
 */
static int sample_take(struct sample *sample, struct watchdog *watchdog)
{
	cleanup(closep) int thread_fd = proc_open_thread(sample->live->proc_fd);
	struct capture *capture = &sample->capture;
	int err = thread_fd < 0 ? -ESRCH : live_memory_init(thread_fd, &sample->memory);

	if (err)
		return err == -ENOENT ? -ESRCH : err;
	sample->real_time_ns = clock_read_ns(CLOCK_REALTIME_COARSE);
	capture->has_death = true;
	capture->death =
		(struct rec_death){ .trigger = DEATH_SNAPSHOT, .verdict_ns = clock_now_ns() };
	capture->memory = pieces_new();
	if (sample_read(sample, watchdog) || live_memory_is_gone(&sample->memory))
		return -ESRCH;
	if (!capture->threads)
		return sample->unread_error ?: -ESRCH;
	capture->death.thread_count = HASH_COUNT(capture->threads) + sample->unread.count;
	copier_describe_process(sample->live->copier, &sample->process);
	return 0;
}

int sample_new(const struct live_process *live, struct sample **ret)
{
	cleanup(freep) char *last_words = xasprintf(WATCHDOG_WORDS, live->pid, STALL_S, live->pid);
	cleanup(watchdog_freep) struct watchdog *watchdog = watchdog_new(STALL_S, last_words);
	int err = -ESRCH;

	for (int try = 0; try < TRIES && err == -ESRCH; try++) {
		cleanup(sample_freep) struct sample *sample = xzalloc(sizeof(*sample));

		*sample = (struct sample){ .live = live, .memory.fd = -1, .root_fd = -1 };
		err = sample_take(sample, watchdog);
		if (!err) {
			*ret = take_ptr(sample);
			return 0;
		}
	}
	if (err != -ESRCH)
		return log_errno(err, "cannot read process %u", live->pid);
	if (proc_find_thread(live->proc_fd))
		return log_fail(err,
				"cannot read process %u: its threads or its program changed "
				"in each of %d tries",
				live->pid, TRIES);
	return log_fail(err, "process %u ended while it was being read", live->pid);
}

/* Malloc'ed: "thread 7", or "3 threads (7, 8, 9)" with the first few. */
static char *tids_describe(const pid_list *tids)
{
	const size_t shown = 8;
	struct strbuf list = { 0 };

	if (tids->count == 1)
		return xasprintf("thread %u", tids->items[0]);
	for (size_t i = 0; i < tids->count && i < shown; i++)
		strbuf_add(&list, "%s%u", i ? ", " : "", tids->items[i]);
	return xasprintf("%zu threads (%s%s)", tids->count, list.text,
			 tids->count > shown ? ", ..." : "");
}

static bool thread_is_of_runtime(const json_t *thread)
{
	return json_object_get(thread, "runtime_record") ||
	       frames_have_managed(json_object_get(thread, "frames"));
}

/*
 * A runtime's list is read after the stacks, and matched by them. By then a new thread may have the
 * stack of one that has ended.
 */
static void sample_disown_ended(const struct sample *sample, json_t *report)
{
	static const char *const facts[] = {
		"name",		  "managed",	   "managed_id",     "runtime_record",
		"runtime_object", "runtime_state", "virtual_thread", "waits_for",
	};
	cleanup(pid_list_deinit) pid_list ended = { 0 };
	cleanup(pid_list_deinit) pid_list gone = { 0 };
	json_t *thread;
	size_t i;

	if (!member_equals(json_object_get(json_object_get(report, "process"), "runtime"), "name",
			   "native"))
		sample_list_ended(sample, &gone);
	json_array_foreach(json_object_get(report, "threads"), i, thread) {
		uint32_t tid = json_integer_value(json_object_get(thread, "tid"));

		if (!thread_is_of_runtime(thread) || !pid_list_has(&gone, tid))
			continue;
		for (size_t fact = 0; fact < ARRAY_SIZE(facts); fact++)
			json_object_del(thread, facts[fact]);
		json_set_comm(thread, "name",
			      capture_find_thread(&sample->capture, tid)->record.comm);
		json_set_text(thread, "name_source", "kernel");
		vec_push(&ended, tid);
	}

	cleanup(freep) char *which = tids_describe(&ended);
	if (ended.count)
		report_warn(report, "threads-ended-since",
			    "%s ended just after being copied, so the runtime's name and state are "
			    "left out",
			    which);
}

static void sample_amend(void *context, json_t *report)
{
	struct sample *sample = context;
	cleanup(freep) char *ended = tids_describe(&sample->ended);
	cleanup(freep) char *unread = tids_describe(&sample->unread);

	if (sample->main_has_ended)
		report_warn(report, "main-thread-ended",
			    "the main thread has exited; the others go on");
	if (sample->ended.count)
		report_warn(report, "threads-ended", "%s ended while the process was being read",
			    ended);
	if (sample->unread.count)
		report_warn(report, "threads-unread",
			    "%s kept running, and no sample could be taken: %s", unread,
			    sample->unread_error == -EAGAIN ? "the timer did not fire"
							    : strerror(-sample->unread_error));
	if (live_memory_is_gone(&sample->memory))
		report_warn(report, "process-ended",
			    "the process ended or ran another program just after its threads were "
			    "copied, so what lay in its memory may be missing");
	else
		sample_disown_ended(sample, report);
}

struct summary_source sample_source(struct sample *sample, const struct debug_search *search)
{
	preload_wait(sample->live->preload);
	sample->search = *search;
	sample->search.preload = sample->live->preload;
	sample->side_files = (struct side_files){ sample->root_fd, sample->side_files.identity,
						  &sample->search, sample_serve,
						  sample,	   sample->live->proc_fd };
	return (struct summary_source){
		.input = { .process = &sample->process,
			   .capture = &sample->capture,
			   .mappings = &sample->maps.mappings,
			   .files = { sample_open_file, sample, sample->root_fd, &sample->search },
			   .live = &sample->memory.memory,
			   .home = sample->home,
			   .has_run_on = sample_has_run_on,
			   .context = sample },
		.amend = sample_amend,
		.context = sample,
		.side_files = &sample->side_files,
		.memory_fd = sample->memory.fd,
		.broker = &sample->broker,
	};
}

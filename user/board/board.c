#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/lock.h"
#include "base/redaction.h"
#include "base/text.h"
#include "board/gauge.h"

#define HISTORY_SAMPLES 1200
#define ENDED_MAX 32
#define ENDED_KEPT_NS (HISTORY_SAMPLES * NS_PER_S)
#define STALLED_NS (5 * NS_PER_S)
#define READY_WAIT_NS (3 * NS_PER_S)
#define REFRESH_WAIT_NS (500 * NS_PER_MS)
#define REFRESH_HOPELESS_NS (2 * NS_PER_S) /* since a process was last read */
#define PAUSE_ROLES (1U << ROLE_PAUSE_BEGIN | 1U << ROLE_PAUSE_END)

void board_entries_deinit(board_entries *entries)
{
	vec_foreach(entry, entries)
		reading_unref(entry->reading);
	vec_deinit(entries);
}

const char *board_entry_lack(const struct board_entry *entry, enum vital vital)
{
	const struct counter_set *set = entry->reading->set;

	if (vital < VITAL_RESIDENT || (!set->ops && vital != VITAL_THREAD_STARTS))
		return counter_set_vital_lack(set, vital);
	if (vital < VITAL_PAUSE_COUNT)
		return "procfs does not tell it";
	if (!entry->has_tally)
		return "only 'jitscope run' and 'jitscope watch' count that";
	return "the functions that stop its threads are not probed; is its runtime stripped?";
}

struct board *board_new(const struct board_options *options)
{
	struct board *board = xzalloc(sizeof(*board));

	*board = (struct board){ .options = *options,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .wanted = PTHREAD_COND_INITIALIZER,
				 .sampled = PTHREAD_COND_INITIALIZER,
				 .news = PTHREAD_COND_INITIALIZER,
				 .users = 1 };
	return board;
}

void board_wait(struct board *board, pthread_cond_t *condition, uint64_t deadline_ns)
{
	struct timespec deadline = clock_monotonic_at(deadline_ns);

	pthread_cond_clockwait(condition, &board->lock, CLOCK_MONOTONIC, &deadline);
}

static void gauge_unref(struct gauge *gauge)
{
	if (--gauge->users)
		return;
	gauge->board->users--;
	closep(&gauge->proc_fd);
	closep(&gauge->pid_fd);
	reading_unref(gauge->entry.reading);
	vec_deinit(&gauge->history);
	free(gauge);
}

static void board_unlock_and_collect(struct board *board)
{
	bool is_unused = !board->users;

	pthread_mutex_unlock(&board->lock);
	if (!is_unused)
		return;
	ledger_deinit(&board->ledger);
	free(board);
}

void gauge_release(struct gauge *gauge)
{
	struct board *board = gauge->board;

	pthread_mutex_lock(&board->lock);
	gauge_unref(gauge);
	board_unlock_and_collect(board);
}

void board_close(struct board *board)
{
	lock_scope(&board->lock);
	board->is_closed = true;
	pthread_cond_broadcast(&board->wanted);
	pthread_cond_broadcast(&board->sampled);
	pthread_cond_broadcast(&board->news);
}

void board_free(struct board *board)
{
	if (!board)
		return;
	board_close(board);
	pthread_mutex_lock(&board->lock);
	vec_foreach(gauge, &board->gauges)
		gauge_unref(*gauge);
	vec_deinit(&board->gauges);
	board->users--;
	board_unlock_and_collect(board);
}

static struct gauge *board_find(const struct board *board, uint64_t key)
{
	vec_foreach(gauge, &board->gauges)
		if ((*gauge)->entry.key == key)
			return *gauge;
	return NULL;
}

void gauge_end(struct gauge *gauge)
{
	gauge->ended_ns = gauge->ended_ns ?: clock_now_ns();
}

static bool gauge_lives(struct gauge *gauge)
{
	if (!gauge->ended_ns && poll(&(struct pollfd){ gauge->pid_fd, POLLIN, 0 }, 1, 0) > 0)
		gauge_end(gauge);
	return !gauge->ended_ns;
}

/* Whether it ended too long ago, or too many have ended since. */
static bool gauge_is_forgotten(const struct gauge *gauge, uint64_t now_ns)
{
	size_t later = 0;

	if (!gauge->ended_ns)
		return false;
	vec_foreach(other, &gauge->board->gauges)
		later += *other && (*other)->has_sample && (*other)->ended_ns > gauge->ended_ns;
	return !gauge->has_sample || later >= ENDED_MAX || now_ns > gauge->ended_ns + ENDED_KEPT_NS;
}

/* Notes which processes have ended, and forgets some. Returns how many live. */
static size_t board_prune(struct board *board)
{
	size_t living = 0, kept = 0;

	vec_foreach(gauge, &board->gauges)
		living += gauge_lives(*gauge);
	vec_foreach(gauge, &board->gauges)
		if (gauge_is_forgotten(*gauge, clock_now_ns()))
			gauge_unref(take_ptr(*gauge));
	vec_foreach(gauge, &board->gauges)
		if (*gauge)
			board->gauges.items[kept++] = *gauge;
	board->gauges.count = kept;
	return living;
}

/* What is shown of a process whose memory never answers. Reading its name cannot block. */
static struct reading *reading_new_empty(uint32_t pid, int proc_fd)
{
	cleanup(counter_set_unrefp) struct counter_set *set = counter_set_new();
	cleanup(closep) int fd = openat(proc_fd, "comm", O_RDONLY | O_CLOEXEC);
	char name[COMM_SIZE + 1] = "";

	if (fd >= 0 && read(fd, name, COMM_SIZE) > 0)
		text_trim_end(name);

	cleanup(freep) char *service = text_from_bytes(*name ? name : "unknown");
	set->service = redaction_service(service);
	set->lack = "its memory has not answered yet";
	set->is_unseen = true;

	cleanup(reader_freep) struct reader *reader = reader_new(set);
	return reader_decode(reader, &(struct system_figures){ 0 }, pid, clock_now_ns());
}

void board_add(struct board *board, uint64_t key, uint32_t pid, uint64_t start_ns, int proc_fd,
	       unsigned roles)
{
	cleanup(closep) int pid_fd = pidfd_open(pid, 0);
	cleanup(reading_unrefp) struct reading *empty = reading_new_empty(pid, proc_fd);

	/* While the folder has files, the pid has not gone to another process. */
	if (pid_fd < 0 || faccessat(proc_fd, "stat", F_OK, 0))
		return;
	lock_scope(&board->lock);
	if (board->is_closed || board_find(board, key))
		return;
	if (board_prune(board) >= BOARD_PROCESSES_MAX) {
		board->ledger.losses[LOSS_UNMETERED]++;
		return;
	}

	struct gauge *gauge = xzalloc(sizeof(*gauge));
	*gauge = (struct gauge){
		.board = board,
		.users = 1,
		.proc_fd = fcntl(proc_fd, F_DUPFD_CLOEXEC, 0),
		.pid_fd = take_fd(pid_fd),
		.added_ns = clock_now_ns(),
		.entry = { .key = key,
			   .pid = pid,
			   .start_ns = start_ns,
			   .vitals = empty->vitals,
			   .roles = roles },
	};
	gauge->entry.reading = take_ptr(empty);
	board->users++;
	vec_push(&board->gauges, gauge);
	gauge_start_threads(gauge);
}

void board_set_roles(struct board *board, uint64_t key, unsigned roles)
{
	lock_scope(&board->lock);

	struct gauge *gauge = board_find(board, key);
	if (gauge)
		gauge->entry.roles = roles;
}

void board_end(struct board *board, uint64_t key)
{
	lock_scope(&board->lock);

	struct gauge *gauge = board_find(board, key);
	if (gauge)
		gauge_end(gauge);
}

static bool gauge_replica_is_taken(struct gauge *gauge, const char *service, uint32_t replica)
{
	vec_foreach(entry, &gauge->board->gauges) {
		struct gauge *other = *entry;

		if (other != gauge && other->has_replica && other->entry.replica == replica &&
		    strcmp(other->entry.reading->set->service, service) == 0 && gauge_lives(other))
			return true;
	}
	return false;
}

/* The lowest free number, so that a restart goes on with the series of the process before it. */
static void gauge_join_service(struct gauge *gauge, const char *service)
{
	gauge->entry.replica = 0;
	while (gauge_replica_is_taken(gauge, service, gauge->entry.replica))
		gauge->entry.replica++;
	gauge->has_replica = true;
	ledger_add_service(&gauge->board->ledger, service);
}

static void entry_add_pauses(struct board_entry *entry)
{
	const struct tally *tally = &entry->tally;
	uint64_t second = entry->vitals.time_ns / NS_PER_S - 1, count = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		count += tally->pauses.buckets[i];
	vitals_set(&entry->vitals, VITAL_PAUSE_COUNT, count);
	vitals_set(&entry->vitals, VITAL_PAUSE_TIME, tally->pauses.sum_ns);
	vitals_set(&entry->vitals, VITAL_PAUSE_MAX,
		   tally->longest[second % TALLY_SECONDS].second == second
			   ? tally->longest[second % TALLY_SECONDS].ns
			   : 0);
}

/* BPF files the collections from before its plan at the next pause. Until then this does. */
static struct histogram collections_before_plan(const struct reading *reading, size_t index)
{
	const struct counter_collector *collector = &reading->set->collectors[index];
	struct histogram histogram = { 0 };
	int64_t count, time;

	if (reading_integer(reading, collector->count, &count) &&
	    reading_integer(reading, collector->time, &time)) {
		histogram.sum_ns = (uint64_t)time * collector->time->factor;
		histogram.buckets[histogram_bucket(histogram.sum_ns)] = count;
	}
	return histogram;
}

static void entry_read_tally(struct board_entry *entry, struct kernel *kernel)
{
	bool has_pauses = (entry->roles & PAUSE_ROLES) == PAUSE_ROLES;
	struct counter_plan plan;

	entry->has_tally = kernel && kernel_get_tally(kernel, entry->key, &entry->tally) == 0;
	entry->has_collections =
		entry->has_tally && has_pauses && kernel_get_plan(kernel, entry->key, &plan) == 0;
	if (entry->has_tally)
		vitals_set(&entry->vitals, VITAL_THREAD_STARTS, entry->tally.thread_starts);
	if (entry->has_tally && has_pauses)
		entry_add_pauses(entry);
	for (size_t i = 0; entry->has_collections && i < entry->reading->set->collector_count; i++)
		entry->collections[i] = plan.from_start && !plan.has_run
						? collections_before_plan(entry->reading, i)
						: plan.collectors[i].durations;
}

static void gauge_add_to_history(struct gauge *gauge, const struct vitals *vitals)
{
	if (gauge->history.count < HISTORY_SAMPLES) {
		vec_push(&gauge->history, *vitals);
		return;
	}
	gauge->history.items[gauge->oldest] = *vitals;
	gauge->oldest = (gauge->oldest + 1) % HISTORY_SAMPLES;
}

void gauge_publish(struct gauge *gauge, struct reading *reading)
{
	struct board_entry *entry = &gauge->entry;
	bool is_new_second = !gauge->has_sample ||
			     reading->vitals.time_ns / NS_PER_S != entry->vitals.time_ns / NS_PER_S;

	if (!gauge->has_replica || strcmp(entry->reading->set->service, reading->set->service) != 0)
		gauge_join_service(gauge, reading->set->service);
	gauge->has_sample = true;
	reading_unref(entry->reading);
	entry->reading = reading_ref(reading);
	entry->vitals = reading->vitals;
	entry_read_tally(entry, gauge->board->options.kernel);
	if (is_new_second)
		gauge_add_to_history(gauge, &entry->vitals);
}

bool board_is_ready(struct board *board)
{
	lock_scope(&board->lock);
	vec_foreach(gauge, &board->gauges)
		if ((*gauge)->unbegun && clock_now_ns() < (*gauge)->added_ns + READY_WAIT_NS)
			return false;
	return true;
}

static bool gauge_is_silent(const struct gauge *gauge)
{
	return clock_now_ns() > (gauge->tried_ns ?: gauge->added_ns) + STALLED_NS;
}

bool board_is_listed(struct board *board)
{
	lock_scope(&board->lock);
	vec_foreach(gauge, &board->gauges)
		if (!(*gauge)->has_sample && !(*gauge)->ended_ns && !gauge_is_silent(*gauge))
			return false;
	return true;
}

static bool board_is_fresh(const struct board *board, uint64_t since_ns)
{
	vec_foreach(entry, &board->gauges) {
		const struct gauge *gauge = *entry;

		if (!gauge->ended_ns && gauge->tried_ns < since_ns &&
		    (gauge->tried_ns ?: gauge->added_ns) + REFRESH_HOPELESS_NS > since_ns)
			return false;
	}
	return true;
}

void board_refresh(struct board *board)
{
	lock_scope(&board->lock);

	uint64_t now_ns = clock_now_ns(), deadline_ns = now_ns + REFRESH_WAIT_NS;
	board->wanted_ns = now_ns;
	pthread_cond_broadcast(&board->wanted);
	while (!board->is_closed && !board_is_fresh(board, now_ns) && clock_now_ns() < deadline_ns)
		board_wait(board, &board->sampled, deadline_ns);
}

void board_list(struct board *board, board_entries *entries)
{
	lock_scope(&board->lock);
	board_prune(board);
	vec_foreach(gauge, &board->gauges) {
		bool is_silent = gauge_is_silent(*gauge);

		if (!(*gauge)->has_sample && !is_silent)
			continue;
		if (!(*gauge)->has_replica)
			gauge_join_service(*gauge, (*gauge)->entry.reading->set->service);

		struct board_entry entry = (*gauge)->entry;
		entry.state = (*gauge)->ended_ns ? STATE_ENDED
			      : is_silent	 ? STATE_STALLED
						 : STATE_RUNNING;
		reading_ref(entry.reading);
		vec_push(entries, entry);
	}
}

void board_history(struct board *board, uint64_t key, uint64_t since_ns, vitals_list *history)
{
	lock_scope(&board->lock);

	const struct gauge *gauge = board_find(board, key);
	for (size_t i = 0; gauge && i < gauge->history.count; i++) {
		const struct vitals *sample =
			&gauge->history.items[(gauge->oldest + i) % HISTORY_SAMPLES];

		if (sample->time_ns >= since_ns)
			vec_push(history, *sample);
	}
}

bool board_process_lives(struct board *board, uint64_t key)
{
	lock_scope(&board->lock);

	struct gauge *gauge = board_find(board, key);
	return gauge && gauge_lives(gauge);
}

void board_count_crash(struct board *board, uint64_t key, const json_t *report)
{
	const char *service = json_get_text(json_object_get(report, "process"), "service");

	lock_scope(&board->lock);

	struct gauge *gauge = board_find(board, key);
	if (gauge && gauge->has_sample) {
		snprintf(gauge->entry.crash, sizeof(gauge->entry.crash), "%s",
			 json_get_text(report, "id") ?: "");
		service = service ?: gauge->entry.reading->set->service;
	}
	ledger_count_crash(&board->ledger, service ?: "unknown",
			   json_get_text(json_object_get(report, "cause"), "kind"));
}

void board_count_loss(struct board *board, enum loss loss, uint64_t count)
{
	lock_scope(&board->lock);
	board->ledger.losses[loss] += count;
}

void board_add_ledger_metrics(struct board *board, struct series *series)
{
	struct kernel *kernel = board->options.kernel;

	lock_scope(&board->lock);
	if (kernel && !board->is_closed) {
		board->ledger.losses[LOSS_RING] = kernel_lost_records(kernel);
		board->ledger.losses[LOSS_UNWATCHED] = kernel_unwatched_processes(kernel);
	}
	ledger_add_metrics(&board->ledger, series);
}

void board_note_report(struct board *board)
{
	lock_scope(&board->lock);
	board->report_serial++;
	pthread_cond_broadcast(&board->news);
}

bool board_await_news(struct board *board, uint64_t *serial, uint64_t deadline_ns)
{
	lock_scope(&board->lock);
	while (!board->is_closed && board->report_serial == *serial && clock_now_ns() < deadline_ns)
		board_wait(board, &board->news, deadline_ns);
	*serial = board->report_serial;
	return !board->is_closed;
}

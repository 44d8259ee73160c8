#include "compose/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/child.h"
#include "base/lock.h"
#include "base/sandbox.h"
#include "base/warning.h"
#include "report/shared_frames.h"

#define WORKERS_MAX 8
#define USER_WORKERS_MAX 4 /* so that one user's slow files leave room for the others */
#define DEADLINE_MS 30000
#define OUT_BUFFER_BYTES (64 << 10)

enum effort {
	EFFORT_FULL,
	EFFORT_NO_SYMBOLS,
	EFFORT_NO_FILES,
	EFFORT_COUNT,
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t freed;
	size_t count;
	uid_t users[WORKERS_MAX];
} workers = { .lock = PTHREAD_MUTEX_INITIALIZER, .freed = PTHREAD_COND_INITIALIZER };

static bool workers_have_room(uid_t user)
{
	size_t own = 0;

	for (size_t i = 0; i < workers.count; i++)
		own += workers.users[i] == user;
	return workers.count < WORKERS_MAX && own < USER_WORKERS_MAX;
}

static void workers_enter(uid_t user)
{
	lock_scope(&workers.lock);
	while (!workers_have_room(user))
		pthread_cond_wait(&workers.freed, &workers.lock);
	workers.users[workers.count++] = user;
}

static void workers_leave(uid_t user)
{
	size_t at = 0;

	lock_scope(&workers.lock);
	while (workers.users[at] != user)
		at++;
	workers.users[at] = workers.users[--workers.count];
	pthread_cond_broadcast(&workers.freed);
}

static int open_nothing(void *context, const struct mapping *mapping)
{
	(void)context, (void)mapping;
	return -ECANCELED;
}

static void __attribute__((noreturn))
worker_main(const struct worker_job *job, enum effort effort, int broker, int out_fd)
{
	struct compose_input input = *job->input;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (job->descriptors) {
		vec_push(job->descriptors, out_fd);
		vec_push(job->descriptors, broker);
		sandbox_enter(job->descriptors);
		input.files.root_fd = broker;
	}
	if (effort >= EFFORT_NO_SYMBOLS)
		input.files.search = NULL;
	if (effort >= (job->needs_live ? EFFORT_NO_FILES : EFFORT_NO_SYMBOLS))
		input.live = NULL;
	if (effort >= EFFORT_NO_FILES)
		input.files.open = open_nothing;
	if (job->prepare)
		job->prepare(&input, job->context);

	json_t *report = job->compose ? job->compose(&input, job->context) : compose_report(&input);
	if (effort != EFFORT_FULL)
		report_warn(
			report, "degraded",
			"reading the process's files failed or took over %d s, so this report was "
			"made without %s",
			DEADLINE_MS / 1000,
			effort == EFFORT_NO_FILES ? "them" : "debug and symbol files");

	FILE *out = fdopen(out_fd, "w");
	if (out) {
		__fsetlocking(out, FSETLOCKING_BYCALLER);
		setvbuf(out, xzalloc(OUT_BUFFER_BYTES), _IOFBF, OUT_BUFFER_BYTES);
		job->write(job->context, report, out);
	}
	_exit(!out || fflush(out) || ferror(out));
}

static bool worker_try(const struct worker_job *job, enum effort effort, struct file_view *ret)
{
	cleanup(closep) int fd = memfd_create("report", MFD_CLOEXEC);
	cleanup(broker_stop) struct broker broker = { -1, -1 };

	if (job->side_files && (effort == EFFORT_FULL || job->side_files->serve) &&
	    side_files_start(job->side_files, &broker))
		return false;

	pid_t child = fd < 0 ? -1 : fork();
	if (child == 0)
		worker_main(job, effort, broker.socket, fd);
	return child > 0 && child_succeeded(child, DEADLINE_MS) && file_view_init(fd, ret) == 0;
}

bool worker_run(const struct worker_job *job, struct file_view *ret)
{
	uid_t user = job->side_files ? job->side_files->identity.uid : 0;
	bool done = false;

	workers_enter(user);
	for (enum effort effort = 0; effort < EFFORT_COUNT && !done; effort++)
		done = worker_try(job, effort, ret);
	workers_leave(user);
	return done;
}

static void write_whole(void *context, json_t *report, FILE *out)
{
	(void)context;
	report_pool_frames(report);
	json_dumpf(report, out, JSON_COMPACT);
}

json_t *worker_compose(struct worker_job job)
{
	cleanup(file_view_deinit) struct file_view text = { 0 };

	job.write = write_whole;
	if (!worker_run(&job, &text))
		return NULL;

	cleanup(json_decrefp) json_t *report =
		json_loadb((const char *)text.data, text.size, 0, NULL);
	return report_unpool_frames(report) ? take_ptr(report) : NULL;
}

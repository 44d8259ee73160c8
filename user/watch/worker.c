#include "watch/worker.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/child.h"
#include "base/warning.h"

#define WORKERS_MAX 4
#define DEADLINE_MS 30000

enum effort {
	EFFORT_FULL,
	EFFORT_NO_SYMBOLS,
	EFFORT_NO_FILES,
	EFFORT_COUNT,
};

static sem_t free_workers;

static void __attribute__((constructor)) workers_init(void)
{
	sem_init(&free_workers, 0, WORKERS_MAX);
}

static int open_nothing(void *context, const struct mapping *mapping)
{
	(void)context, (void)mapping;
	return -ECANCELED;
}

static void __attribute__((noreturn))
worker_main(const struct worker_job *job, enum effort effort, int out_fd)
{
	struct compose_input input = *job->input;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (job->descriptors) {
		vec_push(job->descriptors, STDERR_FILENO);
		vec_push(job->descriptors, out_fd);
		descriptors_close_others(job->descriptors);
	}
	if (effort >= EFFORT_NO_SYMBOLS)
		input.files.search = NULL;
	if (effort >= (job->needs_live ? EFFORT_NO_FILES : EFFORT_NO_SYMBOLS))
		input.live = NULL;
	if (effort >= EFFORT_NO_FILES)
		input.files.open = open_nothing;
	if (job->prepare)
		job->prepare(&input);

	json_t *report = job->compose ? job->compose(&input, job->context) : compose_report(&input);
	if (effort != EFFORT_FULL)
		report_warn(
			report, "degraded",
			"reading the process's files failed or took over %d s, so this report was "
			"made without %s",
			DEADLINE_MS / 1000,
			effort == EFFORT_NO_FILES ? "them" : "debug and symbol files");

	FILE *out = fdopen(out_fd, "w");
	if (out)
		job->write(job->context, report, out);
	_exit(!out || fflush(out) || ferror(out));
}

static bool worker_try(const struct worker_job *job, enum effort effort, struct file_view *ret)
{
	cleanup(closep) int fd = memfd_create("report", MFD_CLOEXEC);
	pid_t child = fd < 0 ? -1 : fork();

	if (child == 0)
		worker_main(job, effort, fd);
	return child > 0 && child_succeeded(child, DEADLINE_MS) && file_view_init(fd, ret) == 0;
}

bool worker_run(const struct worker_job *job, struct file_view *ret)
{
	bool done = false;

	TEMP_FAILURE_RETRY(sem_wait(&free_workers));
	for (enum effort effort = 0; effort < EFFORT_COUNT && !done; effort++)
		done = worker_try(job, effort, ret);
	sem_post(&free_workers);
	return done;
}

static void write_whole(void *context, json_t *report, FILE *out)
{
	(void)context;
	json_dumpf(report, out, JSON_COMPACT);
}

json_t *worker_compose(const struct compose_input *input, fd_list *descriptors,
		       worker_composer *compose, void *context)
{
	const struct worker_job job = { input, descriptors, .compose = compose,
					.write = write_whole, .context = context };
	cleanup(file_view_deinit) struct file_view text = { 0 };

	return worker_run(&job, &text) ? json_loadb((const char *)text.data, text.size, 0, NULL)
				       : NULL;
}

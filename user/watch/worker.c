#include "watch/worker.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/warning.h"

#define WORKERS_MAX 4
#define DEADLINE_MS 30000
#define KILL_WAIT_MS 1000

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
worker_run(struct compose_input input, enum effort effort, fd_list *descriptors, int out_fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	vec_push(descriptors, STDERR_FILENO);
	vec_push(descriptors, out_fd);
	descriptors_close_others(descriptors);
	if (effort >= EFFORT_NO_SYMBOLS) {
		input.files.search = NULL;
		input.live = NULL;
	}
	if (effort >= EFFORT_NO_FILES)
		input.files.open = open_nothing;

	json_t *report = compose_report(&input);
	if (effort != EFFORT_FULL)
		report_warn(
			report, "degraded",
			"reading the process's files failed or took over %d s, so this report was "
			"made without %s",
			DEADLINE_MS / 1000,
			effort == EFFORT_NO_FILES ? "them" : "debug and symbol files");

	FILE *out = fdopen(out_fd, "w");
	_exit(!out || json_dumpf(report, out, JSON_COMPACT) || fflush(out));
}

/* A child that sleeps in a dead file system cannot even be killed, and is left behind. */
static bool worker_succeeded(pid_t child)
{
	cleanup(closep) int fd = pidfd_open(child, 0);
	struct pollfd end = { .fd = fd, .events = POLLIN };
	int status = 0, ready = 1;

	if (fd >= 0 && TEMP_FAILURE_RETRY(poll(&end, 1, DEADLINE_MS)) == 0) {
		kill(child, SIGKILL);
		ready = poll(&end, 1, KILL_WAIT_MS);
	}
	return ready > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static json_t *worker_try(const struct compose_input *input, enum effort effort,
			  fd_list *descriptors)
{
	cleanup(closep) int fd = memfd_create("report", MFD_CLOEXEC);
	cleanup(file_view_deinit) struct file_view text = { 0 };
	pid_t child = fd < 0 ? -1 : fork();

	if (child == 0)
		worker_run(*input, effort, descriptors, fd);
	if (child < 0 || !worker_succeeded(child) || file_view_init(fd, &text))
		return NULL;
	return json_loadb((const char *)text.data, text.size, 0, NULL);
}

json_t *worker_compose(const struct compose_input *input, fd_list *descriptors)
{
	json_t *report = NULL;

	TEMP_FAILURE_RETRY(sem_wait(&free_workers));
	for (enum effort effort = 0; effort < EFFORT_COUNT && !report; effort++)
		report = worker_try(input, effort, descriptors);
	sem_post(&free_workers);
	return report;
}

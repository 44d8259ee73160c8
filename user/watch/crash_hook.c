#include "watch/crash_hook.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/thread.h"

#define WAITING_MAX 1024
#define RECENT_MAX 64
#define REPORT_DELAY_NS (10 * NS_PER_S)
#define POLL_MS 100
#define KILL_WAIT_MS 1000

/* Under `watch --all`, a program that crashes would otherwise be run for itself without end. */
struct recent_child {
	pid_t pid;
	uint64_t until_ns; /* after which the pid may be another's */
};

struct crash_hook {
	struct hook_options options;
	pthread_mutex_t lock;
	pthread_cond_t idle;
	char *waiting[WAITING_MAX];
	uint64_t posted, taken;
	uint32_t runners;
	uint64_t end_ns; /* of all of them; UINT64_MAX until jitscope is ending */
	struct recent_child recent[RECENT_MAX];
	uint64_t started;
};

struct crash_hook *crash_hook_new(const struct hook_options *options)
{
	struct crash_hook *hook = xzalloc(sizeof(*hook));
	cleanup(freep) char *found = file_find_program(options->program);

	*hook = (struct crash_hook){ *options, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				     .end_ns = UINT64_MAX };
	if (!found || access(found, X_OK))
		log_line("--on-crash: there is no program %s yet; it takes a program, and not a "
			 "command line",
			 options->program);
	return hook;
}

static bool hook_has_time(struct crash_hook *hook, uint64_t deadline_ns)
{
	lock_scope(&hook->lock);
	return clock_now_ns() < MIN(deadline_ns, hook->end_ns);
}

/* Under the lock, so that its pid is known before its own crash can be posted. */
static int hook_spawn(struct crash_hook *hook, char *path, pid_t *ret)
{
	char *arguments[] = { (char *)hook->options.program, path, NULL };

	lock_scope(&hook->lock);

	int err = child_spawn(*arguments, arguments, STDERR_FILENO, STDERR_FILENO, ret);
	if (!err)
		hook->recent[hook->started++ % RECENT_MAX] =
			(struct recent_child){ *ret, clock_now_ns() + hook->options.timeout_ns +
							     REPORT_DELAY_NS };
	return err;
}

static void hook_await(struct crash_hook *hook, pid_t child, const char *path)
{
	cleanup(closep) int fd = pidfd_open(child, 0);
	uint64_t deadline_ns = clock_now_ns() + hook->options.timeout_ns;
	struct pollfd end = { .fd = fd, .events = POLLIN };
	pid_t ended;
	int status;

	while (!(ended = waitpid(child, &status, WNOHANG)) && hook_has_time(hook, deadline_ns))
		poll(&end, 1, POLL_MS);
	if (ended <= 0) {
		kill(-child, SIGKILL);
		child_succeeded(child, KILL_WAIT_MS);
		log_line("--on-crash: %s took too long for %s, and was killed",
			 hook->options.program, path);
	} else if (WIFSIGNALED(status)) {
		log_line("--on-crash: %s died of %s for %s", hook->options.program,
			 signal_name(WTERMSIG(status)).text, path);
	} else if (status) {
		log_line("--on-crash: %s ended with status %d for %s", hook->options.program,
			 WEXITSTATUS(status), path);
	}
}

static void hook_run(struct crash_hook *hook, char *path)
{
	pid_t child;

	if (!hook_has_time(hook, UINT64_MAX))
		return log_line("--on-crash: not run for %s, since jitscope is ending", path);

	int err = hook_spawn(hook, path, &child);
	if (err)
		log_errno(err, "--on-crash: cannot run %s for %s", hook->options.program, path);
	else
		hook_await(hook, child, path);
}

/* NULL ends the runner, which must not touch the hook again. */
static char *hook_take(struct crash_hook *hook)
{
	lock_scope(&hook->lock);
	if (hook->taken < hook->posted)
		return hook->waiting[hook->taken++ % WAITING_MAX];
	hook->runners--;
	pthread_cond_signal(&hook->idle);
	return NULL;
}

static void *runner_run(void *hook)
{
	for (char *path; (path = hook_take(hook)); free(path))
		hook_run(hook, path);
	return NULL;
}

static bool hook_had_child(const struct crash_hook *hook, uint32_t pid)
{
	for (size_t i = 0; i < RECENT_MAX; i++)
		if (hook->recent[i].pid == (pid_t)pid && clock_now_ns() < hook->recent[i].until_ns)
			return true;
	return false;
}

void crash_hook_post(struct crash_hook *hook, uint32_t pid, const char *path)
{
	lock_scope(&hook->lock);
	if (hook_had_child(hook, pid))
		return log_line("--on-crash: not run for %s, which is its own crash", path);
	if (hook->posted - hook->taken == WAITING_MAX)
		return log_line("--on-crash: not run for %s, since %d others are waiting", path,
				WAITING_MAX);

	int err = hook->runners < hook->options.jobs ? thread_start(runner_run, hook) : -EBUSY;
	hook->runners += !err;
	if (hook->runners)
		hook->waiting[hook->posted++ % WAITING_MAX] = xstrdup(path);
	else
		log_errno(err, "--on-crash: not run for %s", path);
}

void crash_hook_free(struct crash_hook *hook)
{
	if (!hook)
		return;
	pthread_mutex_lock(&hook->lock);
	hook->end_ns = clock_now_ns() + hook->options.timeout_ns;
	while (hook->runners)
		pthread_cond_wait(&hook->idle, &hook->lock);
	pthread_mutex_unlock(&hook->lock);
	free(hook);
}

#include "cmd/relay.h"

#include <errno.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/log.h"

/* Whoever signals a whole group or unit reaches the command within this time. */
#define GROUP_WAIT_US 10000

static bool signal_is_relayed(int number)
{
	return number != SIGKILL && number != SIGSTOP && number != SIGCHLD &&
	       (number <= SIGSYS || number >= SIGRTMIN);
}

/* A terminal signals the whole process group; but a hangup only the session's leader. */
static bool relay_is_needed(const struct relay *relay, const struct signalfd_siginfo *info)
{
	if (info->ssi_code == SI_KERNEL)
		return info->ssi_signo == SIGHUP && getsid(0) == getpid();
	if (info->ssi_pid == (uint32_t)getpid())
		return false;
	usleep(GROUP_WAIT_US);
	return !watcher_saw_signal(relay->watcher, info->ssi_signo, info->ssi_pid);
}

static void take_default_action(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static int relay_on_signal(sd_event_source *source, const struct signalfd_siginfo *info,
			   void *context)
{
	struct relay *relay = context;
	int number = info->ssi_signo;

	(void)source;
	relay->interrupted |= number == SIGINT && info->ssi_code == SI_KERNEL;
	if (relay->pid && relay_is_needed(relay, info))
		kill(relay->pid, number);
	/* A shell waits for the job's first process to stop. */
	if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
		take_default_action(number);
	return 0;
}

static int relay_on_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)fd, (void)events;
	((struct relay *)context)->pid = 0;
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int relay_listen(struct relay *relay)
{
	sd_event *event = watcher_event(relay->watcher);
	cleanup(closep) int pid_fd = pidfd_open(relay->pid, 0);
	sd_event_source *source;
	int err = pid_fd < 0
			  ? -ESRCH
			  : sd_event_add_io(event, &source, pid_fd, EPOLLIN, relay_on_end, relay);

	if (err < 0)
		return err;
	sd_event_source_set_io_fd_own(source, take_fd(pid_fd) >= 0);
	sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
	for (int number = 1; number <= SIGRTMAX && err >= 0; number++)
		if (signal_is_relayed(number))
			err = sd_event_add_signal(event, NULL, number | SD_EVENT_SIGNAL_PROCMASK,
						  relay_on_signal, relay);
	return err < 0 ? err : 0;
}

int relay_start(struct watcher *watcher, pid_t pid, const char *program, struct relay *ret)
{
	*ret = (struct relay){ .watcher = watcher, .pid = pid };

	int err = relay_listen(ret)
			  ?: watcher_add(watcher, pid, PROCESS_NAMED | PROCESS_CHILDREN, program);
	return err ? log_errno(err, "cannot watch %s", program) : 0;
}

int relay_run(struct relay *relay, struct launch *launch, bool start)
{
	while (start && !watcher_is_ready(relay->watcher))
		watcher_step(relay->watcher);
	launch_release(launch, start);
	while (start && relay->pid)
		watcher_step(relay->watcher);
	return launch_wait(launch);
}

void relay_unblock(void)
{
	sigset_t all;

	sigfillset(&all);
	while (sigtimedwait(&all, NULL, &(struct timespec){ 0 }) > 0)
		;
	pthread_sigmask(SIG_UNBLOCK, &all, NULL);
}

void relay_mirror_interrupt(const struct relay *relay, int status)
{
	if (relay->interrupted && status == 128 + SIGINT)
		take_default_action(SIGINT);
}

#include "cmd/relay.h"

#include <signal.h>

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

int relay_start(struct relay *relay)
{
	int err = 0;

	for (int number = 1; number <= SIGRTMAX && err >= 0; number++)
		if (signal_is_relayed(number))
			err = sd_event_add_signal(watcher_event(relay->watcher), NULL,
						  number | SD_EVENT_SIGNAL_PROCMASK,
						  relay_on_signal, relay);
	return err;
}

void relay_mirror_interrupt(const struct relay *relay, int status)
{
	if (relay->interrupted && status == 128 + SIGINT)
		take_default_action(SIGINT);
}

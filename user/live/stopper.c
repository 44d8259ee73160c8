#include "live/stopper.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"

#define STOP_WAIT_NS (5 * NS_PER_S)
#define LOOK_US 200

static int tid_compare(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

/* The id may have gone to another task since it was listed, which a mere seizure does not affect.
 */
static int thread_interrupt(int proc_fd, uint32_t tid)
{
	int err = ptrace(PTRACE_SEIZE, tid, 0, 0) ? -errno : 0;

	if (!proc_thread_lives(proc_fd, tid))
		return -ESRCH;
	return err ?: ptrace(PTRACE_INTERRUPT, tid, 0, 0) ? -errno : 0;
}

/* A stop that is not waited for keeps its signal, which the thread gets when it is let go. */
static int thread_await_stop(int proc_fd, uint32_t tid, uint64_t deadline_ns)
{
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
			return -ESRCH;
		if (info.si_pid)
			return info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED ? 0
											  : -ESRCH;
		if (!proc_thread_lives(proc_fd, tid))
			return -ESRCH;
		if (clock_now_ns() >= deadline_ns)
			return -ETIMEDOUT;
		usleep(LOOK_US);
	}
}

/* Appends to `seized`, which it leaves sorted, and gives the new ones in `fresh`. */
static int threads_interrupt(int proc_fd, pid_list *seized, pid_list *fresh)
{
	pid_list tids = { 0 };
	int err = 0;

	proc_list_threads(proc_fd, &tids);
	vec_foreach(tid, &tids) {
		if (seized->count &&
		    bsearch(tid, seized->items, seized->count, sizeof(*tid), tid_compare))
			continue;

		int result = thread_interrupt(proc_fd, *tid);
		if (!result)
			vec_push(fresh, *tid);
		else if (result != -ESRCH)
			err = result;
	}
	vec_deinit(&tids);
	vec_foreach(tid, fresh)
		vec_push(seized, *tid);
	if (seized->count)
		qsort(seized->items, seized->count, sizeof(*seized->items), tid_compare);
	return err;
}

/* A thread may start another before it stops, so they are listed until none is new. */
int process_stop(int proc_fd, pid_list *stopped, unsigned *ret_unstopped)
{
	uint64_t deadline_ns = clock_now_ns() + STOP_WAIT_NS;
	pid_list seized = { 0 }, fresh = { 0 };
	int err;

	*ret_unstopped = 0;
	do {
		fresh.count = 0;
		err = threads_interrupt(proc_fd, &seized, &fresh);
		for (size_t i = 0; !err && i < fresh.count; i++) {
			int result = thread_await_stop(proc_fd, fresh.items[i], deadline_ns);

			if (!result)
				vec_push(stopped, fresh.items[i]);
			*ret_unstopped += result == -ETIMEDOUT;
		}
	} while (!err && fresh.count);
	vec_deinit(&seized);
	vec_deinit(&fresh);
	return err ?: stopped->count ? 0 : -ESRCH;
}

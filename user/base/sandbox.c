#include "base/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/child.h"

#define MORE_DATA_BYTES_MAX (2ULL << 30)
#define OUTPUT_BYTES_MAX (256U << 20)
#define STATM_DATA 5
#define DEADLINE_MS 30000

static uint64_t own_data_bytes(void)
{
	cleanup(fclosep) FILE *file = fopen("/proc/self/statm", "re");
	char line[256] = "", *at = line;
	uint64_t pages = 0;

	if (file && fgets(line, sizeof(line), file))
		for (int i = 0; i <= STATM_DATA; i++)
			pages = strtoull(at, &at, 10);
	return pages * sysconf(_SC_PAGESIZE);
}

/* A limit that is lower already stays. */
static void limit_lower(int resource, rlim_t value)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit) && value < limit.rlim_cur)
		setrlimit(resource, &(struct rlimit){ value, value });
}

/* Any other call fails. Libraries open what a file's own bytes name, and so may open nothing. */
static int calls_restrict(void)
{
	/* clang-format off */
	static const int allowed[] = {
		SYS_read, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_fstat,
		SYS_newfstatat, SYS_fcntl, SYS_memfd_create, SYS_sendto, SYS_recvmsg,
		SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk,
		SYS_futex, SYS_rseq, SYS_set_robust_list, SYS_sched_getaffinity, SYS_sched_setaffinity,
		SYS_getcpu, SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_rt_sigreturn, SYS_restart_syscall,
		SYS_clock_gettime, SYS_clock_nanosleep, SYS_gettimeofday, SYS_time,
		SYS_getpid, SYS_gettid, SYS_uname, SYS_sysinfo, SYS_getrandom, SYS_exit, SYS_exit_group,
	};
	/* clang-format on */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int err = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && !err; i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	err = err ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_clone, 1,
				      SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD))
		  ?: seccomp_load(filter);
	seccomp_release(filter);
	return err;
}

void sandbox_enter(fd_list *kept)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	pid_t parent = getppid();

	file_write(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000", strlen("1000"));
	limit_lower(RLIMIT_DATA, own_data_bytes() + MORE_DATA_BYTES_MAX);
	limit_lower(RLIMIT_FSIZE, OUTPUT_BYTES_MAX);
	limit_lower(RLIMIT_CORE, 0);
	vec_push(kept, STDERR_FILENO);
	descriptors_close_others(kept);

	/* A user who may not change ids keeps them, and has no more than the capabilities to lose.
	 */
	if (!setgroups(0, NULL) && !setresgid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID) &&
	    setresuid(SANDBOX_ID, SANDBOX_ID, SANDBOX_ID))
		_exit(1);
	if (syscall(SYS_capset, &header, none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ||
	    calls_restrict())
		_exit(1);
}

int sandbox_run(sandbox_job *job, void *context, fd_list *kept, struct file_view *ret)
{
	cleanup(closep) int fd = memfd_create("findings", MFD_CLOEXEC);
	pid_t child = fd < 0 ? -1 : fork();
	struct bytes out = { 0 };

	if (child < 0)
		return -EAGAIN;
	if (child == 0) {
		vec_push(kept, fd);
		sandbox_enter(kept);
		_exit(!job(context, &out) || file_write(fd, out.data, out.size));
	}
	return child_succeeded(child, DEADLINE_MS) && !file_view_copy(fd, OUTPUT_BYTES_MAX, ret)
		       ? 0
		       : -EBADMSG;
}

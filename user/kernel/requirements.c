#include "kernel/requirements.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xeffffffc /* the kernel's PROC_PID_INIT_INO */

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* CAP_BPF and CAP_PERFMON would load the programs, but a mapped file opens only for an admin. */
const char *requirement_privileges(void)
{
	if (has_capability(CAP_SYS_ADMIN) && has_capability(CAP_SYS_PTRACE))
		return NULL;
	return geteuid()
		       ? "watching needs root; run it with sudo"
		       : "watching needs CAP_SYS_ADMIN and CAP_SYS_PTRACE; run it with sudo on the "
			 "host, or in a privileged container";
}

const char *requirement_btf(void)
{
	if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
		return NULL;
	return "the kernel's BTF is not at /sys/kernel/btf/vmlinux; mount /sys, or boot a kernel "
	       "built with CONFIG_DEBUG_INFO_BTF=y";
}

const char *requirement_host_pids(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE)
		return NULL;
	return "this is a PID namespace of its own; give the container hostPID, or --pid=host";
}

const char *requirement_cgroups(void)
{
	struct statfs system;

	if (statfs("/sys/fs/cgroup", &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC)
		return NULL;
	return "/sys/fs/cgroup is not cgroup v2; boot with systemd.unified_cgroup_hierarchy=1";
}

const char *requirement_load_mend(int err)
{
	if (err == -ENOMEM)
		return "free some memory, or lower --capture-buffer";
	if (err == -EPERM)
		return "run on the host as root, with no seccomp filter or kernel lockdown that "
		       "forbids bpf()";
	return "they need Linux 6.1 or later with CONFIG_BPF_EVENTS=y; JITSCOPE_BPF_LOG=1 shows "
	       "the "
	       "kernel's reason";
}

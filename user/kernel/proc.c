#include "kernel/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define KIB 1024

/* Counted from the state, which follows the name. */
#define STAT_PARENT 1
#define STAT_FLAGS 6
#define STAT_START_TIME 19

int proc_read_stat(int dir_fd, const char *name, struct proc_stat *ret)
{
	cleanup(freep) char *path = xasprintf("%s/stat", name);
	cleanup(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return -ESRCH;

	char *comm = strchr(text, '('), *rest = strrchr(text, ')'), *field;
	if (!comm || !rest || !rest[1])
		return -EBADMSG;
	*rest = '\0';
	rest += 2;
	*ret = (struct proc_stat){ .state = *rest };
	snprintf(ret->comm, sizeof(ret->comm), "%s", comm + 1);
	for (int i = 0; (field = strsep(&rest, " ")); i++) {
		if (i == STAT_PARENT)
			ret->parent = strtoul(field, NULL, 10);
		if (i == STAT_FLAGS)
			ret->flags = strtoul(field, NULL, 10);
		if (i == STAT_START_TIME)
			ret->start_ticks = strtoull(field, NULL, 10);
	}
	return 0;
}

static void identity_read_groups(struct proc_identity *identity, char *list)
{
	for (char *end; identity->group_count < PROC_GROUPS_MAX; list = end) {
		gid_t group = strtoul(list, &end, 10);

		if (end == list)
			return;
		identity->groups[identity->group_count++] = group;
	}
}

int proc_read_status(int proc_fd, struct proc_status *ret)
{
	struct proc_status status = { 0 };
	const struct {
		const char *label;
		uint64_t *value;
		uint64_t unit;
	} fields[] = {
		{ "Tgid:", &status.pid, 1 },
		{ "Uid:", &status.uid, 1 },
		{ "Gid:", &status.gid, 1 },
		{ "SigCgt:", &status.caught_signals, 1 },
		{ "Threads:", &status.thread_count, 1 },
		{ "VmSize:", &status.virtual_bytes, KIB },
		{ "RssAnon:", &status.anonymous_bytes, KIB },
		{ "RssFile:", &status.file_bytes, KIB },
		{ "RssShmem:", &status.shared_bytes, KIB },
		{ "VmSwap:", &status.swap_bytes, KIB },
	};
	int fd = openat(proc_fd, "status", O_RDONLY | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(fd, "r"));
	cleanup(freep) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		if (text_starts_with(line, "NStgid:"))
			status.ns_pid = strtoull(strrchr(line, '\t') ?: "", NULL, 10);
		if (text_starts_with(line, "Groups:"))
			identity_read_groups(&status.identity, line + strlen("Groups:"));
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			if (text_starts_with(line, fields[i].label))
				*fields[i].value =
					strtoull(line + strlen(fields[i].label), NULL,
						 fields[i].value == &status.caught_signals ? 16
											   : 10) *
					fields[i].unit;
	}
	status.identity.uid = status.uid;
	status.identity.gid = status.gid;
	if (!status.pid)
		return -ESRCH;
	*ret = status;
	return 0;
}

int proc_open_any(uint32_t pid)
{
	cleanup(freep) char *path = xasprintf("/proc/%u", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -ESRCH : fd;
}

int proc_open_for_signals(int proc_fd)
{
	return openat(proc_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

uint64_t proc_ticks(uint64_t ns)
{
	return (ns + clock_namespace_offset_ns()) / (NS_PER_S / sysconf(_SC_CLK_TCK));
}

uint64_t proc_ticks_ns(uint64_t ticks)
{
	return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)) - clock_namespace_offset_ns();
}

int proc_open(uint32_t pid, uint64_t start_ns)
{
	cleanup(closep) int fd = proc_open_any(pid);
	struct proc_stat stat;

	if (fd < 0 || proc_read_stat(fd, ".", &stat) || stat.start_ticks != proc_ticks(start_ns))
		return -ESRCH;
	return take_fd(fd);
}

/* A thread that is ending loses its link to the program before it becomes a zombie. */
bool proc_thread_lives(int proc_fd, uint32_t tid)
{
	cleanup(freep) char *path = xasprintf("task/%u/exe", tid);
	char first;

	return readlinkat(proc_fd, path, &first, 1) == 1;
}

static DIR *folder_list(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : must_alloc(fdopendir(fd));
}

/* The time is brought up to date when the thread leaves its CPU, so the state is read first. */
bool proc_thread_rests(int proc_fd, uint32_t tid, uint64_t cpu_ns)
{
	cleanup(freep) char *name = xasprintf("task/%u", tid);
	cleanup(freep) char *path = xasprintf("%s/schedstat", name);
	cleanup(closep) int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
	struct proc_stat stat;
	char text[80] = "";

	return proc_read_stat(proc_fd, name, &stat) == 0 && stat.state != 'R' && fd >= 0 &&
	       read(fd, text, sizeof(text) - 1) > 0 && strtoull(text, NULL, 10) == cpu_ns;
}

void proc_list_threads(int proc_fd, pid_list *tids)
{
	cleanup(closedirp) DIR *tasks = folder_list(proc_fd, "task");

	for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);

		if (tid)
			vec_push(tids, tid);
	}
}

uint32_t proc_find_thread(int proc_fd)
{
	cleanup(closedirp) DIR *tasks = folder_list(proc_fd, "task");

	for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);

		if (tid && proc_thread_lives(proc_fd, tid))
			return tid;
	}
	return 0;
}

int proc_open_thread(int proc_fd)
{
	char first;

	/* Listing the threads of a large process takes far longer. */
	if (readlinkat(proc_fd, "exe", &first, 1) == 1)
		return fcntl(proc_fd, F_DUPFD_CLOEXEC, 0);

	uint32_t tid = proc_find_thread(proc_fd);
	cleanup(closep) int fd = proc_open_any(tid);

	return fd >= 0 && proc_thread_lives(proc_fd, tid) ? take_fd(fd) : -ESRCH;
}

bool proc_has_open(int proc_fd, const struct stat *file)
{
	cleanup(closep) int thread_fd = proc_open_thread(proc_fd);
	cleanup(closedirp) DIR *all = folder_list(thread_fd, "fd");
	struct stat status;

	for (struct dirent *entry; all && (entry = readdir(all));)
		if (fstatat(dirfd(all), entry->d_name, &status, 0) == 0 &&
		    status.st_ino == file->st_ino && status.st_dev == file->st_dev)
			return true;
	return false;
}

void proc_list_all(pid_list *pids)
{
	cleanup(closedirp) DIR *all = folder_list(AT_FDCWD, "/proc");

	for (struct dirent *entry; all && (entry = readdir(all));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid && pid != (uint32_t)getpid())
			vec_push(pids, pid);
	}
}

void proc_add_descendants(pid_list *pids)
{
	struct family {
		uint32_t pid, parent;
	};
	VEC(struct family) families = { 0 };
	pid_list all = { 0 };
	struct proc_stat stat;

	proc_list_all(&all);
	vec_foreach(pid, &all) {
		cleanup(freep) char *folder = xasprintf("/proc/%u", *pid);

		if (!proc_read_stat(AT_FDCWD, folder, &stat))
			vec_push(&families, (struct family){ *pid, stat.parent });
	}
	vec_deinit(&all);
	for (size_t i = 0; i < pids->count; i++) {
		vec_foreach(family, &families) {
			if (family->parent == pids->items[i]) {
				vec_push(pids, family->pid);
				family->parent = 0;
			}
		}
	}
	vec_deinit(&families);
}

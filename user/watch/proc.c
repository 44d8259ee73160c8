#include "watch/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"

/* Counted from the state, which follows the name. */
#define STAT_PARENT 1
#define STAT_START_TIME 19

DEFINE_CLEANUP(DIR *, closedir)

int proc_read_stat(int dir_fd, const char *name, struct proc_stat *ret)
{
	cleanup(freep) char *path = xasprintf("%s/stat", name);
	cleanup(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return -ESRCH;

	char *rest = strrchr(text, ')'), *field;
	if (!rest || !rest[1])
		return -EBADMSG;
	rest += 2;
	*ret = (struct proc_stat){ .state = *rest };
	for (int i = 0; (field = strsep(&rest, " ")); i++) {
		if (i == STAT_PARENT)
			ret->parent = strtoul(field, NULL, 10);
		if (i == STAT_START_TIME)
			ret->start_ticks = strtoull(field, NULL, 10);
	}
	return 0;
}

static int folder_open(uint32_t pid)
{
	cleanup(freep) char *path = xasprintf("/proc/%u", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -ESRCH : fd;
}

int proc_open(uint32_t pid, uint64_t start_ns)
{
	cleanup(closep) int fd = folder_open(pid);
	struct proc_stat stat;

	if (fd < 0 || proc_read_stat(fd, ".", &stat) ||
	    stat.start_ticks !=
		    (start_ns + clock_namespace_offset_ns()) / (NS_PER_S / sysconf(_SC_CLK_TCK)))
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
	uint32_t tid = proc_find_thread(proc_fd);
	cleanup(closep) int fd = folder_open(tid);

	return fd >= 0 && proc_thread_lives(proc_fd, tid) ? take_fd(fd) : -ESRCH;
}

void proc_add_descendants(pid_list *pids)
{
	struct family {
		uint32_t pid, parent;
	};
	cleanup(closedirp) DIR *all = folder_list(AT_FDCWD, "/proc");
	VEC(struct family) families = { 0 };
	struct proc_stat stat;

	for (struct dirent *entry; all && (entry = readdir(all));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid && pid != (uint32_t)getpid() &&
		    !proc_read_stat(dirfd(all), entry->d_name, &stat))
			vec_push(&families, (struct family){ pid, stat.parent });
	}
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

#include "scope/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "base/text.h"
#include "target/mapping.h"

#define CONTAINER_ID_LENGTH 64
#define UNIFIED_LINE "0::"

static bool folder_is_cgroup(const char *folder, uint64_t *ret_id)
{
	struct statfs system;
	struct stat status;

	if (statfs(folder, &system) || system.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(folder, &status) || !S_ISDIR(status.st_mode))
		return false;
	*ret_id = status.st_ino;
	return true;
}

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount = NULL;

	while (mounts && (mount = getmntent(mounts)) && strcmp(mount->mnt_type, "cgroup2") != 0)
		;

	char *folder = mount ? xstrdup(mount->mnt_dir) : NULL;
	if (mounts)
		endmntent(mounts);
	return folder;
}

int cgroup_find(const char *path, char **ret_folder, uint64_t *ret_id)
{
	cleanup(freep) char *mount = find_mount();

	if (!mount)
		return log_fail(-ENOENT, "--cgroup needs cgroup v2, which is not mounted here");

	cleanup(freep) char *below = xasprintf("%s/%s", mount, path + (*path == '/'));
	if (folder_is_cgroup(path, ret_id))
		*ret_folder = xstrdup(path);
	else if (folder_is_cgroup(below, ret_id))
		*ret_folder = take_ptr(below);
	else
		return log_fail(-ENOENT,
				"there is no cgroup %s in %s; /proc/PID/cgroup has a process's",
				path, mount);
	return 0;
}

static void members_read(const char *folder, pid_list *pids)
{
	cleanup(freep) char *path = xasprintf("%s/cgroup.procs", folder);
	cleanup(fclosep) FILE *file = fopen(path, "re");
	char line[16];

	while (file && fgets(line, sizeof(line), file)) {
		uint32_t pid = strtoul(line, NULL, 10);

		if (pid && pid != (uint32_t)getpid())
			vec_push(pids, pid);
	}
}

void cgroup_list_pids(const char *folder, pid_list *pids)
{
	char *roots[] = { (char *)folder, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D)
			members_read(entry->fts_path, pids);
	if (tree)
		fts_close(tree);
}

/* Only a path that has reached the root starts with its empty part. */
char *cgroup_from_parts(const void *parts, size_t size)
{
	cleanup(freep) char *path = path_from_parts(parts, size);

	if (!path || (path[1] && path[1] != '/'))
		return NULL;
	return xstrdup(path + !!path[1]);
}

char *cgroup_of_process(int proc_fd)
{
	int fd = openat(proc_fd, "cgroup", O_RDONLY | O_CLOEXEC);
	cleanup(fclosep) FILE *file = fd < 0 ? NULL : must_alloc(fdopen(fd, "r"));
	cleanup(freep) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (text_starts_with(line, UNIFIED_LINE))
			return xstrdup(line + strlen(UNIFIED_LINE));
	}
	return NULL;
}

static bool part_ends_with(const char *part, const char *suffix)
{
	return strlen(part) > strlen(suffix) && !strcmp(strrchr(part, '.') ?: "", suffix);
}

/* As for systemd, it is the first part below the slices; the rest is the unit's own business. */
char *cgroup_unit(const char *path)
{
	cleanup(freep) char *copy = xstrdup(path ?: "");
	char *rest = copy, *part;

	while ((part = strsep(&rest, "/")) && (!*part || part_ends_with(part, ".slice")))
		;
	return part && (part_ends_with(part, ".service") || part_ends_with(part, ".scope"))
		       ? xstrdup(part)
		       : NULL;
}

/*
 * The runtimes name a cgroup ID or PREFIX-ID.scope, or with systemd's driver SLICE:PREFIX:ID. The
 * outermost counts, since a container may make up those within it. Its monitor is no part of it.
 */
char *cgroup_container_id(const char *path)
{
	cleanup(freep) char *copy = xstrdup(path ?: "");
	char *rest = copy, *part;

	while ((part = strsep(&rest, "/"))) {
		if (strstr(part, "-conmon-"))
			continue;
		for (char *word; (word = strsep(&part, "-:."));)
			if (strlen(word) == CONTAINER_ID_LENGTH &&
			    strspn(word, "0123456789abcdef") == CONTAINER_ID_LENGTH)
				return xstrdup(word);
	}
	return NULL;
}

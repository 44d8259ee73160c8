/*
 * The content goes into a file with no name (O_TMPFILE), which vanishes with its writer. It has a
 * temporary name only for the moment of replacing another file, since link() does not replace, or
 * from the start on a file system without O_TMPFILE, such as NFS.
 */
#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"

#define TEMPORARY_PREFIX ".jitscope-tmp-"

enum {
	STALE_SECONDS = 3600
};

int draft_init(int dir_fd, struct draft *draft)
{
	uint64_t random;

	*draft = (struct draft){ .dir_fd = dir_fd, .fd = -1 };
	if (getrandom(&random, sizeof(random), 0) < 0)
		return -errno;
	snprintf(draft->name, sizeof(draft->name), TEMPORARY_PREFIX "%016" PRIx64, random);

	draft->fd = openat(draft->dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		draft->fd = openat(draft->dir_fd, draft->name,
				   O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		draft->named = draft->fd >= 0;
	}
	return draft->fd < 0 ? -errno : 0;
}

void draft_deinit(struct draft *draft)
{
	if (draft->named)
		unlinkat(draft->dir_fd, draft->name, 0);
	closep(&draft->fd);
}

/* Through /proc, since AT_EMPTY_PATH needs a capability. */
static int draft_link(const struct draft *draft, const char *name)
{
	cleanup(freep) char *path = xasprintf("/proc/self/fd/%d", draft->fd);

	return linkat(AT_FDCWD, path, draft->dir_fd, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

int draft_publish(struct draft *draft, const char *name)
{
	if (!draft->named) {
		int err = draft_link(draft, name);

		if (err != -EEXIST)
			return err;
		err = draft_link(draft, draft->name);
		if (err)
			return err;
		draft->named = true;
	}
	if (renameat(draft->dir_fd, draft->name, draft->dir_fd, name) < 0)
		return -errno;
	draft->named = false;
	return 0;
}

int file_share(int fd, gid_t readers)
{
	struct stat status;

	if (fstat(fd, &status) || fchown(fd, (uid_t)-1, readers) ||
	    fchmod(fd, S_ISDIR(status.st_mode) ? 0750 : 0640))
		return -errno;
	return 0;
}

int atomic_file_write(int dir_fd, const char *name, const char *line, gid_t readers)
{
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	int err = draft_init(dir_fd, &draft) ?: file_write(draft.fd, line, strlen(line)) ?: file_write(draft.fd, "\n", 1);

	if (!err && readers != NO_GROUP)
		err = file_share(draft.fd, readers);
	if (err)
		return err;
	return fdatasync(draft.fd) ? -errno : draft_publish(&draft, name);
}

int atomic_file_probe(int dir_fd)
{
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };

	return draft_init(dir_fd, &draft) ?: file_write(draft.fd, "\n", 1);
}

void atomic_file_sweep(int dir_fd, const char *name)
{
	struct stat status;

	if (strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0 &&
	    fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    status.st_mtime < time(NULL) - STALE_SECONDS)
		unlinkat(dir_fd, name, 0);
}

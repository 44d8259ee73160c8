#include "compose/side_files.h"

#include <errno.h>
#include <grp.h>
#include <sys/fsuid.h>

#include "base/file.h"
#include "native/debug_file.h"

/* The way to the file is root's business, since the process may have been started below it. */
static int open_as_target(const struct side_files *files, const char *path)
{
	const struct proc_identity *identity = &files->identity;
	cleanup(closep) int fd = file_open_in_root(files->root_fd, path);

	if (fd < 0 || identity->uid == geteuid())
		return take_fd(fd);
	if (setgroups(identity->group_count, identity->groups))
		return -EPERM;

	cleanup(freep) char *link = xasprintf("/proc/self/fd/%d", fd);
	setfsgid(identity->gid);
	setfsuid(identity->uid);

	int opened = (uid_t)setfsuid(-1) == identity->uid ? file_open_regular(fd, link) : -EPERM;
	setfsuid(geteuid());
	return opened;
}

static int side_files_open(const void *context, const char *request)
{
	const struct side_files *files = context;

	if (*request == '/')
		return open_as_target(files, request);
	if (*request == *SIDE_REQUEST && files->serve)
		return files->serve(files->context, request + 1);
	return files->search ? debug_file_serve(request, files->search) : -EPERM;
}

int side_files_start(const struct side_files *files, struct broker *ret)
{
	fd_list kept = { 0 };

	vec_push(&kept, files->root_fd);
	vec_push(&kept, files->serve ? files->proc_fd : -1);

	int err = broker_start(side_files_open, files, &kept, ret);
	vec_deinit(&kept);
	return err;
}

#include "perf/dump_choice.h"

#include <errno.h>
#include <sys/param.h>

#include "base/log.h"
#include "perf/jitdump.h"

static int dump_open(const struct dump_search *search, const char *name, struct jitdump *ret)
{
	cleanup(closep) int fd = file_open_regular(search->dir_fd, name);
	struct file_view view = { 0 };

	if (fd == -ENOENT)
		return fd;

	bool has_writer = fd >= 0 && jitdump_is_being_written(fd);
	int err = fd < 0 ? fd : file_view_init(fd, &view);
	const char *problem = err == -EINVAL ? "it is empty, or no plain file"
			      : err	     ? strerror(-err)
					     : jitdump_init(view, ret);
	if (problem)
		return log_fail(-EBADMSG, "cannot use %s/%s: %s", search->dir, name, problem);
	if (has_writer)
		return 0;
	if (ret->is_cut)
		log_line("%s/%s is truncated, and is used up to its last whole record", search->dir,
			 name);
	ret->closed_ns = MIN(ret->closed_ns, ret->last_ns);
	return 0;
}

/* It is negative by the distance between them, if they do not meet. */
static int64_t dump_overlap_ns(const struct dump_search *search, const struct jitdump *dump)
{
	return (int64_t)(MIN(dump->closed_ns, search->last_ns) -
			 MAX(dump->begun_ns, search->first_ns));
}

int dump_choose(const struct dump_search *search, uint32_t pid, struct jitdump *ret)
{
	cleanup(freep) char *newest = xasprintf(JITDUMP_NAME, pid);
	int err = dump_open(search, newest, ret), other_err = 0;

	for (unsigned i = 1; !err && other_err != -ENOENT && i <= JITDUMP_OLDER_MAX; i++) {
		cleanup(freep) char *name = xasprintf(JITDUMP_OLDER_NAME, pid, i);
		struct jitdump other = { 0 }, worse = *ret;

		other_err = dump_open(search, name, &other);
		if (!other_err && dump_overlap_ns(search, &other) > dump_overlap_ns(search, ret))
			*ret = other;
		else
			worse = other;
		jitdump_deinit(&worse);
	}
	if (err)
		jitdump_deinit(ret);
	return err;
}

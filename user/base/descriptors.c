#include "base/descriptors.h"

#include <limits.h>
#include <sys/resource.h>

static int fd_compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

void descriptors_close_others(fd_list *keep)
{
	int first = 0;

	if (keep->count)
		qsort(keep->items, keep->count, sizeof(int), fd_compare);
	vec_foreach(fd, keep) {
		if (*fd > first)
			close_range(first, *fd - 1, 0);
		if (*fd >= first)
			first = *fd + 1;
	}
	close_range(first, UINT_MAX, 0);
}

void descriptors_raise_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
